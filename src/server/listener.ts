// The service's connections: accepting them, bounding what each can hold, and ending them.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from 'node:http';
import { type AddressInfo, Server as NetServer } from 'node:net';
import type { Duplex } from 'node:stream';
import { messageOf } from '../errors.js';
import { jsonType } from './id-bodies.js';
import type { Limits } from './limits.js';
import type { Handler } from './routes.js';

// A request that is on its way when the service stops has this long to arrive.
const sweepEveryMs = 100;
const statusOfFault: Record<string, number> = { ERR_HTTP_REQUEST_TIMEOUT: 408, HPE_HEADER_OVERFLOW: 431 };

export class Listener {
  readonly #server: Server;
  readonly #handle: Handler;
  readonly #limits: Limits;
  /** Each connection, with its number of unanswered requests. */
  readonly #unanswered = new Map<Duplex, number>();
  #stopping = false;

  constructor(handle: Handler, limits: Limits) {
    this.#handle = handle;
    this.#limits = limits;
    this.#server = createServer({
      headersTimeout: limits.requestMs,
      requestTimeout: limits.requestMs,
      connectionsCheckingInterval: Math.ceil(limits.requestMs / 10),
      keepAliveTimeout: limits.idleMs,
    });
    // Without httpAllowHalfOpen, a client that shuts down its sending side, as netcat does, would get no answer.
    Object.assign(this.#server, {
      maxConnections: limits.connections,
      timeout: limits.stallMs,
      httpAllowHalfOpen: true,
    });
    this.#server.on('connection', (socket) => {
      this.#unanswered.set(socket, 0);
      socket.once('close', () => this.#unanswered.delete(socket));
    });
    this.#server.on('request', (request, response) => this.#admit(request, response));
    this.#server.on('clientError', (error, socket) => this.#reject(error, socket));
  }

  /** `log` is told of connections that could not be accepted. */
  async listen(host: string, port: number, log: (message: string) => void): Promise<AddressInfo> {
    await once(this.#server.listen(port, host), 'listening');
    this.#server.on('error', (error) => log(messageOf(error)));
    this.#server.once('drop', () => {
      log(
        `warning: ${this.#limits.connections} connections are open, so more are turned away. Add replicas, or if the ` +
          'limit on open files (ulimit -n) is near that number, raise it.',
      );
    });
    return this.#server.address() as AddressInfo;
  }

  /** Accepts no more connections, and resolves when the answers in flight are sent or their time is up. */
  async stop(): Promise<void> {
    this.#stopping = true;
    const sweep = setInterval(() => {
      for (const [socket, unanswered] of this.#unanswered) if (unanswered === 0) socket.destroy();
    }, sweepEveryMs);
    const deadline = setTimeout(() => this.#server.closeAllConnections(), this.#limits.stopMs);
    // The HTTP server's own close() would cut off an answer that is written but not yet sent.
    await new Promise((resolve) => NetServer.prototype.close.call(this.#server, resolve));
    clearInterval(sweep);
    clearTimeout(deadline);
  }

  #admit(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    if (this.#count(socket, 1) > this.#limits.pipelined) return void socket.destroy();
    response.once('finish', () => this.#count(socket, -1));
    const begin = () => {
      if (this.#stopping && this.#unanswered.get(socket) === 1) response.setHeader('Connection', 'close');
      void this.#handle(request, response);
    };
    // A pipelined request is not begun until those before it are sent: its answer would only pile up in memory.
    if (response.socket) begin();
    else response.once('socket', () => process.nextTick(begin));
  }

  #count(socket: Duplex, change: number): number {
    const unanswered = (this.#unanswered.get(socket) ?? 0) + change;
    if (this.#unanswered.has(socket)) this.#unanswered.set(socket, unanswered);
    return unanswered;
  }

  /** For bytes that are not a request. */
  #reject(error: NodeJS.ErrnoException, socket: Duplex): void {
    if (socket.writable && this.#unanswered.get(socket) === 0) {
      const status = statusOfFault[error.code ?? ''] ?? 400;
      const message = `The request cannot be read (${messageOf(error)}). Send plain HTTP/1.1.`;
      const body = JSON.stringify({ code: 'ERR_INVALID_OPTION', message });
      const headers = `Connection: close\r\nContent-Type: ${jsonType}\r\nContent-Length: ${Buffer.byteLength(body)}`;
      socket.write(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`);
    }
    socket.destroy();
  }
}

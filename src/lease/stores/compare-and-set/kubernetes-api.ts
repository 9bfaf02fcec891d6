// Requests to a Kubernetes API server: the one that the options name, or else the pod's own.
import { checkOptions, invalidOption, show } from '../../../checks.js';
import { FlakepoolError } from '../../../errors.js';
import { monotonicMs } from '../../../time.js';
import { reasonOf } from '../../protocol/store-errors.js';
import { parseJson } from '../header.js';
import { callLimitMs } from './checked-store.js';

/** With `url`, nothing comes from the pod. Without it, whatever is left out does. */
export interface KubernetesApi {
  /** `https://host:port`, or `http://` on loopback, as for `kubectl proxy`. */
  url?: string;
  /** A bearer token, or a function that is asked for one before each request. */
  token?: string | (() => string | Promise<string>);
  /** The certificates, in PEM, that the server's must be signed by. */
  ca?: string | Uint8Array;
  /** The Kubernetes namespace in which the Lease objects are kept. */
  namespace?: string;
}

export interface ApiResponse {
  readonly status: number;
  /** `undefined` if it is not JSON. */
  readonly body: unknown;
}

const accountDir = '/var/run/secrets/kubernetes.io/serviceaccount';
const clockReuseMs = 1000;
const longestResponseBytes = 256 * 2 ** 20;

export class ApiClient {
  readonly url: string;
  readonly namespace: string;
  readonly #token: () => unknown;
  readonly #ca: () => string | Buffer | undefined;
  #clock: { serverMs: number; readAtMs: number } | undefined;

  constructor(api: KubernetesApi) {
    checkApi(api);
    const { url, token, ca, namespace } = api;
    this.url = checkUrl(url ?? podUrl());
    // The kubelet replaces these files while the pod runs, so each request reads them. They are kept in memory.
    const fromPod = (file: string) => (url === undefined ? readAccountFile(file) : undefined);
    this.namespace = checkNamespace(namespace ?? fromPod('namespace'));
    this.#token = typeof token === 'function' ? token : () => token ?? fromPod('token');
    this.#ca = () => (ca === undefined ? fromPod('ca.crt') : Buffer.from(ca));
  }

  /** The server's clock, to a second. It asks for `path` unless a response has just shown the time. */
  async timeMs(path: string): Promise<number> {
    if (!this.#clock || monotonicMs() - this.#clock.readAtMs >= clockReuseMs) await this.request('GET', path);
    if (!this.#clock) throw new Error('its response has no Date header');
    return this.#clock.serverMs + monotonicMs() - this.#clock.readAtMs;
  }

  /** Follows no redirect, so the token goes nowhere else. */
  async request(method: 'GET' | 'POST' | 'PATCH', path: string, body?: object): Promise<ApiResponse> {
    const token = checkToken(await this.#token());
    const headers = {
      accept: 'application/json',
      'content-type': method === 'PATCH' ? 'application/json-patch+json' : 'application/json',
      'user-agent': 'flakepool',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    // Loaded only now: importing flakepool must not pay for TLS.
    const { request } = this.url.startsWith('https:')
      ? process.getBuiltinModule('node:https')
      : process.getBuiltinModule('node:http');
    const options = { method, headers, ca: this.#ca(), signal: AbortSignal.timeout(callLimitMs) };
    const response = await new Promise<import('node:http').IncomingMessage>((resolve, reject) => {
      request(this.url + path, options, resolve)
        .on('socket', (socket) => socket.unref())
        .on('error', (error) =>
          reject(options.signal.aborted ? new Error(`no answer within ${callLimitMs} ms`) : error),
        )
        .end(body && JSON.stringify(body));
    });
    const serverMs = Date.parse(response.headers.date ?? '');
    // The header drops the part of a second, which is half of one on average.
    if (serverMs > 0) this.#clock = { serverMs: serverMs + 500, readAtMs: monotonicMs() };
    const text = await textOf(response);
    // A proxy's refusal may quote the request.
    return {
      status: response.statusCode ?? 0,
      body: parseJson(token && Number(response.statusCode) >= 300 ? text.replaceAll(token, '…') : text),
    };
  }
}

async function textOf(response: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > longestResponseBytes) throw new Error(`its response is over ${longestResponseBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function podUrl(): string {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (host) return `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  throw invalidOption(
    'A Kubernetes store needs a pod, and KUBERNETES_SERVICE_HOST is not set. Run this in one, or give ' +
      'kubernetesLease the option api: { url, token, ca, namespace }.',
  );
}

function readAccountFile(file: string): string {
  try {
    return process.getBuiltinModule('node:fs').readFileSync(`${accountDir}/${file}`, 'utf8').trim();
  } catch (error) {
    throw new FlakepoolError(
      'ERR_LEASE_STORE',
      `The pod's Kubernetes service account cannot be read: ${reasonOf(error)}. Set automountServiceAccountToken: true.`,
    );
  }
}

// None of these checks shows the text that it refuses: a token may have been put in the wrong place.

function checkApi(api: KubernetesApi): void {
  if (typeof api === 'string') throw invalidOption('api must be { url, token, ca, namespace }, not a string.');
  checkOptions("kubernetesLease's api", api, ['url', 'token', 'ca', 'namespace']);
  if (typeof api.token !== 'function') checkToken(api.token);
  const { ca } = api;
  if (ca === undefined) return;
  if ((typeof ca === 'string' || ArrayBuffer.isView(ca)) && Buffer.from(ca).includes('-----BEGIN ')) return;
  throw invalidOption('api.ca must be certificates in PEM. Pass the contents of the file, not its path or base64.');
}

function checkToken(token: unknown): string | undefined {
  if (token === undefined) return undefined;
  if (typeof token === 'string' && /^[!-~]+$/.test(token.trim())) return token.trim();
  throw invalidOption('The Kubernetes token must be one word of ASCII. Pass it without "Bearer".');
}

function checkUrl(text: unknown): string {
  const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : undefined;
  const isLocal = url?.protocol === 'http:' && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  if (url && (url.protocol === 'https:' || isLocal) && url.href === url.origin + url.pathname) {
    return url.href.replace(/\/+$/, '');
  }
  throw invalidOption(
    "The Kubernetes API's URL must read like https://host:6443, with no user or query. http:// is only for loopback.",
  );
}

function checkNamespace(namespace: unknown): string {
  if (typeof namespace === 'string' && /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(namespace)) return namespace;
  const given = typeof namespace === 'string' ? 'this text' : show(namespace);
  throw invalidOption(
    `api.namespace must name a Kubernetes namespace, in up to 63 of a-z, 0-9 and -, not ${given}. Give the one that ` +
      'is to hold the Lease objects.',
  );
}

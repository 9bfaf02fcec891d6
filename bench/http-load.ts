// Starts the Fastify program, and puts it under autocannon's load on loopback.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import autocannon from 'autocannon';
import { Trail } from './check.js';
import type { Listening } from './programs/fastify-cluster.js';

export interface Server extends AsyncDisposable {
  url: string;
  processes: Listening[];
}

const connections = 4;
// Without pipelining the client is the slower side, and any two routes look alike.
const pipelining = 32;

export async function startServer(processCount: number): Promise<Server> {
  const child = fork(new URL('programs/fastify-cluster.js', import.meta.url), [`${processCount}`]);
  const exited = once(child, 'exit');
  const processes: Listening[] = [];
  await new Promise((resolve, reject) => {
    child.on('message', (listening: Listening) => processes.push(listening) === processCount && resolve(null));
    exited.then(([code]) => reject(new Error(`The server ended with exit code ${code}.`)), reject);
  });
  async function stop(): Promise<void> {
    if (child.connected) child.disconnect();
    await exited;
  }
  return { url: `http://127.0.0.1:${processes[0].port}`, processes, [Symbol.asyncDispose]: stop };
}

/** Gives the IDs that each connection received. */
export async function load(url: string, durationMs: number): Promise<Trail[]> {
  // One autocannon for each connection, because a pipelining one does not say which connection an answer came on.
  const trails = Array.from({ length: connections }, () => new Trail());
  await Promise.all(trails.map((trail) => loadOneConnection(url, durationMs, trail)));
  for (const { ids } of trails) {
    for (const [index, body] of ids.entries()) ids[index] = BigInt(JSON.parse(body as string).id);
  }
  return trails;
}

async function loadOneConnection(url: string, durationMs: number, trail: Trail): Promise<void> {
  function verifyBody(body: string): boolean {
    trail.note(body);
    return true;
  }
  const duration = durationMs / 1000;
  const { errors, non2xx } = await autocannon({ url, connections: 1, pipelining, duration, sampleInt: 10, verifyBody });
  if (errors + non2xx > 0) throw new Error(`${url} gave ${errors} errors and ${non2xx} answers that were not 2xx.`);
}

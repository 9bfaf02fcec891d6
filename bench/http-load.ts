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

// Without pipelining the client is the slower side, and any two routes look alike.
const pipelining = 64;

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

export interface Answers {
  /** The ID in each answer, in the order of the requests. */
  trail: Trail;
  /** When each came, more finely than the trail's clock. */
  timesMs: number[];
}

/** Makes `amount` requests on one connection, going round `paths`. */
export async function load(url: string, paths: readonly string[], amount: number): Promise<Answers> {
  const trail = new Trail();
  const timesMs: number[] = [];
  function verifyBody(body: string): boolean {
    trail.note(body);
    timesMs.push(performance.now());
    return true;
  }
  const requests = paths.map((path) => ({ path }));
  // autocannon hangs up once it has sent its last request, and the answers still on their way are lost.
  const options = { url, requests, amount: amount + pipelining, connections: 1, pipelining, sampleInt: 10, verifyBody };
  const { errors, non2xx } = await autocannon(options);
  if (errors + non2xx > 0 || timesMs.length < amount) {
    throw new Error(`${url} gave ${timesMs.length} of ${amount} answers, ${non2xx} not 2xx, and ${errors} errors.`);
  }
  for (const [index, body] of trail.ids.entries()) trail.ids[index] = BigInt(JSON.parse(body as string).id);
  return { trail, timesMs };
}

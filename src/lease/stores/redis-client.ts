// One way to run a script through either Redis package. The types name only what is used, so neither need be installed.
import { perThread } from '../../per-thread.js';
import { wrongClient } from '../store-errors.js';

interface Emitter {
  on(event: 'error' | 'ready', listener: (error: unknown) => void): unknown;
}

interface IoredisClient extends Emitter {
  readonly status: string;
  readonly defineCommand: unknown;
  eval(script: string, keyCount: number, ...keysAndArguments: string[]): Promise<unknown>;
}

interface NodeRedisClient extends Emitter {
  readonly isReady?: boolean;
  readonly evalSha: unknown;
  eval(script: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

/** A client or cluster client of the `ioredis` or `redis` package. */
export type RedisClient = IoredisClient | NodeRedisClient;

export type RunScript = (script: string, key: string, args: string[]) => Promise<unknown>;

export function checkRedisClient(client: unknown): void {
  const { eval: run, on, defineCommand, evalSha } = Object(client);
  if ([run, on, defineCommand ?? evalSha].every((method) => typeof method === 'function')) return;
  throw wrongClient('redisLease', 'a client of the ioredis or redis package', client);
}

/** Listens to each client once, however many leases use it. */
export function scriptRunnerOf(client: RedisClient): RunScript {
  const runners = perThread('redisLease.runners', () => new WeakMap<RedisClient, RunScript>());
  const runner = runners.get(client) ?? listenTo(client);
  runners.set(client, runner);
  return runner;
}

/**
 * A client that cannot connect queues its commands and gives the reason only in an `error` event, which ends the
 * process if nobody listens. So requests fail with that reason, and none is queued until the client is back.
 */
function listenTo(client: RedisClient): RunScript {
  const isDown = () => ('defineCommand' in client ? client.status !== 'ready' : client.isReady === false);
  const waiting = new Set<(error: unknown) => void>();
  let outage: unknown;
  client.on('ready', () => {
    outage = undefined;
  });
  client.on('error', (error) => {
    if (!isDown()) return;
    outage = error;
    for (const reject of waiting) reject(error);
    waiting.clear();
  });
  return (script, key, args) =>
    new Promise((resolve, reject) => {
      if (outage && isDown()) return reject(outage);
      // The key travels as a key, so that the client adds its prefix and picks the cluster's node.
      const reply =
        'defineCommand' in client
          ? client.eval(script, 1, key, ...args)
          : client.eval(script, { keys: [key], arguments: args });
      waiting.add(reject);
      Promise.resolve(reply)
        .then(resolve, reject)
        .finally(() => waiting.delete(reject));
    });
}

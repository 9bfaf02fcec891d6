// One way to use a client of either Redis package. The public types name only what is used, so neither need be installed.
import type { Cluster, Redis } from 'ioredis';
import type { RedisClientType, RedisClusterType } from 'redis';
import { messageOf, withoutPasswords } from '../../../errors.js';
import { perThread } from '../../../per-thread.js';
import { monotonicMs } from '../../../time.js';
import { storePlace } from '../../lease.js';
import { wrongClient } from '../../protocol/store-errors.js';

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

/** Runs a script that names no key on one server. */
type NodeEvaluator = (script: string, args: string[]) => Promise<unknown>;

interface Database {
  /** `undefined` for a cluster, or a client that does not show it. */
  readonly index: number | undefined;
  /** It comes from the client's options, and the client may have been moved before it was passed in. */
  readonly isGuess: boolean;
}

/** What the two packages, and their cluster clients, do differently. */
interface Dialect {
  /** `undefined` where the client does not show it. */
  readonly address: readonly unknown[] | undefined;
  /** In a cluster, any node may answer. */
  send(command: string[]): Promise<unknown>;
  /** Only for a cluster. */
  primaries?(): NodeEvaluator[];
  /** Only for a client whose commands all go to one server. */
  readonly single?: Database & { reconnect(): unknown };
}

const reconnectEveryMs = 1000;

export function checkRedisClient(client: unknown): void {
  const { eval: run, on, defineCommand, evalSha } = Object(client);
  if ([run, on, defineCommand ?? evalSha].every((method) => typeof method === 'function')) return;
  throw wrongClient('redisLease', 'a client of the ioredis or redis package', client);
}

export type RedisConnection = ReturnType<typeof connect>;

/** One for each client, however many leases use it. */
export function connectionOf(client: RedisClient): RedisConnection {
  const connections = perThread('redisLease.connections', () => new WeakMap<RedisClient, RedisConnection>());
  const connection = connections.get(client) ?? connect(client);
  connections.set(client, connection);
  return connection;
}

/**
 * A client that cannot connect queues its commands and gives the reason only in an `error` event, which ends the
 * process if nobody listens. So requests fail with that reason, and none is queued until the client is back.
 */
function connect(client: RedisClient) {
  const isIoredis = 'defineCommand' in client;
  const dialect = isIoredis ? ioredisDialect(client as Redis) : redisDialect(client as unknown as RedisClientType);
  const { address, single } = dialect;
  const isDown = () => (isIoredis ? client.status !== 'ready' : client.isReady === false);
  const waiting = new Set<(error: unknown) => void>();
  let outage: unknown;
  let asked: Promise<Database> | undefined;
  let nextReconnectMs = 0;

  client.on('ready', () => {
    outage = undefined;
  });
  client.on('error', (error) => {
    if (!isDown()) return;
    outage = error;
    for (const reject of waiting) reject(error);
    waiting.clear();
  });
  // Now, so that it goes before any SELECT that the caller sends next.
  if (Object(client).isOpen) database().catch(() => {});

  /** The database that the client was on when it was first passed in. */
  async function database(): Promise<Database> {
    if (!single?.isGuess) return { index: single?.index, isGuess: false };
    // A command that is queued while the client connects runs on database 0 if the server refuses its SELECT.
    const doubtsZero = isDown() && Boolean(single.index);
    asked ??= send('CLIENT', 'INFO').then(
      (reply) => {
        const index = /\bdb=(\d+)/.exec(String(reply))?.[1];
        return !index || (index === '0' && doubtsZero) ? single : { index: Number(index), isGuess: false };
      },
      (error) => {
        if (!isDown()) return single;
        asked = undefined;
        throw error;
      },
    );
    return asked;
  }

  /** The key travels as a key, so that the client adds its prefix and picks the cluster's node. */
  function evaluate(script: string, key: string, args: string[]): Promise<unknown> {
    return unlessDown(() =>
      isIoredis ? client.eval(script, 1, key, ...args) : client.eval(script, { keys: [key], arguments: args }),
    ).catch((error) => {
      // A primary that has been demoted keeps its connections, and only a new one can lead to its successor.
      if (/\bREADONLY\b/.test(messageOf(error)) && !isDown() && monotonicMs() >= nextReconnectMs) {
        nextReconnectMs = monotonicMs() + reconnectEveryMs;
        single?.reconnect();
      }
      throw error;
    });
  }

  /** Where the client shows no nodes, only the server of `key`. */
  function primaries(key: string): NodeEvaluator[] {
    return dialect.primaries?.() ?? [(script, args) => evaluate(script, key, args)];
  }

  function send(...command: string[]): Promise<unknown> {
    return unlessDown(() => dialect.send(command));
  }

  function unlessDown(ask: () => Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (outage && isDown()) return reject(outage);
      const reply = ask();
      waiting.add(reject);
      Promise.resolve(reply)
        .then(resolve, reject)
        .finally(() => waiting.delete(reject));
    });
  }

  const place = address ? storePlace(client, address) : client;
  return { place, isSingle: Boolean(single), database, evaluate, primaries, send };
}

/** The nodes that a cluster client was given: each a URL, a port, or an object with those. */
function clusterAddress(nodes: readonly unknown[] | undefined, keyPrefix?: string): unknown[] | undefined {
  const addressOf = (node: unknown) => {
    const { url, socket = node } = Object(node);
    const { host, port } = Object(socket);
    return withoutPasswords(String(url ?? (host || port ? `${host}:${port}` : node)));
  };
  return nodes && [nodes.map(addressOf), keyPrefix];
}

function ioredisDialect(client: Redis | Cluster): Dialect {
  const { host, port, path, name, db, keyPrefix, retryStrategy } = Object(client.options);
  const send = ([command, ...args]: string[]) => client.call(command, ...args);
  if ('nodes' in client) {
    return {
      address: clusterAddress(Object(client).startupNodes, keyPrefix),
      send,
      primaries: () => client.nodes('master').map((node) => (script, args) => node.eval(script, 0, ...args)),
    };
  }
  // It notes every SELECT, and keeps the number of one that the server refused as it connected.
  const index = client.condition?.select ?? db;
  const reconnect = () => retryStrategy && client.disconnect(true);
  return { address: [path ?? host, port, name, index, keyPrefix], send, single: { index, isGuess: false, reconnect } };
}

function redisDialect(client: RedisClientType | RedisClusterType): Dialect {
  if ('masters' in client) {
    return {
      address: clusterAddress(Object(client)._options?.rootNodes),
      send: (command) => client.sendCommand(undefined, false, command),
      primaries: () =>
        client.masters.map(
          (node) => async (script, args) => (await client.nodeClient(node)).eval(script, { arguments: args }),
        ),
    };
  }
  const send = (command: string[]) => client.sendCommand(command);
  // A pool or a sentinel client shows no options.
  if (!Reflect.has(client, 'options')) return { address: undefined, send };
  const { socket = {}, database = 0, keyPrefix } = Object(client.options);
  // It has no method for this, but reconnects when the server hangs up.
  const reconnect = () => socket.reconnectStrategy !== false && send(['QUIT']).catch(() => {});
  const address = [socket.path ?? socket.host ?? 'localhost', socket.port ?? 6379, undefined, database, keyPrefix];
  return { address, send, single: { index: database, isGuess: true, reconnect } };
}

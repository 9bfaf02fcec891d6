// One way to use a client of either Redis package. The types name only what is used, so neither need be installed.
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

interface Address {
  readonly host?: string;
  readonly port?: number;
  readonly path?: string;
}

/** The rest of an `ioredis` client, kept out of the public type because it differs between versions. */
interface Ioredis extends IoredisClient {
  readonly isCluster?: boolean;
  readonly options?: Address & { db?: number; keyPrefix?: string; name?: string; retryStrategy?: unknown };
  readonly startupNodes?: readonly unknown[];
  readonly condition?: { select?: number } | null;
  call(...command: string[]): Promise<unknown>;
  disconnect(reconnect: boolean): void;
  nodes?(role: 'master'): Ioredis[];
}

/** The same for `redis`. */
interface NodeRedis extends NodeRedisClient {
  readonly isOpen?: boolean;
  readonly options?: { database?: number; keyPrefix?: string; socket?: Address & { reconnectStrategy?: unknown } };
  readonly _options?: { rootNodes?: readonly unknown[] };
  readonly masters?: readonly unknown[];
  sendCommand(...routeAndCommand: unknown[]): Promise<unknown>;
  nodeClient(node: unknown): Promise<NodeRedis>;
}

/** Runs a script that names no key on one server. */
export type NodeEvaluator = (script: string, args: string[]) => Promise<unknown>;

interface Database {
  /** `undefined` for a cluster, or a client that does not show it. */
  readonly index: number | undefined;
  /** It comes from the client's options, and the client may have been moved before it was passed in. */
  readonly isGuess: boolean;
}

/** What the two packages do differently. */
interface Dialect {
  /** All its commands go to one server. */
  readonly isSingle: boolean;
  readonly address: readonly unknown[] | undefined;
  isDown(): boolean;
  /** The key travels as a key, so that the client adds its prefix and picks the cluster's node. */
  evaluate(script: string, key: string, args: string[]): Promise<unknown>;
  send(command: string[]): Promise<unknown>;
  /** Those of a cluster. */
  primaries(): NodeEvaluator[] | undefined;
  /** The database that it is on now, if it shows that without asking the server. */
  database(): Database | undefined;
  readonly configuredDatabase?: number;
  canAsk(): boolean;
  reconnect(): void;
}

const reconnectEveryMs = 1000;

export function checkRedisClient(client: unknown): void {
  const { eval: run, on, defineCommand, evalSha } = Object(client);
  if ([run, on, defineCommand ?? evalSha].every((method) => typeof method === 'function')) return;
  throw wrongClient('redisLease', 'a client of the ioredis or redis package', client);
}

/** One for each client, however many leases use it. */
export function connectionOf(client: RedisClient): RedisConnection {
  const connections = perThread('redisLease.connections', () => new WeakMap<RedisClient, RedisConnection>());
  const connection = connections.get(client) ?? new RedisConnection(client);
  connections.set(client, connection);
  return connection;
}

/**
 * A client that cannot connect queues its commands and gives the reason only in an `error` event, which ends the
 * process if nobody listens. So requests fail with that reason, and none is queued until the client is back.
 */
export class RedisConnection {
  readonly place: unknown;
  readonly isSingle: boolean;
  readonly #dialect: Dialect;
  readonly #waiting = new Set<(error: unknown) => void>();
  #outage: unknown;
  #database: Database | Promise<Database> | undefined;
  #nextReconnectMs = 0;

  constructor(client: RedisClient) {
    const dialect = 'defineCommand' in client ? ioredisDialect(client as Ioredis) : redisDialect(client as NodeRedis);
    this.#dialect = dialect;
    this.isSingle = dialect.isSingle;
    this.place = dialect.address ? storePlace(client, dialect.address) : client;
    client.on('ready', () => {
      this.#outage = undefined;
    });
    client.on('error', (error) => {
      if (!dialect.isDown()) return;
      this.#outage = error;
      for (const reject of this.#waiting) reject(error);
      this.#waiting.clear();
    });
    // Now, so that it goes before any SELECT that the caller sends next.
    this.#database = dialect.database();
    if (dialect.canAsk()) this.database().catch(() => {});
  }

  /** The database that the client was on when it was first passed in. */
  async database(): Promise<Database> {
    const { configuredDatabase } = this.#dialect;
    // A command that is queued while the client connects runs on database 0 if the server refuses its SELECT.
    const doubtsZero = this.#dialect.isDown() && Boolean(configuredDatabase);
    this.#database ??= this.send('CLIENT', 'INFO')
      .catch((error) => {
        if (!this.#dialect.isDown()) return '';
        this.#database = undefined;
        throw error;
      })
      .then((reply) => {
        const index = /\bdb=(\d+)/.exec(String(reply))?.[1];
        const isGuess = !index || (index === '0' && doubtsZero);
        return { index: isGuess ? configuredDatabase : Number(index), isGuess };
      });
    return this.#database;
  }

  /** A primary that has been demoted keeps its connections, and only a new one can lead to its successor. */
  async evaluate(script: string, key: string, args: string[]): Promise<unknown> {
    try {
      return await this.#unlessDown(() => this.#dialect.evaluate(script, key, args));
    } catch (error) {
      const isDemoted = this.isSingle && /\bREADONLY\b/.test(messageOf(error)) && !this.#dialect.isDown();
      if (isDemoted && monotonicMs() >= this.#nextReconnectMs) {
        this.#nextReconnectMs = monotonicMs() + reconnectEveryMs;
        this.#dialect.reconnect();
      }
      throw error;
    }
  }

  /** Where the client shows no nodes, only the server of `key`. */
  primaries(key: string): NodeEvaluator[] {
    return this.#dialect.primaries() ?? [(script, args) => this.evaluate(script, key, args)];
  }

  /** In a cluster, any node may answer. */
  send(...command: string[]): Promise<unknown> {
    return this.#unlessDown(() => this.#dialect.send(command));
  }

  #unlessDown(send: () => Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#outage && this.#dialect.isDown()) return reject(this.#outage);
      const reply = send();
      this.#waiting.add(reject);
      Promise.resolve(reply)
        .then(resolve, reject)
        .finally(() => this.#waiting.delete(reject));
    });
  }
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

function ioredisDialect(client: Ioredis): Dialect {
  const { host, port, path, name, db, keyPrefix, retryStrategy } = client.options ?? {};
  // It notes every SELECT, and keeps the number of one that the server refused as it connected.
  const index = client.isCluster ? undefined : (client.condition?.select ?? db);
  return {
    isSingle: !client.isCluster,
    address: client.isCluster
      ? clusterAddress(client.startupNodes, keyPrefix)
      : [path ?? host, port, name, index, keyPrefix],
    isDown: () => client.status !== 'ready',
    evaluate: (script, key, args) => client.eval(script, 1, key, ...args),
    send: (command) => client.call(...command),
    primaries: () => client.nodes?.('master').map((node) => (script, args) => node.eval(script, 0, ...args)),
    database: () => ({ index, isGuess: false }),
    canAsk: () => false,
    reconnect: () => void (retryStrategy && client.disconnect(true)),
  };
}

function redisDialect(client: NodeRedis): Dialect {
  const isCluster = 'masters' in client;
  const isSingle = !isCluster && 'options' in client;
  const { socket = {}, database = 0, keyPrefix } = client.options ?? {};
  const send = (command: string[]) =>
    isCluster ? client.sendCommand(undefined, false, command) : client.sendCommand(command);
  return {
    isSingle,
    address: isSingle
      ? [socket.path ?? socket.host ?? 'localhost', socket.port ?? 6379, undefined, database, keyPrefix]
      : clusterAddress(client._options?.rootNodes),
    isDown: () => client.isReady === false,
    evaluate: (script, key, args) => client.eval(script, { keys: [key], arguments: args }),
    send,
    primaries: () =>
      client.masters?.map(
        (node) => async (script, args) => (await client.nodeClient(node)).eval(script, { keys: [], arguments: args }),
      ),
    database: () => (isSingle ? undefined : { index: undefined, isGuess: false }),
    configuredDatabase: database,
    canAsk: () => client.isOpen === true,
    // It has no method for this, but reconnects when the server hangs up.
    reconnect: () => void (socket.reconnectStrategy !== false && send(['QUIT']).catch(() => {})),
  };
}

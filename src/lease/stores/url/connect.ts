// Clients for a store's URL. Each connects when it is first asked, and never keeps an idle process alive.
import type { Socket } from 'node:net';
import { invalidOption } from '../../../checks.js';
import { keepAlive, within } from '../../../waiting.js';
import { type StoreKind, storeKindOf } from '../../lease.js';
import { kubernetesLease } from '../compare-and-set/kubernetes.js';
import { mongoLease } from '../compare-and-set/mongo.js';
import { mysqlLease } from '../compare-and-set/mysql.js';
import { postgresClientOf } from '../postgres/client.js';
import { postgresStore } from '../postgres/postgres.js';
import { connectionOf } from '../redis/client.js';
import { redisStore } from '../redis/redis.js';
import { connectLimitMs, findClient, loadClient } from './client-package.js';
import { mongoOnThread } from './mongo-thread.js';
import type { NetworkStore, StoreUrl } from './store-url.js';

export interface Connection extends Pick<StoreKind, 'open'> {
  /** Drops the connections, whether or not the server answers. */
  close?(): unknown;
}

interface Settings {
  readonly durable: boolean;
  readonly schema: string | undefined;
}

/** How long a client has to part from its server. */
const farewellLimitMs = 200;

export const connectors: Record<NetworkStore, (url: StoreUrl, settings: Settings) => Connection> = {
  /** A client that reconnects has timers that outlast an outage. So the first request after a loss makes a new client. */
  Redis({ text }, { durable }) {
    const found = findClient('ioredis', 'redis');
    const create = () =>
      found.name === 'ioredis' ? overIoredis(loadClient(found), text) : overNodeRedis(loadClient(found), text);
    let own = create();
    let isClosed = false;
    function connectionNow() {
      if (own.hasEnded() && !isClosed) {
        own.end();
        own = create();
      }
      return connectionOf(own.client);
    }
    function close() {
      isClosed = true;
      own.end();
    }
    return { open: (scope) => redisStore(connectionNow, scope, durable), close };
  },

  PostgreSQL({ text, query }, { schema }) {
    const pg = loadClient<typeof import('pg')>(findClient('pg'));
    // Making a client reads the URL and the files that it names, and connects to nothing.
    new pg.Client({ connectionString: text });
    const sockets = new OwnSockets();
    const pool = new pg.Pool({
      connectionString: text,
      fallback_application_name: 'flakepool',
      connectionTimeoutMillis: connectLimitMs,
      max: 3,
      allowExitOnIdle: true,
      stream: () => sockets.create(),
    });
    const client = postgresClientOf(pool);
    // Prisma's URLs name the application's schema, wherever its leases are.
    const mayBeSecond = schema !== undefined && !query.has('schema');
    return {
      open: (scope) => postgresStore(client, scope, schema, mayBeSecond),
      close: () => sockets.closeAfter(pool.end()),
    };
  },

  MySQL({ text: uri, query }) {
    const ssl = checkMysqlTls(query) === 'true' ? { ssl: {} } : {};
    const mysql = loadClient<typeof import('mysql2')>(findClient('mysql2'));
    const sockets = new OwnSockets();
    function stream({ config }: { config: { host: string; port: number; socketPath?: string } }) {
      // For an IP address mysql2 names no host, and Node would check the certificate against localhost.
      const socket = Object.assign(sockets.create().setNoDelay(), { _host: config.host });
      return config.socketPath ? socket.connect(config.socketPath) : socket.connect(config.port, config.host);
    }
    const pool = mysql.createPool({ uri, stream, connectTimeout: connectLimitMs, connectionLimit: 3, ...ssl });
    // Without this, a certificate for any host would do.
    const tls = Object(pool.config).connectionConfig.ssl;
    if (tls) tls.verifyIdentity ??= true;
    return { open: storeKindOf(mysqlLease(pool)).open, close: () => sockets.closeAfter(pool.promise().end()) };
  },

  MongoDB(url) {
    const db = mongoOnThread(url);
    return { open: storeKindOf(mongoLease(db)).open, close: db.close };
  },

  /** Its sockets are those of Node's own agent. */
  Kubernetes: ({ path }) => storeKindOf(kubernetesLease({ api: { namespace: path || undefined } })),
};

function overIoredis({ Redis }: typeof import('ioredis'), url: string) {
  const client = new Redis(url, {
    lazyConnect: true,
    // The check prints where it is not allowed, and a server that is still loading refuses requests anyway.
    enableReadyCheck: false,
    connectTimeout: connectLimitMs,
    disconnectTimeout: farewellLimitMs,
    retryStrategy: () => null,
    // After a failover, the old connection may go silent.
    socketTimeout: connectLimitMs,
  });
  client.on('connect', () => client.stream.unref());
  return { client, hasEnded: () => client.status === 'end', end: () => client.disconnect() };
}

function overNodeRedis({ createClient }: typeof import('redis'), url: string) {
  const reconnectStrategy = (_: number, cause?: Error) => cause ?? new Error('the connection was lost');
  const client = createClient({ url, socket: { connectTimeout: connectLimitMs, reconnectStrategy } });
  let hasFailed = false;
  const fail = () => (hasFailed = true);
  client.on('error', fail).unref();
  // The store hears why from the client's events.
  client.connect().catch(fail);
  // Version 4 has only the older name. Either throws if the client has ended by itself.
  const destroy = async () => (client.destroy ?? client.disconnect).call(client);
  return { client, hasEnded: () => hasFailed, end: () => void destroy().catch(fail) };
}

/** Gives the value of `ssl`. */
function checkMysqlTls(query: URLSearchParams): string {
  if ([...query.keys()].some((key) => key !== 'ssl' && /ssl|tls/i.test(key))) {
    throw invalidOption(
      'The store URL has a TLS setting that mysql2 ignores, so it would connect without TLS. Write ssl=true in its ' +
        'place for TLS, or leave it out for none.',
    );
  }
  const ssl = query.get('ssl') ?? 'false';
  // The last is the one profile that mysql2 has.
  if (/^(true|false|0|null|\{.*\}|Amazon RDS|)$/s.test(ssl)) return ssl;
  throw invalidOption(
    "The store URL has a value of ssl that mysql2 does not know. Write ssl=true, or mysql2's options as JSON.",
  );
}

/** The sockets of a SQL client's pool, which would leave them open until the server closes them. */
class OwnSockets {
  readonly #open = new Set<Socket>();

  create(): Socket {
    const socket = new (process.getBuiltinModule('node:net').Socket)().unref();
    this.#open.add(socket);
    return socket.once('close', () => this.#open.delete(socket));
  }

  async closeAfter(ending: Promise<unknown>): Promise<void> {
    await keepAlive(within(farewellLimitMs, Promise.allSettled([ending])));
    for (const socket of this.#open) socket.destroy();
  }
}

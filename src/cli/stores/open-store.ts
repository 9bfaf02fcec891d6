// Opens the lease store that a URL names, through whichever client package is installed.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'pg';
import { invalidOption } from '../../checks.js';
import { FlakepoolError } from '../../errors.js';
import type { Lease, LeaseOptions } from '../../lease/lease.js';
import { reasonOf } from '../../lease/store-errors.js';
import { postgresLease } from '../../lease/stores/postgres.js';
import { redisLease } from '../../lease/stores/redis.js';

export interface OpenStore {
  readonly lease: Lease;
  /** The URL without its user, password and query. */
  readonly description: string;
  /** Drops the connections, whether or not the server answers. Close the pool first. */
  close(): Promise<void>;
}

type Connection = Omit<OpenStore, 'description'>;

const connectLimitMs = 5000;
const farewellLimitMs = 250;
const reconnectDelayMs = (attempt: number) => Math.min(50 * (attempt + 1), 500);

// An @ after the host means that a password holds a / or ? and that a part of it would be shown as the host.
const urlForm = /^(rediss?|postgres(?:ql)?):\/\/(?:[^/?#]*@)?([^/?#@]*)(\/[^?#@]*)?(?:\?[^#@]*)?$/;

/** Does not wait for the server: the pool does, and reports what it finds. */
export async function openStore(url: string, options: LeaseOptions): Promise<OpenStore> {
  const [, scheme, host, path = ''] = urlForm.exec(url) ?? [];
  if (!scheme) throw badUrl();
  const isRedis = scheme.startsWith('redis');
  // PostgreSQL's URLs may leave the host out, for a socket.
  if (isRedis ? !host || !/^\/?\d*$/.test(path) : !URL.canParse(`${scheme}://${host}`)) throw badUrl();
  if (isRedis && !URL.canParse(url)) throw badUrl();
  const connection = await (isRedis ? openRedis : openPostgres)(url, options).catch((error) => {
    if (error instanceof FlakepoolError) throw error;
    throw error instanceof URIError
      ? badUrl()
      : invalidOption(`The store URL cannot be used: ${reasonOf(error)}. Correct it.`);
  });
  let closing: Promise<void> | undefined;
  return {
    lease: connection.lease,
    description: `${scheme}://${host}${path}`,
    close: () => (closing ??= connection.close()),
  };
}

function badUrl(): FlakepoolError {
  return invalidOption(
    'The store URL (not shown, as it may hold a password) must read like redis://user:password@host:6379/0 or ' +
      'postgres://user:password@host:5432/database; rediss:// and postgresql:// work too. ' +
      'Percent-encode any @ / ? # or % in the user, password or query.',
  );
}

async function openRedis(url: string, options: LeaseOptions): Promise<Connection> {
  const ioredis = await ifInstalled('ioredis', () => import('ioredis'));
  if (ioredis) {
    const client = new ioredis.default.default(url, {
      lazyConnect: true,
      // The check prints where it is not allowed, and a server that is still loading refuses requests anyway.
      enableReadyCheck: false,
      connectTimeout: connectLimitMs,
      disconnectTimeout: farewellLimitMs,
      retryStrategy: reconnectDelayMs,
      // After a failover, the old connection may go silent or lead to a replica.
      socketTimeout: connectLimitMs,
      reconnectOnError: ({ message }) => message.includes('READONLY'),
    });
    return { lease: redisLease(client, options), close: async () => client.disconnect() };
  }
  const redis = await ifInstalled('redis', () => import('redis'));
  if (!redis) throw missingPackage('Redis', 'ioredis or redis', 'ioredis');
  const client = redis.createClient({
    url,
    socket: { connectTimeout: connectLimitMs, reconnectStrategy: reconnectDelayMs },
  });
  const lease = redisLease(client, options);
  // The lease hears of each failure to connect through the client's events.
  client.connect().catch(() => {});
  return {
    lease,
    async close() {
      // A socket that is still connecting is out of the client's reach, and must not hold the process open.
      client.unref();
      // Version 4 has only the older name.
      await (client.destroy ?? client.disconnect).call(client);
    },
  };
}

async function openPostgres(url: string, options: LeaseOptions): Promise<Connection> {
  const pg = (await ifInstalled('pg', () => import('pg')))?.default;
  if (!pg) throw missingPackage('PostgreSQL', 'pg', 'pg');
  // Making a client reads the URL and the files that it names, and connects to nothing.
  new pg.Client({ connectionString: url });
  const clients = new Set<Client>();
  const pool = new pg.Pool({
    connectionString: url,
    fallback_application_name: 'flakepool',
    connectionTimeoutMillis: connectLimitMs,
    max: 3,
    Client: class extends pg.Client {
      constructor(...config: ConstructorParameters<typeof Client>) {
        super(...config);
        clients.add(this);
        this.once('end', () => clients.delete(this));
      }
    },
  });
  return {
    lease: postgresLease(pool, options),
    async close() {
      // A pool's end waits for its queries, and leaves sockets open until the server closes them.
      await Promise.race([pool.end(), sleep(farewellLimitMs, undefined, { ref: false })]);
      for (const client of clients) client.connection.stream.destroy();
    },
  };
}

async function ifInstalled<Module>(name: string, load: () => Promise<Module>): Promise<Module | undefined> {
  try {
    return await load();
  } catch (error) {
    if (Object(error).code === 'ERR_MODULE_NOT_FOUND' && reasonOf(error).includes(`'${name}'`)) return undefined;
    throw new FlakepoolError(
      'ERR_LEASE_STORE',
      `The ${name} package cannot be loaded: ${reasonOf(error)}. Install it again.`,
    );
  }
}

function missingPackage(store: string, choices: string, usual: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `A ${store} store needs the ${choices} package, which is not installed. Install it beside flakepool: npm install ${usual}`,
  );
}

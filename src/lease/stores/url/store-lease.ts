// The lease that a URL names, which is every pool's default and the command line's.
import { invalidOption, show } from '../../../checks.js';
import { defineLease, type Lease, networkTtlMs, type StoreKind, storeKindOf } from '../../lease.js';
import { kubernetesLease } from '../compare-and-set/kubernetes.js';
import { defaultDirectoryKind, hostUrlKind } from '../host/host.js';
import { checkSchema, type PostgresLeaseOptions } from '../postgres/postgres.js';
import { checkDurable, type RedisLeaseOptions } from '../redis/redis.js';
import { type Connection, unusableUrl } from './connection.js';
import { connectMongo } from './mongo.js';
import { connectMysql } from './mysql.js';
import { connectPostgres } from './postgres.js';
import { connectRedis } from './redis.js';
import { type NetworkStore, parseStoreUrl, type StoreUrl } from './store-url.js';

export interface StoreLeaseOptions extends RedisLeaseOptions, PostgresLeaseOptions {
  /** As `--store` takes it. Default: `FLAKEPOOL_STORE`, or on a developer's machine a directory. */
  url?: string;
}

/** The options that only one store has, and that its URL may give too. */
const ownOptions = { durable: 'Redis', schema: 'PostgreSQL' } as const;
/** The parameters that tell stores with one description apart. */
const addressParameters = ['host', 'port', 'socketPath', 'options'];

/** Keeps apart the pools that share the store at a URL. It connects by itself, and disconnects with its last user. */
export function storeLease(options: StoreLeaseOptions = {}): Lease {
  const url: unknown = options?.url;
  if (url !== undefined && typeof url !== 'string') throw invalidOption(`url must be text, not ${show(url)}.`);
  const kind = url === undefined ? kindInEnvironment(options ?? {}) : kindAt(url, options);
  return defineLease({ ...kind, extraOptions: ['url', ...Object.keys(ownOptions)] }, options, 'storeLease');
}

/** A fault in the environment is reported when a pool starts, since a build imports modules in another one. */
function kindInEnvironment(options: StoreLeaseOptions): StoreKind {
  const url = process.env.FLAKEPOOL_STORE;
  try {
    // An empty one is a secret that failed to load. Falling back to this host would let replicas mint the same IDs.
    if (url === '') throw invalidOption('FLAKEPOOL_STORE is empty. Give it the URL of a store, or unset it.');
    if (url !== undefined) return kindAt(url, options);
    checkOwnOptions(undefined, options);
    return defaultDirectoryKind('by default');
  } catch (error) {
    const open = () => {
      throw error;
    };
    return { name: 'storeLease', defaultTtlMs: networkTtlMs, open };
  }
}

function kindAt(text: string, options: StoreLeaseOptions): StoreKind {
  // A secret that was read from a file often ends in a line break.
  const inDirectory = hostUrlKind(text.trim());
  if (inDirectory) {
    checkOwnOptions(undefined, options);
    return inDirectory;
  }
  const url = parseStoreUrl(text.trim());
  const { durable, schema } = withParameters(options, url.query);
  checkOwnOptions(url.store, { durable, schema });
  const settings = { durable: checkDurable(durable), schema: checkSchema(schema) };
  const address = addressParameters.flatMap((name) => url.query.getAll(name).map((value) => `${name}=${value}`));
  const description = settings.schema ? `${url.description}?schema=${settings.schema}` : url.description;
  return {
    name: 'storeLease',
    description,
    defaultTtlMs: networkTtlMs,
    place: [description, ...address].join(' '),
    open: sharing(() => connect(url, settings)),
  };
}

function withParameters(options: StoreLeaseOptions, query: URLSearchParams): Record<string, unknown> {
  const merged: Record<string, unknown> = { ...options };
  for (const [name, text] of query) {
    if (!Object.hasOwn(ownOptions, name)) continue;
    const value = name === 'durable' && /^(true|false)$/.test(text) ? text === 'true' : text;
    if (merged[name] !== undefined && merged[name] !== value) {
      throw invalidOption(
        `${name} is given as both ${show(merged[name])} and ${show(value)}. Give it once, in the URL.`,
      );
    }
    merged[name] = value;
  }
  return merged;
}

function checkOwnOptions(store: NetworkStore | undefined, given: { durable?: unknown; schema?: unknown }): void {
  for (const name of ['durable', 'schema'] as const) {
    if (!given[name] || ownOptions[name] === store) continue;
    throw invalidOption(
      `${name} is only for a ${ownOptions[name]} store. Leave it out, or put it in that store's URL.`,
    );
  }
}

function connect(url: StoreUrl, { durable, schema }: { durable: boolean; schema?: string }): Connection {
  try {
    switch (url.store) {
      case 'Redis':
        return connectRedis(url, durable);
      case 'PostgreSQL':
        return connectPostgres(url, schema);
      case 'MySQL':
        return connectMysql(url);
      case 'MongoDB':
        return connectMongo(url);
      case 'Kubernetes': {
        const { open } = storeKindOf(kubernetesLease({ api: { namespace: url.path || undefined } }));
        // Its sockets are those of Node's own agent.
        return { open, close: async () => {} };
      }
    }
  } catch (error) {
    throw unusableUrl(error);
  }
}

/** The stores that are open at one time share a connection. */
function sharing(connect: () => Connection): StoreKind['open'] {
  const users = new Set<object>();
  let shared: Connection | undefined;
  return (scope) => {
    const connection = shared ?? connect();
    const store = connection.open(scope);
    shared = connection;
    users.add(store);
    store.close = async () => {
      if (!users.delete(store) || users.size > 0) return;
      shared = undefined;
      await connection.close();
    };
    return store;
  };
}

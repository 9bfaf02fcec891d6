// The lease that a URL names, which is every pool's default and the command line's.
import { invalidOption, show } from '../../../checks.js';
import { defineLease, type Lease, type StoreKind } from '../../lease.js';
import { defaultDirectoryKind, hostUrlKind } from '../host/host.js';
import { checkSchema, type PostgresLeaseOptions } from '../postgres/postgres.js';
import { checkDurable, type RedisLeaseOptions } from '../redis/redis.js';
import { type Connection, connectors } from './connect.js';
import { parseStoreUrl, type StoreUrl, unusableUrl } from './store-url.js';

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
    return kindAt(url, options);
  } catch (error) {
    const open = () => {
      throw error;
    };
    return { name: 'storeLease', open };
  }
}

function kindAt(given: string | undefined, options: StoreLeaseOptions): StoreKind {
  // A secret that was read from a file often ends in a line break.
  const text = given?.trim();
  const url = text === undefined || text.startsWith('host:') ? undefined : parseStoreUrl(text);
  const durable = checkDurable(ownOption('durable', options, url));
  const schema = checkSchema(ownOption('schema', options, url));
  if (!url) return text === undefined ? defaultDirectoryKind('by default') : hostUrlKind(text);
  const address = addressParameters.flatMap((name) => url.query.getAll(name).map((value) => `${name}=${value}`));
  const description = schema ? `${url.description}?schema=${schema}` : url.description;
  return {
    name: 'storeLease',
    description,
    place: [description, ...address].join(' '),
    open: sharing(() => connectors[url.store](url, { durable, schema })),
  };
}

/** From the options or the URL. */
function ownOption(name: keyof typeof ownOptions, options: StoreLeaseOptions, url: StoreUrl | undefined): unknown {
  const read = (text: string) => (name === 'durable' && /^(true|false)$/.test(text) ? text === 'true' : text);
  const given = [options[name], ...(url?.query.getAll(name).map(read) ?? [])];
  const [value, other] = new Set(given.filter((one) => one !== undefined));
  if (other !== undefined) {
    throw invalidOption(`${name} is given as both ${show(value)} and ${show(other)}. Give it once, in the URL.`);
  }
  if (!value || ownOptions[name] === url?.store) return value;
  throw invalidOption(`${name} is only for a ${ownOptions[name]} store. Leave it out, or put it in that store's URL.`);
}

/** The stores that are open at one time share a connection. */
function sharing(connect: () => Connection): StoreKind['open'] {
  const users = new Set<object>();
  let shared: Connection;
  return (scope) => {
    try {
      if (users.size === 0) shared = connect();
    } catch (error) {
      throw unusableUrl(error);
    }
    const store = shared.open(scope);
    users.add(store);
    store.close = async () => {
      if (users.delete(store) && users.size === 0) await shared.close?.();
    };
    return store;
  };
}

// Reads the URL of a store on a network. No error here shows it, since it may hold a password.
import { invalidOption } from '../../../checks.js';
import { FlakepoolError, messageOf } from '../../../errors.js';
import { reasonOf } from '../../protocol/store-errors.js';

export type NetworkStore = keyof typeof schemes | 'Kubernetes';

export interface StoreUrl {
  readonly store: NetworkStore;
  /** The whole URL, less the parameters that are flakepool's own. */
  readonly text: string;
  /** For Kubernetes, its namespace. */
  readonly path: string;
  readonly query: URLSearchParams;
  /** The URL without its user, password and query. */
  readonly description: string;
}

const schemes = {
  Redis: ['redis', 'rediss'],
  PostgreSQL: ['postgres', 'postgresql'],
  MySQL: ['mysql', 'mariadb'],
  MongoDB: ['mongodb', 'mongodb+srv'],
};

// An @ after the host means that a password holds a / or ? and that a part of it would be shown as the host.
const urlForm = /^(([a-z+]+):\/\/(?:[^/?#]*@)?([^/?#@]*)(\/[^?#@]*)?)(?:\?([^#@]*))?$/;
const kubernetesForm = /^kubernetes:(?:\/\/)?([a-z0-9-]*)$/;

export function parseStoreUrl(text: string): StoreUrl {
  const [inCluster, namespace] = kubernetesForm.exec(text) ?? [];
  if (inCluster) return { store: 'Kubernetes', text, path: namespace, query: new URLSearchParams(), description: text };
  const [, address, scheme, host, path = '', search = ''] = urlForm.exec(text) ?? [];
  const store = (Object.keys(schemes) as (keyof typeof schemes)[]).find((name) => schemes[name].includes(scheme));
  // Only MongoDB takes a list of hosts, and only PostgreSQL takes none, for a socket.
  const hosts = store === 'MongoDB' ? host.split(',') : [host];
  if (!store || (!host && store !== 'PostgreSQL') || !hosts.every((one) => URL.canParse(`any://${one}`)))
    throw badUrl();
  if (store === 'Redis' && !/^\/?\d*$/.test(path)) throw badUrl();
  const query = new URLSearchParams(search);
  // Only ioredis reads these, so installing it would change the store.
  if (store === 'Redis' && (query.has('db') || query.has('keyPrefix'))) {
    throw invalidOption(
      'A Redis URL cannot have db or keyPrefix. Put the database in its path, as in redis://host/2. For a prefix, ' +
        'pass an ioredis client to redisLease.',
    );
  }
  if ((store === 'MySQL' || store === 'MongoDB') && path.length < 2) {
    throw invalidOption(`The store URL names no database. Add one, as in ${scheme}://user:password@host/database.`);
  }
  const forClient = search.split('&').filter((parameter) => /^(?!durable=|schema=)./.test(parameter));
  return {
    store,
    text: forClient.length > 0 ? `${address}?${forClient.join('&')}` : address,
    path,
    query,
    description: `${scheme}://${host}${path}`,
  };
}

/** For what a client throws when it reads the URL. Some of their messages quote it. */
export function unusableUrl(error: unknown): FlakepoolError {
  if (error instanceof FlakepoolError) return error;
  if (/:\/\/|Invalid URL|URI malformed/.test(messageOf(error))) return badUrl();
  return invalidOption(`The store URL cannot be used: ${reasonOf(error)}. Correct it.`);
}

function badUrl(): FlakepoolError {
  return invalidOption(
    'The store URL (not shown, as it may hold a password) must read like redis://user:password@host:6379/0, or ' +
      'postgres://user:password@host:5432/database and likewise mysql:// and mongodb://, or be kubernetes: in a pod, ' +
      'or host:DIR for a directory. Percent-encode any @ / ? # or % in the user, password or query.',
  );
}

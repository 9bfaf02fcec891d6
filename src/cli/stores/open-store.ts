// Opens the lease store that a URL names, through whichever client package is installed.
import { invalidOption } from '../../checks.js';
import { FlakepoolError } from '../../errors.js';
import { reasonOf } from '../../lease/protocol/store-errors.js';
import type { RedisLeaseOptions } from '../../lease/stores/redis/redis.js';
import { badUrl, type Connection, type StoreUrl } from './connection.js';
import { openKubernetes } from './kubernetes.js';
import { openMongo } from './mongo.js';
import { openMysql } from './mysql.js';
import { openPostgres } from './postgres.js';
import { openRedis } from './redis.js';

export interface OpenStore extends Connection {
  /** The URL without its user, password and query. */
  readonly description: string;
}

/** `durable` is for Redis alone. */
export type StoreOptions = RedisLeaseOptions;

const openers = new Map<string, (url: StoreUrl, options: StoreOptions) => Promise<Connection>>([
  ['redis', openRedis],
  ['rediss', openRedis],
  ['postgres', openPostgres],
  ['postgresql', openPostgres],
  ['mysql', openMysql],
  ['mariadb', openMysql],
  ['mongodb', openMongo],
  ['mongodb+srv', openMongo],
  ['kubernetes', openKubernetes],
]);

// An @ after the host means that a password holds a / or ? and that a part of it would be shown as the host.
const urlForm = /^([a-z+]+):\/\/(?:[^/?#]*@)?([^/?#@]*)(\/[^?#@]*)?(?:\?[^#@]*)?$/;
const kubernetesForm = /^kubernetes:(?:\/\/)?([a-z0-9-]*)$/;

/** Does not wait for the server: the pool does, and reports what it finds. */
export async function openStore(text: string, { durable, ...shared }: StoreOptions): Promise<OpenStore> {
  const { scheme, host, path, description } = partsOf(text);
  const open = openers.get(scheme);
  if (!open) throw badUrl();
  if (durable && open !== openRedis) throw invalidOption('--durable is only for a Redis store. Leave it out.');
  const connection = await open({ text, host, path }, durable ? { ...shared, durable } : shared).catch((error) => {
    if (error instanceof FlakepoolError) throw error;
    throw error instanceof URIError
      ? badUrl()
      : invalidOption(`The store URL cannot be used: ${reasonOf(error)}. Correct it.`);
  });
  let closing: Promise<void> | undefined;
  return {
    lease: connection.lease,
    description,
    close: () => (closing ??= connection.close()),
  };
}

function partsOf(text: string) {
  const [inCluster, namespace] = kubernetesForm.exec(text) ?? [];
  if (inCluster) return { scheme: 'kubernetes', host: '', path: namespace, description: inCluster };
  const [, scheme, host, path = ''] = urlForm.exec(text) ?? [];
  if (scheme === 'kubernetes') throw badUrl();
  return { scheme, host, path, description: `${scheme}://${host}${path}` };
}

// Opens the lease store that a URL names, through whichever client package is installed.
import { invalidOption } from '../../checks.js';
import { FlakepoolError } from '../../errors.js';
import { reasonOf } from '../../lease/store-errors.js';
import type { RedisLeaseOptions } from '../../lease/stores/redis.js';
import { badUrl, type Connection, type StoreUrl } from './connection.js';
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
]);

// An @ after the host means that a password holds a / or ? and that a part of it would be shown as the host.
const urlForm = /^([a-z+]+):\/\/(?:[^/?#]*@)?([^/?#@]*)(\/[^?#@]*)?(?:\?[^#@]*)?$/;

/** Does not wait for the server: the pool does, and reports what it finds. */
export async function openStore(text: string, { durable, ...shared }: StoreOptions): Promise<OpenStore> {
  const [, scheme, host, path = ''] = urlForm.exec(text) ?? [];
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
    description: `${scheme}://${host}${path}`,
    close: () => (closing ??= connection.close()),
  };
}

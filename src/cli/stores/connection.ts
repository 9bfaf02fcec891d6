// What the files that open a store from its URL have in common.
import { invalidOption } from '../../checks.js';
import { FlakepoolError } from '../../errors.js';
import type { Lease } from '../../lease/lease.js';
import { reasonOf } from '../../lease/protocol/store-errors.js';

export interface StoreUrl {
  /** The whole URL, which may hold a password. */
  readonly text: string;
  /** With the port. It may be empty. */
  readonly host: string;
  readonly path: string;
}

export interface Connection {
  readonly lease: Lease;
  /** Drops the connections, whether or not the server answers. Close the pool first. */
  close(): Promise<void>;
}

export const connectLimitMs = 5000;
export const farewellLimitMs = 250;

export function badUrl(): FlakepoolError {
  return invalidOption(
    'The store URL (not shown, as it may hold a password) must read like redis://user:password@host:6379/0, or ' +
      'postgres://user:password@host:5432/database and likewise mysql:// and mongodb://, or be kubernetes: in a pod. ' +
      'rediss://, postgresql://, mariadb:// and mongodb+srv:// work too. ' +
      'Percent-encode any @ / ? # or % in the user, password or query.',
  );
}

export function needsDatabase(example: string): FlakepoolError {
  return invalidOption(`The store URL names no database. Add one, as in ${example}.`);
}

export async function ifInstalled<Module>(name: string, load: () => Promise<Module>): Promise<Module | undefined> {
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

export function missingPackage(store: string, choices: string, usual: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `A ${store} store needs the ${choices} package, which is not installed. Install it beside flakepool: npm install ${usual}`,
  );
}

// The errors that every store gives in the same words.
import { invalidOption, show } from '../checks.js';
import { FlakepoolError, messageOf } from '../errors.js';
import { type LeaseScope, recordFormat } from './protocol.js';

/** `removal` says how to remove the record: "delete the row". */
export function damagedRecord(where: string, problem: string, removal: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `The lease record ${where} is damaged: ${problem}. Stop the pools that use it, wait until the clock has passed ` +
      `every ID that they minted, then ${removal}.`,
  );
}

export function unknownFormat(where: string, format: unknown): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `The lease record ${where} has format version ${show(format)}, and this release of flakepool reads only ` +
      `version ${recordFormat}. Upgrade flakepool here.`,
  );
}

export function otherLayout({ namespace, family }: LeaseScope, storedFamily: string): FlakepoolError {
  return invalidOption(
    `The namespace ${show(namespace)} belongs to another layout (${storedFamily}) than this pool's (${family}). ` +
      'Use that layout, or another namespace.',
  );
}

/** Keeps a client's words but not its error, whose properties can hold the password. */
export function unreachable(storeName: string, error: unknown): FlakepoolError {
  const reason = messageOf(error)
    .replace(/(:\/\/)\S*@/g, '$1')
    .replace(/\.$/, '');
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `A lease request to ${storeName} failed: ${reason}. Check that it is up and reachable; the pool keeps trying.`,
  );
}

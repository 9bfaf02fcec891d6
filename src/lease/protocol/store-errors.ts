// The errors that every store gives in the same words.
import { invalidOption, show, typeTag } from '../../checks.js';
import { FlakepoolError, messageOf, withoutPasswords } from '../../errors.js';
import { type LeaseScope, recordFormat } from './records.js';

/** `removal` says how to remove the record: "delete the row". */
export function damagedRecord(where: string, problem: string, removal: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `The lease record ${where} is damaged: ${problem}. End every pool and backfill of the namespace, wait until the ` +
      `clock has passed every ID that they minted, then ${removal}. That forgets what the worker IDs were used for. So ` +
      'before any starts again, reserve each forgotten one with flakepool leases reserve, and clear those that were not ' +
      'reserved before.',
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
      'Use that layout. Use another namespace only if the two sets of IDs never meet, since they can be equal.',
  );
}

/** A client's words without its error, whose properties can hold the password. */
export function reasonOf(error: unknown): string {
  return (
    withoutPasswords(messageOf(error))
      // Redis quotes the arguments of a command that it does not know, even one that logs in.
      .replace(/, with args beginning with:.*/s, '')
      .replace(/[.?]$/, '')
  );
}

/** A store throws this for what asking again may mend, when it has better advice than to check that it is up. */
export class PassingFailure extends Error {
  readonly wayOut: string;

  constructor(error: unknown, wayOut: string) {
    super(reasonOf(error));
    this.wayOut = wayOut;
  }
}

export function unreachable(storeName: string, error: unknown): FlakepoolError {
  // Not `instanceof`: the store may come from another copy of the package.
  const { wayOut = 'Check that it is up and reachable.' } = Object(error) as Partial<PassingFailure>;
  return refused(storeName, error, wayOut);
}

/** A store throws this for what asking again will not mend. */
export function refused(storeName: string, error: unknown, wayOut: string): FlakepoolError {
  return new FlakepoolError('ERR_LEASE_STORE', `A lease request to ${storeName} failed: ${reasonOf(error)}. ${wayOut}`);
}

export function keepsRefusing(storeName: string): FlakepoolError {
  const reason = 'it keeps refusing worker IDs that it shows as unused';
  return refused(storeName, reason, 'Check that it reads from where it writes.');
}

/** Never shows text: it is likely to be a URL with a password. */
export function wrongClient(where: string, wanted: string, given: unknown): FlakepoolError {
  const isText = typeof given === 'string';
  const advice = typeTag(given) === 'Promise' ? 'Await it first.' : 'Make one and pass it as the first argument.';
  return invalidOption(`${where} takes ${wanted}, not ${isText ? 'a string' : show(given)}. ${advice}`);
}

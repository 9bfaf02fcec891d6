// A reservation is a record whose bound never comes, with a name in its owner token. It needs no renewal, and to any
// release of flakepool it is a worker ID that is not free.
import { invalidOption, show } from '../../checks.js';
import { isShortText } from '../lease.js';
import { describeWorkerIds } from '../worker-ids.js';
import { randomDigits } from './owner.js';
import type { LeaseRecord } from './records.js';

/** The end of the year 9999, which every release can print as a date. */
export const reservedBoundMs = 253_402_300_799_999;

const longestNameBytes = 64;
const mostNamesShown = 5;
const plainName = /^[a-z0-9_-]+$/;
const ownerForm = /^reserved_[\da-f]{24}([\da-f]+)(?:_(.+)|-([\da-f]+))$/;

export function checkReservationName(option: string, name: unknown): string {
  if (isShortText(name, longestNameBytes)) return name;
  throw invalidOption(
    `${option} must say who will use the worker IDs, in 1 to ${longestNameBytes} bytes of text with no control ` +
      `characters, not ${show(name)}.`,
  );
}

/** A name with characters that no owner may have is written in hex. */
export function newReservationOwner(name: string, takenAtMs: number): string {
  const written = plainName.test(name) ? `_${name}` : `-${Buffer.from(name).toString('hex')}`;
  return `reserved_${randomDigits()}${takenAtMs.toString(16)}${written}`;
}

/** `undefined` for a token that `newReservationOwner` did not make. */
export function parseReservationOwner(
  owner: string | null | undefined,
): { name: string; takenAtMs: number } | undefined {
  const [, takenAt, plain, hex] = ownerForm.exec(owner ?? '') ?? [];
  if (takenAt === undefined) return undefined;
  return { name: plain ?? Buffer.from(hex, 'hex').toString(), takenAtMs: Number.parseInt(takenAt, 16) };
}

/** The name of the record's reservation, if it has one that is complete. */
export function reservedFor(record: LeaseRecord | undefined): string | undefined {
  return record && record.boundMs >= reservedBoundMs ? parseReservationOwner(record.owner)?.name : undefined;
}

/** A sentence for messages, if any of them is reserved. */
export function describeReserved(
  candidates: readonly { readonly workerId: number; readonly record: LeaseRecord | undefined }[],
): string | undefined {
  const byName = new Map<string, number[]>();
  for (const { workerId, record } of candidates) {
    const name = reservedFor(record);
    if (name !== undefined) byName.set(name, [...(byName.get(name) ?? []), workerId]);
  }
  if (byName.size === 0) return undefined;
  const named = [...byName]
    .slice(0, mostNamesShown)
    .map(([name, ids]) => `${describeWorkerIds(ids)} for ${show(name)}`);
  return `Reserved: ${named.join('; ')}${byName.size > named.length ? `; and ${byName.size - named.length} more` : ''}.`;
}

// A reservation is a record whose bound never comes, with a name in its owner token. It needs no renewal, and to any
// release of flakepool it is a worker ID that is not free.
import { invalidOption, show } from '../../checks.js';
import { groupBy } from '../../group-by.js';
import { isShortText } from '../lease.js';
import { randomDigits } from './owner.js';
import type { LeaseRecord } from './records.js';
import { type Candidate, describeSlots } from './slots.js';

/** The end of the year 9999, which every release can print as a date. */
export const reservedBoundMs = 253_402_300_799_999;

const longestNameBytes = 64;
const mostNamesShown = 5;
const plainName = /^[a-z0-9_-]+$/;
const ownerForm = /^reserved_[\da-f]{24}([\da-f]+)(?:_(.+)|-([\da-f]+))$/;
const closedForm = /^in-another-store-([\da-f]{12})$/;
const copyForm = /^reserved_[\da-f]{12}([\da-f]{12})0[\da-f]/;

export function checkReservationName(option: string, name: unknown): string {
  if (isShortText(name, longestNameBytes)) return name;
  throw invalidOption(
    `${option} must say who will use the worker IDs, in 1 to ${longestNameBytes} bytes of text with no control ` +
      `characters, not ${show(name)}.`,
  );
}

/** A name with characters that no owner may have is written in hex. */
export function newReservationOwner(name: string, takenAtMs: number, digits = randomDigits()): string {
  const written = plainName.test(name) ? `_${name}` : `-${Buffer.from(name).toString('hex')}`;
  return `reserved_${digits}${takenAtMs.toString(16)}${written}`;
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

/** What a move's token says. With a `link` it closes the record, and with a `name` it is that reservation's. */
export interface MoveTerms {
  readonly link?: string;
  readonly name?: string;
  readonly floorMs: number;
}

/**
 * A token with both is the copy of a reservation that is on its way from another store. Only a move may end a copy, or
 * clearing both would open both. Its digits end in the link, and a zero comes before its time.
 */
export function newMoveOwner({ link, name, floorMs }: MoveTerms, digits: string): string {
  const marked = link && name !== undefined ? `${digits.slice(-12)}${link}0` : digits;
  return newReservationOwner(name ?? `in-another-store-${link}`, floorMs + 1, marked);
}

/** The link under which a move has closed the record, or copied a reservation into it. */
export function linkOf(record: LeaseRecord | undefined): string | undefined {
  const name = reservedFor(record);
  return name && (closedForm.exec(name) ?? copyForm.exec(record?.owner ?? ''))?.[1];
}

/** The name of a reservation or of its copy, but not the name under which a move closes a record. */
export function reservedNameOf(record: LeaseRecord | undefined): string | undefined {
  const name = reservedFor(record);
  return closedForm.test(name ?? '') ? undefined : name;
}

/** The record's bound or, under a reservation, the time until which pools and backfills may have used it. */
export function usedUntilMs(record: LeaseRecord | undefined): number {
  const reservation = reservedFor(record) && parseReservationOwner(record?.owner);
  return reservation ? reservation.takenAtMs - 1 : (record?.boundMs ?? 0);
}

/** Such as `0-3 for "billing"; 7 for "search"`, or nothing if none is reserved. */
export function listReserved(candidates: readonly Candidate[]): string {
  const reserved = candidates.filter(({ record }) => reservedFor(record));
  const groups = groupBy(reserved, ({ record }) => reservedFor(record));
  const named = groups
    .slice(0, mostNamesShown)
    .map((group) => `${describeSlots(group)} for ${show(reservedFor(group[0].record))}`);
  return named.join('; ') + (groups.length > named.length ? `; and ${groups.length - named.length} more` : '');
}

/** Sentences for messages, if any of the records is reserved. */
export function describeReserved(candidates: readonly Candidate[]): string | undefined {
  const moved = candidates.filter(({ record }) => reservedFor(record) && !reservedNameOf(record));
  const named = listReserved(candidates.filter(({ record }) => reservedNameOf(record)));
  const sentences = [
    moved.length > 0 &&
      `A move has given ${describeSlots(moved)} to another store. If the pools have moved, use its URL.`,
    named && `Reserved: ${named}.`,
  ];
  return sentences.filter(Boolean).join(' ') || undefined;
}

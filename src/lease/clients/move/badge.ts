// What moves know of a store itself. Its URL would not do: two URLs can name one store, and one URL two stores.
//
// The first move gives a store a badge. That is a record like any other, under an identity that no movable layout has.
import type { LeaseRecord } from '../../protocol/records.js';
import type { Candidate, Slot } from '../../protocol/slots.js';

/** The most records that a move covers. */
export const mostSlots = 65_536;
export const badgeSlot: Slot = { workerId: mostSlots, identity: String(mostSlots) };
const badgeForm = /^store_([\da-f]{12})_([\da-f]{12})?_/;

export interface Badge extends Candidate {
  /** 12 hex digits, once the store has a badge. */
  readonly id?: string;
  /** Shared by the stores among which moves have divided the worker IDs, so that each is open in only one. */
  readonly group?: string;
}

export function badgeOf(record: LeaseRecord | undefined): Badge {
  const [, id, group] = badgeForm.exec(record?.owner ?? '') ?? [];
  return { ...badgeSlot, record, id, group };
}

/** The 24 `digits` make the token unique, and give an `id` to a store that has none. */
export function badgeOwner({ id, group = '' }: Badge, digits: string): string {
  return `store_${id ?? digits.slice(-12)}_${group}_${digits}`;
}

/** From two badges' tokens. It is the same for every run between two stores, in either direction, and for no other two. */
export function linkBetween(...owners: (string | null | undefined)[]): string | undefined {
  const [one, other] = owners.map((owner) => badgeForm.exec(owner ?? '')?.[1]);
  if (!one || !other || one === other) return undefined;
  return (BigInt(`0x${one}`) ^ BigInt(`0x${other}`)).toString(16).padStart(12, '0');
}

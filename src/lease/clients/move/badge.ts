// What moves know of a store itself. Its URL would not do: two URLs can name one store, and one URL two stores.
//
// The first move gives a store a badge. That is a record like any other, under an identity that no movable layout has.
import type { LeaseRecord } from '../../protocol/records.js';
import type { Candidate, Slot } from '../../protocol/slots.js';

/** The most records that a move covers. */
export const mostSlots = 65_536;
export const badgeSlot: Slot = { workerId: mostSlots, identity: String(mostSlots) };

export interface Badge extends Candidate {
  /** 12 hex digits, once the store has a badge. */
  readonly id: string | undefined;
  /** A move has closed all that the store does not have. Until then, an open record may be from any earlier use. */
  readonly isSorted: boolean;
}

export function badgeOf(record: LeaseRecord | undefined): Badge {
  const [, id, stage] = /^store_([\da-f]{12})_(new|sorted)_/.exec(record?.owner ?? '') ?? [];
  return { ...badgeSlot, record, id, isSorted: stage === 'sorted' };
}

/** The 24 `digits` make the token unique, and give a store with no `id` one. */
export function badgeOwner({ id, isSorted }: Badge, digits: string): string {
  return `store_${id ?? digits.slice(-12)}_${isSorted ? 'sorted' : 'new'}_${digits}`;
}

/** The same for every run between two stores, in either direction, and for no other two. */
export function linkBetween({ id: one }: Badge, { id: other }: Badge): string | undefined {
  return one && other && (BigInt(`0x${one}`) ^ BigInt(`0x${other}`)).toString(16).padStart(12, '0');
}

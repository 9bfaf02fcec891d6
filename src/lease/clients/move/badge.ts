// What moves know of a store itself. Its URL would not do: two URLs can name one store, and one URL two stores.
//
// The first move gives a store a badge. That is a record like any other, under an identity that no movable layout has.
import type { LeaseRecord } from '../../protocol/records.js';
import type { Candidate, Slot } from '../../protocol/slots.js';

/** The most records that a move covers. */
export const mostSlots = 65_536;
export const badgeSlot: Slot = { workerId: mostSlots, identity: String(mostSlots) };
const badgeForm = /^store_([\da-f]{12})_([\da-f]*)_/;
/** A token has to fit in a file name. */
const mostGroups = 8;

export interface Badge extends Candidate {
  /** 12 hex digits, once the store has a badge. */
  readonly id?: string;
  /** Moves have divided the worker IDs among the stores of a group, so that each is open in only one. */
  readonly groups: readonly string[];
}

export function badgeOf(record: LeaseRecord | undefined): Badge {
  const [, id, groups] = badgeForm.exec(record?.owner ?? '') ?? [];
  return { ...badgeSlot, record, id, groups: groups?.match(/.{12}/g) ?? [] };
}

/** The 24 `digits` make the token unique, and give an `id` to a store that has none. */
export function badgeOwner({ id, groups }: Badge, digits: string): string {
  return `store_${id ?? digits.slice(-12)}_${groups.join('')}_${digits}`;
}

/** What two stores belong to once a move has divided the worker IDs between them. A first group is named by `link`. */
export function joinedGroups(one: Badge, other: Badge, link: string): string[] {
  const groups = [...new Set([...one.groups, ...other.groups])];
  return groups.length > 0 ? groups.slice(0, mostGroups) : [link];
}

/** From two badges' tokens. It is the same for every run between two stores, in either direction, and for no other two. */
export function linkBetween(...owners: (string | null | undefined)[]): string | undefined {
  const [one, other] = owners.map((owner) => badgeForm.exec(owner ?? '')?.[1]);
  if (!one || !other || one === other) return undefined;
  return (BigInt(`0x${one}`) ^ BigInt(`0x${other}`)).toString(16).padStart(12, '0');
}

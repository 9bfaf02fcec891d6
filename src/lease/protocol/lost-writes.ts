// Whether a record proves that the store has lost a write which it acknowledged.
//
// While a store keeps its writes, a record never vanishes, and only its owner lowers its bound. A rival takes it only
// once its own clock has passed that bound, however fast that clock is, and gives it back no lower.
import { parseOwner } from './owner.js';
import type { LeaseRecord } from './records.js';
import { parseReservationOwner } from './reservation-owner.js';

/**
 * `record` is what a holder now finds where the store had acknowledged `heldUntilMs`. A released record counts only
 * while the lease `runs`: after that, an operator may have cleared it.
 */
export function showsLostWrite(
  record: LeaseRecord | undefined,
  owner: string,
  heldUntilMs: number,
  runs: boolean,
): boolean {
  if (!record) return true;
  if (record.owner === null) return runs && record.boundMs < heldUntilMs;
  if (record.boundMs < heldUntilMs) return true;
  const rivalTerms =
    record.owner === owner ? undefined : (parseOwner(record.owner)?.terms ?? parseReservationOwner(record.owner));
  return rivalTerms !== undefined && rivalTerms.takenAtMs <= heldUntilMs;
}

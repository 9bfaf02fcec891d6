// What `leases clear` and `leases move` say of their work.
import { isoOf } from '../layout/time.js';
import type { MoveResult } from '../lease/clients/move/move.js';
import { candidatesIn, isElsewhere, type Pair } from '../lease/clients/move/plan.js';
import type { LeaseEntry } from '../lease/index.js';
import { describeReserved } from '../lease/protocol/reservation-owner.js';
import { describeHolders } from '../lease/protocol/shortage.js';
import { describeSlots } from '../lease/protocol/slots.js';
import { describeDuration, leaseTable } from './lease-table.js';

const asLines = (lines: readonly unknown[]) =>
  lines
    .filter((line) => typeof line === 'string')
    .join('\n')
    .concat('\n');

export function describeClearing(
  entries: readonly LeaseEntry[],
  nowMs: number,
  watchMs: number,
  place: string,
  reservations: string,
): string {
  return asLines([
    `This would free these worker IDs in ${place}:\n`,
    leaseTable(entries, nowMs),
    `Their bounds would come down to the present, which is now ${isoOf(nowMs)}.`,
    'Risk: any ID that they minted with a later time can be minted again. Go ahead only if that',
    'time is right and no such ID was kept.',
    reservations !== '' &&
      `It would end the reservation of ${reservations}.\n` +
        'Risk: whatever a worker ID is reserved for does not look at the store. If it mints again, or\n' +
        "a frozen process of it wakes, it repeats the next holder's IDs. Stop it for good first.",
    watchMs > 0 &&
      'Risk: an owner that is paused or cut off from the store goes on minting up to its old bound,\n' +
        `and repeats the next holder's IDs. Stop it first. With --yes, the records are watched for ${describeDuration(watchMs)},\n` +
        'and none is cleared if any is renewed.',
  ]);
}

export function describeMove({ pairs, running, keepsHalf }: MoveResult, from: string, to: string): string {
  const list = (label: string, some: readonly Pair[]) => some.length > 0 && `${label}: ${describeSlots(some)}.`;
  const inNewStore = pairs.filter((pair) => pair.from === 'closed' && pair.to !== 'closed');
  const inOldStore = pairs.filter((pair) => pair.from !== 'closed');
  const next = keepsHalf
    ? "Next, deploy with the new store's URL, and run this command again when the old pools have stopped."
    : 'Next, restart those pools, which makes them pick other worker IDs, and run this command again.';
  return asLines([
    `Old store: ${from}\nNew store: ${to}\n`,
    list('Worker IDs in the new store', inNewStore),
    describeReserved(candidatesIn('to', inNewStore)),
    list('Worker IDs in the old store', inOldStore),
    list('Worker IDs that an earlier move gave to a third store', pairs.filter(isElsewhere)),
    keepsHalf || running.length > 0
      ? `The move is not finished, because pools still run on the old store. ${describeHolders(running)}\n${next}`
      : "The move is finished. Keep the old store's records until none of its pools can wake or restart.",
  ]);
}

// Decides, from the records of two stores, what a move does with each worker ID.
//
// A worker ID is closed in a store by a reservation whose token carries the bound that it replaced, and a link. A
// move passes the link from the new store's token to the old store's, and then opens the new. So one link in both
// stores means that a move was interrupted, and two links mean that a third store has the worker ID.
import { FlakepoolError } from '../../../errors.js';
import type { Timeline } from '../../../sequence/timeline.js';
import { isFree, type LeaseRecord } from '../../protocol/records.js';
import { describeReserved, linkOf, reservedFor } from '../../protocol/reservation-owner.js';
import { describeSlots, type Slot } from '../../protocol/slots.js';

export type Side = 'from' | 'to';
type State = 'unused' | 'free' | 'held' | 'reserved' | 'closed';

/** One worker ID in both stores. */
export interface Pair extends Slot {
  readonly isWanted: boolean;
  readonly records: Readonly<Record<Side, LeaseRecord | undefined>>;
  readonly from: State;
  readonly to: State;
}

export function stateOf(record: LeaseRecord | undefined, timeline: Timeline, nowMs: number): State {
  if (!record) return 'unused';
  if (reservedFor(record)) return linkOf(record) ? 'closed' : 'reserved';
  return record.owner && !isFree(record, timeline, nowMs) ? 'held' : 'free';
}

/** No two claims have one token, so the stores are one, or one is a copy of the other. */
export const hasOneOwner = ({ records }: Pair) => records.from?.owner === records.to?.owner;

export const isInTransit = (pair: Pair) =>
  pair.from === 'closed' && linkOf(pair.records.from) === linkOf(pair.records.to) && !hasOneOwner(pair);

export const isElsewhere = (pair: Pair) => pair.from === 'closed' && pair.to === 'closed' && !isInTransit(pair);

const hasOwnPool = (pair: Pair) => pair.to === 'held' && !hasOneOwner(pair);

/**
 * Where to close worker IDs so that each is open in one store at most. The store that keeps one gets a record of it,
 * so a closed worker ID with no record in the other store belongs to a third. `isNamed` says that the operator listed
 * the wanted ones, and so knows that the old store has them.
 */
export function planClosing(pairs: readonly Pair[], isNamed: boolean): Record<Side, Pair[]> {
  const newStoreIsInUse = pairs.some((pair) => hasOwnPool(pair) || (pair.isWanted && pair.to === 'reserved'));
  function sideToClose(pair: Pair): Side | undefined {
    const { from, to, isWanted } = pair;
    if (from === 'closed') return to === 'unused' ? 'to' : undefined;
    if (to === 'closed') return from === 'unused' && isWanted && !isNamed ? 'from' : undefined;
    if (to === 'reserved') return undefined;
    if (from === 'reserved' && !isWanted && to !== 'unused' && newStoreIsInUse) return undefined;
    if (hasOwnPool(pair)) return 'from';
    return from === 'unused' && (to !== 'unused' || (newStoreIsInUse && !isWanted)) ? 'from' : 'to';
  }
  return {
    from: pairs.filter((pair) => sideToClose(pair) === 'from'),
    to: pairs.filter((pair) => sideToClose(pair) === 'to'),
  };
}

/** Closing either side would take the worker ID from something that mints with it. */
export function refuseClashes(pairs: readonly Pair[]): void {
  const clashes = pairs.filter((pair) => {
    const { from, to, isWanted, records } = pair;
    if (hasOwnPool(pair)) return from === 'held' || (from === 'reserved' && isWanted);
    return (
      from === 'reserved' && to === 'reserved' && isWanted && reservedFor(records.from) !== reservedFor(records.to)
    );
  });
  if (clashes.length === 0) return;
  const reservations = (['from', 'to'] as const).map((side) =>
    describeReserved(clashes.map(({ workerId, records }) => ({ workerId, record: records[side] }))),
  );
  const message = [
    `Both stores have a pool or a reservation on worker IDs ${describeSlots(clashes)}, so their IDs may already repeat.`,
    ...reservations,
    'List the leases of each. In one of them, stop whatever mints with these, then run the move again.',
  ];
  throw new FlakepoolError('ERR_WORKER_IDS_TAKEN', message.filter(Boolean).join(' '));
}

export interface Handover {
  /** To be closed in the old store, and opened or reserved in the new. */
  readonly moving: Pair[];
  /** Reservations to be made in both stores, since programs on either may ask for them when they start. */
  readonly copying: Pair[];
  /** The old store has pools, and would have no other worker IDs for their restarts. */
  readonly keepsHalf: boolean;
}

/** For pairs that `planClosing` has nothing to do for. `running` are those whose leases the old store's pools renew. */
export function planHandover(pairs: readonly Pair[], running: ReadonlySet<Pair>): Handover {
  const keepsHalf = running.size > 0 && pairs.every(({ isWanted, from }) => isWanted || !isTakeable(from));
  const wanted = pairs.filter((pair) => pair.isWanted && !isElsewhere(pair));
  const inOldStore = wanted.filter(({ from }) => from !== 'closed');
  const reserved = inOldStore.filter(({ from }) => from === 'reserved');
  const takeable = inOldStore.filter(({ from }) => isTakeable(from)).sort((a, b) => a.workerId - b.workerId);
  // Half of what the two stores have together, so that another run does not halve it again.
  const rest = takeable.slice(keepsHalf ? Math.ceil((wanted.length - reserved.length) / 2) : 0);
  return {
    moving: [
      ...wanted.filter(isInTransit),
      ...rest.filter((pair) => !running.has(pair)),
      ...(keepsHalf ? [] : reserved),
    ],
    copying: keepsHalf ? reserved.filter(({ to }) => to !== 'reserved') : [],
    keepsHalf,
  };
}

const isTakeable = (state: State) => state !== 'closed' && state !== 'reserved';

// Decides, from the records of two stores, what a move does with each worker ID.
//
// A worker ID is closed in a store by a reservation whose token carries the bound that it replaced, and a link. At
// first that is the link between the two stores' badges. A handover passes the link from the new store's token to the
// old store's, and then opens the new. So one link in both stores means that the worker ID is on its way between them,
// and two links mean that a third store has it.
import { FlakepoolError } from '../../../errors.js';
import type { Timeline } from '../../../sequence/timeline.js';
import { isFree, type LeaseRecord } from '../../protocol/records.js';
import {
  describeReserved,
  linkOf,
  reservedFor,
  reservedNameOf,
  usedUntilMs,
} from '../../protocol/reservation-owner.js';
import { type Candidate, describeSlots, type Slot } from '../../protocol/slots.js';
import type { Badge } from './badge.js';

export type Side = 'from' | 'to';
type State = 'unused' | 'free' | 'held' | 'reserved' | 'closed';

/** The name of a reservation which says that a third store has the worker ID. */
const thirdStore = 'third-store';

/** One worker ID in both stores. */
export interface Pair extends Slot {
  readonly isWanted: boolean;
  /** The operator vouches that no third store has it. */
  readonly isForced: boolean;
  readonly records: Readonly<Record<Side, LeaseRecord | undefined>>;
  /** One store was closed by a move that the other had no part in, and neither a group nor force vouches for that. */
  readonly hasStrangeLink: boolean;
  readonly from: State;
  readonly to: State;
}

export const candidatesIn = (side: Side, pairs: readonly Pair[]): Candidate[] =>
  pairs.map(({ workerId, identity, records }) => ({ workerId, identity, record: records[side] }));

export function stateOf(record: LeaseRecord | undefined, timeline: Timeline, nowMs: number): State {
  if (!record) return 'unused';
  if (reservedFor(record)) return linkOf(record) ? 'closed' : 'reserved';
  return record.owner && !isFree(record, timeline, nowMs) ? 'held' : 'free';
}

/** No two claims have one token, so the stores are one, or one is a copy of the other. */
const hasOneOwner = ({ records }: Pair) => records.from?.owner === records.to?.owner;

const isTakeable = (state: State) => state !== 'closed' && state !== 'reserved';

const hasOneLink = ({ from, records }: Pair) => from === 'closed' && linkOf(records.from) === linkOf(records.to);

const isInTransit = (pair: Pair) =>
  pair.isForced ? pair.from === 'closed' && pair.to === 'closed' : hasOneLink(pair) && !pair.hasStrangeLink;

/** The store that keeps a worker ID always gets a record of it. So one with no record has never had it. */
export const isElsewhere = (pair: Pair) =>
  !pair.isForced &&
  !isInTransit(pair) &&
  [pair.from, pair.to].includes('closed') &&
  [pair.from, pair.to].every((state) => state === 'closed' || state === 'unused');

/** The name of the reservation that moves with it. A copy counts only once its original is closed. */
export function reservationOf(pair: Pair): string | undefined {
  const { from, to } = pair.records;
  if (isInTransit(pair)) return reservedNameOf(to) ?? reservedNameOf(from);
  return pair.from === 'reserved' ? reservedNameOf(from) : undefined;
}

const hasOwnPool = (pair: Pair) => pair.to === 'held' && !hasOneOwner(pair);

/** The old store has used only the wanted worker IDs, and the new store has used others. */
function bringsInRange(pairs: readonly Pair[]): boolean {
  const usedIn = (side: Side) => pairs.filter((pair) => isTakeable(pair[side]) && pair.records[side]?.boundMs);
  const isOneRange = usedIn('from').length > 0 && usedIn('from').every(({ isWanted }) => isWanted);
  return isOneRange && usedIn('to').some(({ isWanted }) => !isWanted);
}

/** That store may close it with no loss: it has never had the worker ID, or the operator says that a third has it. */
const isSpare = (pair: Pair, side: Side) =>
  pair[side] === 'unused' || (pair.hasStrangeLink && reservedFor(pair.records[side]) === thirdStore);

/** A move that is repeated with force repairs a loss of records. The old store keeps all that the new one has closed. */
const isRepair = (pairs: readonly Pair[]) =>
  pairs.some(({ isForced }) => isForced) && pairs.every(({ isForced, to }) => isForced || to === 'closed');

/** Where to close worker IDs, so that each is open in one store at most. */
export function planClosing(pairs: readonly Pair[]): Record<Side, Pair[]> {
  const newStoreIsInUse = pairs.some((pair) => hasOwnPool(pair) || (pair.isWanted && pair.to === 'reserved'));
  const newStoreKeepsUnused = newStoreIsInUse || bringsInRange(pairs);
  const repairs = isRepair(pairs);
  function sideToClose(pair: Pair): Side | undefined {
    const { from, to, isWanted } = pair;
    // A copy of a store has its original's links, which must not pass for a handover between the two.
    if (hasOneLink(pair) && !isInTransit(pair)) return 'to';
    if (from === 'closed') return isSpare(pair, 'to') ? 'to' : undefined;
    if (to === 'closed') {
      if (pair.isForced) return undefined;
      // A repair closes it anew, which records that the old store keeps it.
      if (repairs) return pair.hasStrangeLink || from === 'unused' ? 'to' : undefined;
      return isSpare(pair, 'from') ? 'from' : undefined;
    }
    if (to === 'reserved') return undefined;
    // The reservation may be for the new store's own pools.
    if (from === 'reserved' && !isWanted && newStoreIsInUse) return undefined;
    if (hasOwnPool(pair)) return 'from';
    return from === 'unused' && (to !== 'unused' || (newStoreKeepsUnused && !isWanted)) ? 'from' : 'to';
  }
  const sides = pairs.map(sideToClose);
  return { from: pairs.filter((_, at) => sides[at] === 'from'), to: pairs.filter((_, at) => sides[at] === 'to') };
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
  const message = [
    `Both stores have a pool or a reservation on worker IDs ${describeSlots(clashes)}, so their IDs may already repeat.`,
    describeReserved(candidatesIn('from', clashes)),
    describeReserved(candidatesIn('to', clashes)),
    'List the leases of each. In one of them, stop whatever mints with these, then run the move again.',
  ];
  throw new FlakepoolError('ERR_WORKER_IDS_TAKEN', message.filter(Boolean).join(' '));
}

/** Refuses what would need a guess at which store has a worker ID. `areListed` says that the wanted ones were listed. */
export function refuseDoubts(pairs: readonly Pair[], areListed: boolean, oldBadge: Badge): void {
  const refuse = (doubtful: readonly Pair[], problem: string) => {
    if (doubtful.length === 0) return;
    throw new FlakepoolError('ERR_WORKER_IDS_TAKEN', `Worker IDs ${describeSlots(doubtful)} ${problem}`);
  };
  const unforced = pairs.filter(({ isWanted, isForced }) => isWanted && !isForced);
  const isInUse = oldBadge.groups.length > 0 || pairs.some(({ records }) => usedUntilMs(records.from) > 0);
  const force = 'Only if you are sure that no third store has them, list them and add --force.';
  refuse(
    isInUse ? [] : unforced,
    `were not moved, because no pool has used the old store. Give the store, namespace and layout that the pools use. ${force}`,
  );
  refuse(
    unforced.filter((pair) => isElsewhere(pair) && (areListed || pair.from === 'unused')),
    `seem to belong to a third store, so nothing was moved. List only worker IDs that the old store has. ${force}`,
  );
  const usedIn = (side: Side) =>
    pairs.filter((pair) => pair.hasStrangeLink && pair[side] !== 'closed' && !isSpare(pair, side));
  const usedToo = (store: string) =>
    `seem to belong to a third store, but the ${store} store has used them too, so nothing was moved. Check its URL. ` +
    `If that is right, clear any reservation of them there, reserve them with --for ${thirdStore}, and run the move again. ${force}`;
  refuse(usedIn('to'), usedToo('new'));
  if (!isRepair(pairs)) refuse(usedIn('from'), usedToo('old'));
}

export interface Handover {
  /** To be closed in the old store, and opened or reserved in the new. */
  readonly moving: Pair[];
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
    moving: [...wanted.filter(isInTransit), ...rest.filter((pair) => !running.has(pair)), ...reserved],
    keepsHalf,
  };
}

// What a backfill tells the user about its worker IDs and their store.
import { FlakepoolError } from '../errors.js';
import type { LeaseRecord } from '../lease/protocol.js';
import { refused } from '../lease/store-errors.js';
import { describeWorkerIds } from '../lease/worker-ids.js';
import { describeTime } from '../sequence/timeline.js';
import { describeSpan } from './span.js';
import type { ClaimTerms } from './terms.js';

export function noneUnused(
  { count, among, span, storeName, timeline, generators }: ClaimTerms,
  unusedCount: number,
  candidates: ReadonlyMap<number, LeaseRecord | undefined>,
): FlakepoolError {
  const firstTick = timeline.tickAt(span.fromMs);
  const lastTicks = [...candidates.values()].flatMap((record) => (record ? timeline.tickAt(record.boundMs) : []));
  const inTheWay = lastTicks.filter((tick) => tick >= firstTick);
  const ofGenerators = [...candidates.keys()].filter(generators.use);
  const message = [
    `The backfill needs ${count} of the worker IDs ${describeWorkerIds(among)} to be unused from ${describeSpan(span)},`,
    `and ${storeName} shows ${unusedCount}.`,
    inTheWay.length > 0 &&
      `Pools or earlier backfills may have used ${inTheWay.length} of them at any time before ` +
        `${describeTime(timeline.startOf(Math.min(...inTheWay) + 1))}, and each run of a job needs one of its own.`,
    ofGenerators.length > 0 && `Generators on this thread use ${describeWorkerIds(ofGenerators)}.`,
    'Give backfills a range of worker IDs that live pools leave out of among, or, for history older than the first',
    'live ID, a namespace of their own.',
  ];
  return new FlakepoolError('ERR_WORKER_IDS_TAKEN', message.filter(Boolean).join(' '));
}

/** `sign` follows the store's name: "has evicted keys". */
export function storeMayHaveForgotten(storeName: string, sign: string | undefined, waitMs = 0): FlakepoolError {
  const wait =
    waitMs > 0 ? ` It first waits ${Math.ceil(waitMs / 1000)} s for running pools to write theirs back.` : '';
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `${storeName} ${sign ? `${sign} and ` : ''}may have lost lease records. A backfill takes a worker ID without one ` +
      `for unused, and could repeat its IDs.${wait} Keep among to worker IDs that nothing has used in this span, or ` +
      'use a store that keeps every write.',
  );
}

export function keepsRefusing(storeName: string): FlakepoolError {
  const reason = 'it keeps refusing worker IDs that it shows as unused';
  return refused(storeName, reason, 'Check that it reads from where it writes.');
}

export function memoryForgets(): FlakepoolError {
  return new FlakepoolError(
    'ERR_INVALID_OPTION',
    'memoryLease remembers nothing after the process ends, so this job would repeat its IDs if it were run again. ' +
      'Use hostLease or a network store, or give each run other worker IDs.',
  );
}

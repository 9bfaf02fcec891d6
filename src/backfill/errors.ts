// What a backfill tells the user about its worker IDs and their store.
import { FlakepoolError, warningOf } from '../errors.js';
import type { LeaseRecord } from '../lease/protocol/records.js';
import { describeReserved, reservedFor } from '../lease/protocol/reservation.js';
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
  const found = [...candidates].map(([workerId, record]) => ({ workerId, record }));
  const lastTicks = found.flatMap(({ record }) =>
    record && !reservedFor(record) ? timeline.tickAt(record.boundMs) : [],
  );
  const inTheWay = lastTicks.filter((tick) => tick >= firstTick);
  const ofGenerators = [...candidates.keys()].filter(generators.use);
  const message = [
    `The backfill needs ${count} of the worker IDs ${describeWorkerIds(among)} to be unused from ${describeSpan(span)},`,
    `and ${storeName} shows ${unusedCount}.`,
    inTheWay.length > 0 &&
      `Pools or earlier backfills may have used ${inTheWay.length} of them at any time before ` +
        `${describeTime(timeline.startOf(Math.min(...inTheWay) + 1))}, and each run of a job needs one of its own.`,
    ofGenerators.length > 0 && `Generators on this thread use ${describeWorkerIds(ofGenerators)}.`,
    describeReserved(found),
    `${count > 1 ? 'Lease fewer, or choose' : 'Choose'} among more worker IDs of this namespace, leaving out any that`,
    'were used without it. If there are none, these rows cannot carry their own times: give them IDs from a pool.',
    'Another namespace or store knows nothing of the IDs that exist, and would repeat them.',
  ];
  return new FlakepoolError('ERR_WORKER_IDS_TAKEN', message.filter(Boolean).join(' '));
}

/** `sign` follows the store's name: "has evicted keys". */
export function storeMayHaveForgotten(storeName: string, sign: string | undefined, waitMs = 0): FlakepoolError {
  const wait =
    waitMs > 0 ? ` It first waits ${Math.ceil(waitMs / 1000)} s for running pools to write theirs back.` : '';
  return warningOf(
    'records-may-be-lost',
    `${storeName} ${sign ? `${sign} and ` : ''}may have lost lease records. A backfill takes a worker ID without one ` +
      `for unused, and could repeat its IDs.${wait} Keep among to worker IDs that nothing has used in this span.`,
  );
}

export function memoryForgets(): FlakepoolError {
  return warningOf(
    'store-not-durable',
    'memoryLease remembers nothing after the process ends, so this job would repeat its IDs if it were run again. ' +
      "Use the live pools' store, which remembers, and first reserve there the worker IDs that any run has had without it.",
  );
}

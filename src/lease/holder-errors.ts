// What a holder tells the user when it cannot take or keep its worker IDs.
import { FlakepoolError } from '../errors.js';
import { describeTime } from '../sequence/timeline.js';
import type { LeaseRecord } from './protocol.js';
import { describeWorkerIds, type WorkerIdSet } from './worker-ids.js';

/** A worker ID whose bound has not passed. */
export interface Refusal {
  readonly workerId: number;
  readonly record: LeaseRecord;
  /** Its bound has moved since the wait began. */
  readonly renewing: boolean;
}

interface Shortage {
  readonly count: number;
  readonly among: WorkerIdSet;
  readonly freeCount: number;
  readonly refusals: readonly Refusal[];
  readonly storeName: string;
  /** No holder with these settings and a right clock stores a bound past this time. */
  readonly farMs: number;
}

const mostHoldersNamed = 5;

export function tooFewFree({ count, among, freeCount, refusals, storeName, farMs }: Shortage): FlakepoolError {
  const sentences = [
    `The pool needs ${count} of the worker IDs ${describeWorkerIds(among)}, and ${freeCount} are free in ${storeName}.`,
  ];
  const stranded = refusals.filter(({ record, renewing }) => !renewing && record.boundMs > farMs);
  if (stranded.length > 0) {
    const latestMs = Math.max(...stranded.map(({ record }) => record.boundMs));
    sentences.push(
      `Nobody is renewing ${describeWorkerIds(stranded.map(({ workerId }) => workerId))}, whose bounds lie in the ` +
        `future, up to ${describeTime(latestMs)}: a clock that jumped forward left them there, or this machine's is ` +
        'behind. Check the clock, then see "Bounds in the future" in the deployment manual.',
    );
  }
  const heldBy = new Map<string, number[]>();
  for (const { workerId, record } of refusals) {
    if (record.owner) heldBy.set(record.owner, [...(heldBy.get(record.owner) ?? []), workerId]);
  }
  if (heldBy.size > 0) {
    const named = [...heldBy]
      .slice(0, mostHoldersNamed)
      .map(([owner, ids]) => `${owner} has ${describeWorkerIds(ids)}`);
    const others = heldBy.size > named.length ? `; and ${heldBy.size - named.length} more` : '';
    sentences.push(`Holders, as host_pid_token: ${named.join('; ')}${others}.`);
  }
  if (freeCount + refusals.length < count) sentences.push('Generators on this thread use the rest.');
  sentences.push(`${heldBy.size > 0 ? 'Stop a holder, lease fewer,' : 'Lease fewer'} or choose other worker IDs.`);
  return new FlakepoolError('ERR_WORKER_IDS_TAKEN', sentences.join(' '));
}

export function clockSkewed(storeName: string, storeMs: number, localMs: number, limitMs: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `This machine's clock reads ${describeTime(localMs)} and the clock of ${storeName} reads ${describeTime(storeMs)}, ` +
      `more than ${limitMs / 1000} s apart. Set the wrong one right.`,
  );
}

export function quarantined(storeName: string, forMs: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_EXPIRED',
    `${storeName} has just started and may have lost leases that are still in use, so the pool waits ` +
      `${Math.ceil(forMs / 1000)} s more for them to end. If it keeps every write, redisLease's durable: true skips this wait.`,
  );
}

export function leaseLapsed(forMs: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_EXPIRED',
    `The lease had lapsed for ${forMs} ms and is now renewed. Unless the clock jumped forward, the process was ` +
      'paused or the store was down: if that is usual, raise ttlMs.',
  );
}

export function leaseLost(workerIds: readonly number[]): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_EXPIRED',
    `The lease on worker IDs ${describeWorkerIds(workerIds)} was lost, so the pool is taking worker IDs anew. ` +
      'If this process often pauses past its lease, raise ttlMs.',
  );
}

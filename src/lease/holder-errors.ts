// What a holder tells the user when it cannot take or keep its worker IDs.
import { FlakepoolError } from '../errors.js';
import { describeTime } from '../sequence/timeline.js';
import { describeWorkerIds } from './worker-ids.js';

/** Why the holder cannot take or renew. `waiting` ends by a limit of its own; `lasting` is not worth waiting out. */
export interface Trouble {
  readonly error: FlakepoolError;
  readonly outlook: 'waiting' | 'passing' | 'lasting';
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

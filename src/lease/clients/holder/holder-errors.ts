// What a holder tells the user when it cannot take or keep its worker IDs.
import { type FlakepoolError, warningOf } from '../../../errors.js';
import { describeTime } from '../../../sequence/timeline.js';
import { describeWorkerIds } from '../../worker-ids.js';

/** Why the holder cannot take or renew. `waiting` ends by a limit of its own; `lasting` is not worth waiting out. */
export interface Trouble {
  readonly error: FlakepoolError;
  readonly outlook: 'waiting' | 'passing' | 'lasting';
}

export function clockSkewed(storeName: string, storeMs: number, localMs: number, limitMs: number): FlakepoolError {
  return warningOf(
    'clock-skewed',
    `This machine's clock reads ${describeTime(localMs)} and the clock of ${storeName} reads ${describeTime(storeMs)}, ` +
      `more than ${limitMs / 1000} s apart. Set the wrong one right.`,
  );
}

export function quarantined(storeName: string, forMs: number, sign = 'has just started'): FlakepoolError {
  return warningOf(
    'store-quarantined',
    `${storeName} ${sign} and may have lost leases that are still in use, so no worker ID can be taken for ` +
      `${Math.ceil(forMs / 1000)} s more. If it keeps every write, and is never flushed or replaced by a replica, ` +
      'durable: true (or --durable) skips this wait.',
  );
}

export function leaseLapsed(forMs: number): FlakepoolError {
  return warningOf(
    'lease-lapsed',
    `The lease had lapsed for ${forMs} ms and is now renewed. Unless the clock jumped forward, the process was ` +
      'paused or the store was down: if that is usual, raise ttlMs.',
  );
}

const adviceOnLoss = {
  lapsed: 'If this process often pauses past its lease, raise ttlMs.',
  forgotten: 'The store had forgotten it.',
  unknown:
    "It had not run out by this machine's clock: check that the clocks agree, and that the store keeps its writes.",
};

export function leaseLost(workerIds: readonly number[], cause: keyof typeof adviceOnLoss): FlakepoolError {
  return warningOf(
    'lease-lost',
    `The lease on worker IDs ${describeWorkerIds(workerIds)} was lost, so the pool is taking worker IDs anew. ${adviceOnLoss[cause]}`,
  );
}

export function writesLost(
  storeName: string,
  workerIds: readonly number[],
  fromMs: number,
  toMs: number,
): FlakepoolError {
  const warning = warningOf(
    'writes-lost',
    `This pool's lease on worker IDs ${describeWorkerIds(workerIds)} was lost from ${storeName} while it ran, so their ` +
      `IDs with times from ${describeTime(fromMs)} to ${describeTime(toMs)} may have been repeated. Check those for ` +
      'duplicates, and find what deleted the records or put older ones back. Reservations and the records of backfills ' +
      'may be gone too: see "Lost writes" in the deployment manual.',
  );
  return Object.assign(warning, { workerIds, fromMs, toMs });
}

// What a holder tells the user when it cannot take or keep its worker IDs.
import { type FlakepoolError, warningOf } from '../../../errors.js';
import { isoOf } from '../../../layout/time.js';
import { describeWorkerIds } from '../../worker-ids.js';

export function leaseLapsed(forMs: number): FlakepoolError {
  return warningOf(
    'lease-lapsed',
    `The lease had lapsed for ${forMs} ms and is now renewed. Unless the clock jumped forward, the process was ` +
      'paused or the store was down: if that is usual, see "Outages" in the deployment manual.',
  );
}

const adviceOnLoss = {
  lapsed: 'If this process often pauses past its lease, see "Outages" in the deployment manual.',
  forgotten: 'The store had forgotten it.',
  unknown:
    'It had not run out. Unless it was moved or cleared, check that the clocks agree, and that the store keeps its writes.',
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
      `IDs with times from ${isoOf(fromMs)} to ${isoOf(toMs)} may have been repeated. Check those for ` +
      'duplicates, and find what deleted the records or put older ones back. Reservations and the records of backfills ' +
      'may be gone too: see "Lost writes" in the deployment manual.',
  );
  return Object.assign(warning, { workerIds, fromMs, toMs });
}

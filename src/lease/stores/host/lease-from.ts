// Reads the `workerIds` option of a pool or a backfill.
import { invalidOption, show } from '../../../checks.js';
import { isLease, type Lease, mostWorkerIds } from '../../lease.js';
import { noWorkerIds } from '../../lease-option.js';
import { WorkerIdSet } from '../../worker-ids.js';
import { hostLease } from './host.js';

/** Exact worker IDs mean a host lease of all of them. */
export function leaseFrom(workerIds: unknown): Lease {
  if (isLease(workerIds)) return workerIds;
  if (workerIds === undefined) throw noWorkerIds();
  if (typeof workerIds === 'number') {
    throw invalidOption(
      `workerIds: ${workerIds} could be an ID or a count. Write [${workerIds}] for that one worker ID, or ` +
        `hostLease({ count: ${workerIds} }) for that many.`,
    );
  }
  if (typeof workerIds !== 'string' && !Array.isArray(workerIds)) throw noWorkerIds(`cannot be ${show(workerIds)}`);
  const { size } = WorkerIdSet.parse('workerIds', workerIds);
  if (size > mostWorkerIds) throw invalidOption(`workerIds lists ${size} IDs. List at most ${mostWorkerIds}.`);
  return hostLease({ among: workerIds, count: size });
}

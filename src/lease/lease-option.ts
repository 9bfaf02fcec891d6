// Checks the `workerIds` option of a pool or a backfill, and that its layout can be leased.
import { invalidOption, show } from '../checks.js';
import type { FlakepoolError } from '../errors.js';
import type { Geometry } from '../layout/geometry.js';
import { hostLease } from './host/host.js';
import { isLease, type Lease, mostWorkerIds } from './lease.js';
import { WorkerIdSet } from './worker-ids.js';

/** Records are kept under the bits between timestamp and sequence. `subject` starts the message: "A pool". */
export function checkLeasable({ bits }: Geometry, subject: string): void {
  const names = Object.keys(bits);
  if (names[0] === 'timestamp' && names.at(-1) === 'sequence') return;
  throw invalidOption(
    `${subject} needs timestamp highest and sequence lowest, and this layout is ${names.join(', ')}. Choose another ` +
      'layout; only createGenerator mints in any.',
  );
}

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

export function noWorkerIds(problem = 'is required'): FlakepoolError {
  return invalidOption(
    `workerIds ${problem}. Choose hostLease({ count: 4 }) for one machine, redisLease(client) or ` +
      "postgresLease(pgPool) for several, or IDs that no other machine uses, such as [7] or '0-31'.",
  );
}

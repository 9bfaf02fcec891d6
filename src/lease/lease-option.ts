// Reads the `workerIds` option of a pool or a backfill, and refuses a layout that cannot be leased.
import { invalidOption, show } from '../checks.js';
import type { Geometry } from '../layout/geometry.js';
import type { FieldValues } from '../sequence/identity.js';
import { checkWorkerIds, defineLease, isLease, type Lease, storeKindOf } from './lease.js';
import type { LeaseScope } from './protocol/records.js';
import { slotsOf } from './protocol/slots.js';
import { hostLease, refuseIfUsedOnHost } from './stores/host/host.js';
import { storeLease } from './stores/url/store-lease.js';
import type { WorkerIdList } from './worker-ids.js';

/** Records are kept under the bits between timestamp and sequence. `subject` starts the message: "A pool". */
export function checkLeasable({ bits }: Geometry, subject: string): void {
  const names = Object.keys(bits);
  if (names[0] === 'timestamp' && names.at(-1) === 'sequence') return;
  throw invalidOption(
    `${subject} needs timestamp highest and sequence lowest, and this layout is ${names.join(', ')}. Use ` +
      'createGenerator, which mints in any, or, for tables that hold no IDs yet, another layout.',
  );
}

/** Exact worker IDs mean a lease of all of them: from `FLAKEPOOL_STORE` if that is set, and else on this host. */
export function leaseFrom(workerIds: unknown, geometry: Geometry, fields: FieldValues): Lease {
  if (isLease(workerIds)) return workerIds;
  if (typeof workerIds === 'number') {
    throw invalidOption(
      `workerIds: ${workerIds} could be an ID or a count. Write [${workerIds}] for that one worker ID, or ` +
        `storeLease({ count: ${workerIds} }) for that many.`,
    );
  }
  if (typeof workerIds === 'string' ? workerIds.includes(':') : !Array.isArray(workerIds)) {
    throw invalidOption(
      `workerIds ${workerIds === undefined ? 'is required' : `cannot be ${show(workerIds)}`}. Give the lease of the ` +
        "store that every writer shares, such as storeLease({ url }), or exact worker IDs, such as [7] or '0-31'.",
    );
  }
  const exact = checkWorkerIds('workerIds', workerIds, geometry);
  const options = { among: workerIds as WorkerIdList, count: exact.size };
  const url = process.env.FLAKEPOOL_STORE;
  if (url === undefined) return hostLease(options);
  const kind = storeKindOf(storeLease(options));
  function open(scope: LeaseScope) {
    refuseIfUsedOnHost(kind, scope, exact.members().map(slotsOf(geometry, fields)));
    return kind.open(scope);
  }
  return defineLease({ ...kind, open }, options);
}

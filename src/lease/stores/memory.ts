import { invalidOption } from '../../checks.js';
import { perThread } from '../../per-thread.js';
import { defineLease, type Lease, type LeaseOptions, localTtlMs } from '../lease.js';
import {
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
  type LeaseScope,
  type RecordStore,
  recordAfter,
} from '../protocol/records.js';
import { otherLayout } from '../protocol/store-errors.js';
import type { WorkerIdList } from '../worker-ids.js';

export interface MemoryLeaseOptions extends LeaseOptions {
  /** Worker IDs that no other thread or process uses. */
  among: WorkerIdList;
}

/** Keeps apart the pools of this thread only, and remembers nothing after the process ends. */
export function memoryLease(options: MemoryLeaseOptions): Lease {
  if (options?.among === undefined) {
    throw invalidOption(
      "memoryLease needs among, such as { among: '0-3' }: it cannot see other threads or processes, so name worker " +
        'IDs that only this thread uses. storeLease needs no such list.',
    );
  }
  return defineLease({ name: 'memoryLease', defaultTtlMs: localTtlMs, open: openMemoryStore }, options);
}

function openMemoryStore(scope: LeaseScope): RecordStore {
  const stored = perThread(`memoryLease.${scope.namespace}`, () => ({
    family: scope.family,
    records: new Map<string, LeaseRecord>(),
  }));
  function sendSync(request: LeaseRequest): LeaseReply {
    // A namespace is open to any layout until it has a record.
    if (stored.records.size === 0) stored.family = scope.family;
    if (stored.family !== scope.family) throw otherLayout(scope, stored.family);
    const before = request.identities.map((identity) => stored.records.get(identity));
    const records = before.map((record, index) => recordAfter(record, request, index));
    for (const [index, record] of records.entries()) if (record) stored.records.set(request.identities[index], record);
    return { records, before };
  }
  const identities = async () => [...stored.records.keys()];
  return { name: "this thread's memory", send: async (request) => sendSync(request), sendSync, identities };
}

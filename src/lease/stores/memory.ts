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

interface Namespace {
  family: string;
  records: Map<string, LeaseRecord>;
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
  const shelfName = `memoryLease.${scope.namespace}`;
  const sendSync = (request: LeaseRequest): LeaseReply => {
    const { family, records: stored } = perThread<Namespace>(shelfName, () => ({
      family: scope.family,
      records: new Map(),
    }));
    if (family !== scope.family) throw otherLayout(scope, family);
    const before = request.identities.map((identity) => stored.get(identity));
    const records = request.identities.map((identity, index) => {
      const record = recordAfter(before[index], request, index);
      if (record) stored.set(identity, record);
      return record;
    });
    return { records, before };
  };
  return {
    name: "this thread's memory",
    send: async (request) => sendSync(request),
    sendSync,
    // Creating nothing leaves the namespace open to any layout.
    identities: async () => [...(perThread<Namespace | undefined>(shelfName, () => undefined)?.records.keys() ?? [])],
  };
}

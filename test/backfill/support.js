import { createBackfill, layouts } from '../../dist/index.js';
import { defineLease } from '../../dist/lease/lease.js';
import { recordAfter } from '../../dist/lease/protocol/records.js';
import { ownLease } from '../support/pools.js';

export const dayMs = 86_400_000;
export const midnight = Date.parse('2020-03-01T00:00:00Z');
export const tenYears = { from: Date.parse('2014-01-01T00:00:00Z'), to: Date.parse('2024-01-01T00:00:00Z') };

/** The whole of the day that is `days` after `midnight`. */
export const day = (days) => ({ from: midnight + days * dayMs, to: midnight + (days + 1) * dayMs - 1 });

/** A backfill of ten years in a namespace of its own, unless `options` say otherwise. */
export const startBackfill = (options) => createBackfill({ workerIds: ownLease(), ...tenYears, ...options });

export const fieldsOf = layouts.snowflake.decode;

export function countDistinct(ids) {
  const sorted = BigUint64Array.from(ids).sort();
  return sorted.filter((id, index) => index === 0 || id !== sorted[index - 1]).length;
}

/** A lease on records in a map. `meddle(request, apply)` gives each reply, and `apply(request)` the right one. */
export function scripted(options, meddle) {
  const records = new Map();
  const apply = (request) => ({
    records: request.identities.map((identity, index) => {
      const record = recordAfter(records.get(identity), request, index);
      if (record) records.set(identity, record);
      return record;
    }),
  });
  const store = { name: 'the store', send: async (request) => meddle(request, apply) };
  return { records, lease: defineLease({ name: 'scripted', defaultTtlMs: 1000, open: () => store }, options) };
}

// The one place where a lease's store is opened.
import type { Geometry } from '../../layout/geometry.js';
import { familyOf } from '../../sequence/identity.js';
import type { LeasePlan } from '../lease.js';
import { quarantineMsFor, type RecordStore } from '../protocol/records.js';

/** Only a pool has a `maxBorrowMs` of its own. */
export const quarantineMsOf = ({ ttlMs }: LeasePlan, { tickMs }: Geometry, maxBorrowMs = 1000) =>
  quarantineMsFor(ttlMs, maxBorrowMs, tickMs);

/** Sends no request. It throws where the store cannot or must not be used. Its caller closes it. */
export function openStore(plan: LeasePlan, layout: Geometry, quarantineMs = quarantineMsOf(plan, layout)): RecordStore {
  return plan.kind.open({ namespace: plan.namespace, family: familyOf(layout), quarantineMs });
}

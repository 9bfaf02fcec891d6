// The one place where a lease's store is opened.
import type { Geometry } from '../../layout/geometry.js';
import { familyOf } from '../../sequence/identity.js';
import type { LeasePlan } from '../lease.js';
import { quarantineMsFor, type RecordStore } from '../protocol/records.js';

export const usualBorrowMs = 1000;

/** Sends no request. It throws where the store cannot or must not be used. Its caller closes it. */
export function openStore(plan: LeasePlan, geometry: Geometry, maxBorrowMs = usualBorrowMs): RecordStore {
  return open(plan, geometry, quarantineMsFor(plan.ttlMs, maxBorrowMs, geometry.tickMs));
}

/** For a listing. It asks for no wait after lost writes, so that a read leaves no note of one. */
export function openStoreToLook(plan: LeasePlan, geometry: Geometry): RecordStore {
  return open(plan, geometry, 0);
}

function open({ kind, namespace }: LeasePlan, geometry: Geometry, quarantineMs: number): RecordStore {
  return kind.open({ namespace, family: familyOf(geometry), quarantineMs });
}

// The worker IDs that a client asks for, and where the record of each is kept.
import type { Geometry } from '../../layout/geometry.js';
import { type FieldValues, identitiesOf } from '../../sequence/identity.js';
import type { Timeline } from '../../sequence/timeline.js';
import { describeWorkerIds, type WorkerIdSet } from '../worker-ids.js';
import type { LeaseRecord } from './records.js';

export interface Slot {
  readonly workerId: number;
  /** The record's key: the bits between timestamp and sequence in decimal. With no other field, the worker ID. */
  readonly identity: string;
}

/** A slot with the record that was found in it. */
export interface Candidate extends Slot {
  readonly record: LeaseRecord | undefined;
}

/** What a pool, a backfill or a reservation asks for. */
export interface Terms {
  readonly count: number;
  readonly among: WorkerIdSet;
  readonly ttlMs: number;
  readonly maxBorrowMs: number;
  readonly clockToleranceMs: number;
  readonly timeline: Timeline;
  /** The layout's highest. */
  readonly lastWorkerId: number;
  /** This thread's generators, which mint with no lease. They keep off a worker ID from `enter` to the `lastTick`. */
  readonly neighbours: {
    uses(workerId: number): boolean;
    enter(workerId: number): void;
    leave(workerId: number, lastTick: number): void;
  };
  slotOf(workerId: number): Slot;
  random(): number;
}

export function slotsOf(geometry: Geometry, fields: FieldValues): (workerId: number) => Slot {
  const identityOf = identitiesOf(geometry, fields);
  return (workerId) => ({ workerId, identity: (identityOf(workerId) >> BigInt(geometry.bits.sequence)).toString() });
}

export const identitiesIn = (slots: readonly Slot[]) => slots.map(({ identity }) => identity);

/** In ascending order, and each once. */
export const workerIdsIn = (slots: readonly { readonly workerId: number }[]) =>
  [...new Set(slots.map(({ workerId }) => workerId))].sort((a, b) => a - b);

export const describeSlots = (slots: readonly { readonly workerId: number }[]) => describeWorkerIds(workerIdsIn(slots));

// Where a worker ID's record is kept.
import type { Geometry } from '../../layout/geometry.js';
import { type FieldValues, identitiesOf } from '../../sequence/identity.js';
import { describeWorkerIds } from '../worker-ids.js';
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

export function slotsOf(geometry: Geometry, fields: FieldValues): (workerId: number) => Slot {
  const identityOf = identitiesOf(geometry, fields);
  return (workerId) => ({ workerId, identity: (identityOf(workerId) >> BigInt(geometry.bits.sequence)).toString() });
}

export const identitiesIn = (slots: readonly Slot[]) => slots.map(({ identity }) => identity);

/** In ascending order, and each once. */
export const workerIdsIn = (slots: readonly { readonly workerId: number }[]) =>
  [...new Set(slots.map(({ workerId }) => workerId))].sort((a, b) => a - b);

export const describeSlots = (slots: readonly { readonly workerId: number }[]) => describeWorkerIds(workerIdsIn(slots));

// How holders and identities are written in a store.
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Geometry } from '../layout/geometry.js';
import { type FieldValues, identitiesOf } from '../sequence/identity.js';

/** A token for one take. The host and process are there for people; the random part makes it unique. */
export function newOwner(): string {
  const host = hostname()
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '-');
  return `${host.slice(0, 63)}_${process.pid}_${randomBytes(12).toString('hex')}`;
}

/**
 * Gives the function from a worker ID to its identity's key: the bits between timestamp and sequence as a decimal
 * number, which is the worker ID itself where the layout has no other field.
 */
export function identityKeysOf(geometry: Geometry, fields: FieldValues): (workerId: number) => string {
  const identityOf = identitiesOf(geometry, fields);
  return (workerId) => (identityOf(workerId) >> BigInt(geometry.bits.sequence)).toString();
}

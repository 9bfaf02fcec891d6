// How holders and identities are written in a store.
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Geometry } from '../layout/geometry.js';

/** A token for one take. The host and process are there for people; the random part makes it unique. */
export function newOwner(): string {
  const host = hostname()
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '-');
  return `${host.slice(0, 63)}_${process.pid}_${randomBytes(12).toString('hex')}`;
}

export const longestOwner = 128;

/** The bits between timestamp and sequence as a decimal number: the worker ID, where there is no other field. */
export function identityKey(geometry: Geometry, identity: bigint): string {
  return (identity >> BigInt(geometry.bits.sequence)).toString();
}

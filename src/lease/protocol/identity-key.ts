import type { Geometry } from '../../layout/geometry.js';
import { type FieldValues, identitiesOf } from '../../sequence/identity.js';

/**
 * Gives the function from a worker ID to its identity's key: the bits between timestamp and sequence as a decimal
 * number, which is the worker ID itself where the layout has no other field.
 */
export function identityKeysOf(geometry: Geometry, fields: FieldValues): (workerId: number) => string {
  const identityOf = identitiesOf(geometry, fields);
  return (workerId) => (identityOf(workerId) >> BigInt(geometry.bits.sequence)).toString();
}

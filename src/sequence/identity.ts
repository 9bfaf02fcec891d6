// An identity is all of an ID's bits but timestamp and sequence: its worker ID and the values of its other fields.
import { checkInteger, invalidOption, show, typeTag } from '../checks.js';
import { type Geometry, lastValueOf, shiftOf } from '../layout/geometry.js';

export type FieldValues = Readonly<Record<string, number>>;

const mintedFields = ['timestamp', 'worker', 'sequence'];

/** Checks the `fields` option, and gives its values in the layout's order. */
export function checkFields(geometry: Geometry, fields: unknown = {}): FieldValues {
  const names = Object.keys(geometry.bits).filter((name) => !mintedFields.includes(name));
  const wanted =
    names.length > 0
      ? `This layout needs fields: { ${names.map((name) => `${name}: 0`).join(', ')} }, with your values.`
      : 'This layout has no field to set: leave fields out.';
  if (typeTag(fields) !== 'Object') throw invalidOption(`fields must be an object, not ${show(fields)}. ${wanted}`);
  const given = new Map(Object.entries(fields as object));
  for (const name of given.keys()) {
    if (!names.includes(name)) throw invalidOption(`fields cannot set ${show(name)}. ${wanted}`);
  }
  return Object.fromEntries(
    names.map((name) => {
      if (!given.has(name)) throw invalidOption(`fields.${name} is missing. ${wanted}`);
      return [name, checkInteger(`fields.${name}`, given.get(name), 0, lastValueOf(geometry, name))];
    }),
  );
}

/** Gives the function from a worker ID to its identity, as bits in their place in an ID. */
export function identitiesOf(geometry: Geometry, fields: FieldValues): (workerId: number) => bigint {
  let fieldBits = 0n;
  for (const [name, value] of Object.entries(fields)) fieldBits |= BigInt(value) << BigInt(shiftOf(geometry, name));
  const workerShift = BigInt(shiftOf(geometry, 'worker'));
  return (workerId) => fieldBits | (BigInt(workerId) << workerShift);
}

/**
 * Equal for layouts in which the same identity gives the same IDs, however they name its bits.
 * Lease stores keep this text, as the default namespace, so it can never change.
 */
export function familyOf(geometry: Geometry): string {
  const { epoch, tickMs, bits } = geometry;
  const sequence = `seq${bits.sequence}at${shiftOf(geometry, 'sequence')}`;
  return `epoch${epoch}-tick${tickMs}-time${shiftOf(geometry, 'timestamp')}-${sequence}`;
}

import type { Geometry } from './geometry.js';

/** A field's name in output that has `id` and `time` already. */
export function headingOf(name: string, { bits }: Geometry): string {
  if (name !== 'id' && name !== 'time') return name;
  let heading = `${name}_field`;
  while (Object.hasOwn(bits, heading)) heading += '_';
  return heading;
}

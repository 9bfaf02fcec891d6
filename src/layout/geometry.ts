// Arithmetic on a layout's plain data. Threads load this file, so it imports nothing.

/** What a layout is without its methods: it survives structured cloning. `bits` runs from high to low. */
export interface Geometry {
  readonly epoch: number;
  readonly tickMs: number;
  readonly bits: Readonly<Record<string, number>>;
}

const signBit = 63;

/** The last moment that a `Date` can hold. */
export const lastDateMs = 8.64e15;

export function widthOf(bits: Geometry['bits']): number {
  return Object.values(bits).reduce((sum, width) => sum + width, 0);
}

/** The position of the field's lowest bit. A field that the layout lacks is at 0, with no width. */
export function shiftOf({ bits }: Geometry, field: string): number {
  const fields = Object.keys(bits);
  if (!fields.includes(field)) return 0;
  return fields.slice(fields.indexOf(field) + 1).reduce((shift, lower) => shift + bits[lower], 0);
}

/** The highest value of a field that may be minted: it fits the field and leaves bit 63 clear. */
export function lastValueOf(geometry: Geometry, field: string): number {
  const width = Object.hasOwn(geometry.bits, field) ? geometry.bits[field] : 0;
  return 2 ** Math.min(width, signBit - shiftOf(geometry, field)) - 1;
}

/** The last whole tick that a `Date` can hold. A wide timestamp field has room for later ones. */
export function lastDatedTickOf({ epoch, tickMs }: Geometry): number {
  return Math.floor((lastDateMs - epoch) / tickMs) - 1;
}

/** The highest tick that may be minted. */
export function lastTickOf(geometry: Geometry): number {
  return Math.min(lastValueOf(geometry, 'timestamp'), lastDatedTickOf(geometry));
}

/** A field's name in output that has `id` and `time` already. */
export function headingOf(name: string, { bits }: Geometry): string {
  if (name !== 'id' && name !== 'time') return name;
  let heading = `${name}_field`;
  while (Object.hasOwn(bits, heading)) heading += '_';
  return heading;
}

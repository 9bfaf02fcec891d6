import { checkInteger, checkOptions, invalidOption, show, typeTag } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import { decoderOf } from './decoder.js';
import { type Geometry, lastDatedTickOf, lastTickOf, shiftOf, widthOf } from './geometry.js';
import type { IdInput } from './text.js';
import { checkTime, isoOf, refuseOtherUnits, type Time } from './time.js';

/** A number for each field. In a decoded ID, `timestamp` is the start of its tick in Unix milliseconds. */
export type Fields<Field extends string = string> = { [Name in Field]: number } & {
  timestamp: number;
  sequence: number;
};

export interface LayoutOptions<Field extends string = string> {
  /** The time of tick 0. It can never change once IDs exist. */
  epoch: Time;
  /** The length of one step of the timestamp field. Default: 1. */
  tickMs?: number;
  /** Each field's width, from high to low: 64 bits at most, with `timestamp` and `sequence` among them. */
  bits: Fields<Field>;
}

/** How an ID's bits divide into fields. Its methods work detached. */
export interface Layout<Field extends string = string> {
  /** The time of tick 0, in Unix milliseconds. */
  readonly epoch: number;
  readonly tickMs: number;
  /** Each field's width, from high to low. */
  readonly bits: Readonly<Fields<Field>>;
  /** When the timestamp field runs out, reaches bit 63 or outlasts a `Date`, whichever is first. */
  readonly endsAt: Date;
  decode(id: IdInput): Fields<Field>;
  /** Whether `decode` would accept the value. It never throws. */
  isId(value: unknown): boolean;
  /** The inverse of `decode`. Every field is required. */
  encode(parts: Fields<Field>): bigint;
  /** The lowest ID of the tick that holds `time`. */
  minIdAt(time: Time): bigint;
  /** The highest ID of the tick that holds `time`. */
  maxIdAt(time: Time): bigint;
}

// Copies of the package share pools, so each must recognise the others' layouts.
const brand = Symbol.for('flakepool.layout');

const idBits = 64;
// The widest field that a `number` holds exactly.
const widestField = 53;
export const longestTickMs = 86_400_000;
// Keys that look like integers would lose their place in an object, and with it their place in the ID.
const fieldName = /^\p{L}[\p{L}\p{N}_-]*$/u;

/** Describes a layout of your own. To change one thing in another, spread it: `{ ...layouts.twitter, epoch }`. */
export function defineLayout<Field extends string>(options: LayoutOptions<Field>): Layout<Field> {
  checkOptions('defineLayout', options, ['epoch', 'tickMs', 'bits']);
  const epoch = checkEpoch(options.epoch);
  const tickMs = options.tickMs === undefined ? 1 : checkInteger('tickMs', options.tickMs, 1, longestTickMs);
  return buildLayout(epoch, tickMs, checkBits(options.bits) as Fields<Field>);
}

/** Checks the `layout` option. */
export function checkLayout(value: unknown): Layout {
  if (typeof value === 'object' && value !== null && Object.hasOwn(value, brand)) return value as Layout;
  throw invalidOption(
    `layout must be one of layouts, such as layouts.snowflake, or come from defineLayout(), not ${show(value)}.`,
  );
}

/** Makes a layout of values known to be sound. It reads no clock. */
export function buildLayout<Field extends string>(
  epoch: number,
  tickMs: number,
  bits: Record<Field, number>,
): Layout<Field> {
  const geometry: Geometry = { epoch, tickMs, bits: Object.freeze({ ...bits }) };
  const names = Object.keys(bits);
  const fields = names.map((name) => {
    const last = Math.min(2 ** geometry.bits[name] - 1, name === 'timestamp' ? lastDatedTickOf(geometry) : Infinity);
    return { name, last, shift: BigInt(shiftOf(geometry, name)) };
  });
  const decode = decoderOf(geometry);
  const endMs = epoch + (lastTickOf(geometry) + 1) * tickMs;

  function tickAt(name: string, time: unknown, lastTick: number): bigint {
    const ms = checkTime(name, time);
    const tick = Math.floor((ms - epoch) / tickMs);
    if (tick >= 0 && tick <= lastTick) return BigInt(tick);
    const span = `${isoOf(epoch)} to ${isoOf(epoch + (lastTick + 1) * tickMs - 1)}`;
    throw new FlakepoolError(
      'ERR_TIME_RANGE',
      `${name} ${isoOf(ms)} is outside the layout, which covers ${span}. Give a time within it (a number counts milliseconds).`,
    );
  }

  function isId(value: unknown): boolean {
    try {
      decode(value as IdInput);
      return true;
    } catch {
      return false;
    }
  }

  function encode(parts: Fields): bigint {
    checkOptions('encode', parts, names);
    let id = 0n;
    for (const { name, shift, last } of fields) {
      const value = name === 'timestamp' ? tickAt(name, parts[name], last) : checkInteger(name, parts[name], 0, last);
      id |= BigInt(value) << shift;
    }
    return id;
  }

  function minIdAt(time: Time): bigint {
    if (names[0] !== 'timestamp') {
      throw invalidOption(
        `IDs whose highest field is ${names[0]} do not sort by time, so no range of them matches a time. Use encode() for bounds within one ${names[0]}.`,
      );
    }
    return tickAt('time', time, lastTickOf(geometry)) << fields[0].shift;
  }

  // Only the geometry is enumerable, so a spread layout is a valid argument for `defineLayout`.
  const layout = Object.defineProperties(geometry, {
    [brand]: { value: true },
    // A Date can be changed, so each caller gets its own.
    endsAt: { get: () => new Date(endMs) },
    decode: { value: decode },
    isId: { value: isId },
    encode: { value: encode },
    minIdAt: { value: minIdAt },
    maxIdAt: { value: (time: Time) => minIdAt(time) + (1n << fields[0].shift) - 1n },
  });
  return Object.freeze(layout) as Layout<Field>;
}

function checkEpoch(value: unknown): number {
  const epoch = checkTime('epoch', value);
  // `new Date(seconds)` is the same slip as a bare number. Text means what it says.
  if (typeof value !== 'string') refuseOtherUnits('epoch', epoch);
  if (epoch < 0) throw invalidOption(`epoch ${isoOf(epoch)} is before 1970. Choose a time just before your first ID.`);
  const now = Date.now();
  // workerd's clock reads 0 at the top of a module, which is where layouts are defined.
  if (epoch > now && now !== 0) {
    throw invalidOption(`epoch ${isoOf(epoch)} is in the future: the clock reads ${isoOf(now)}. Choose a past time.`);
  }
  return epoch;
}

function checkBits(value: unknown): Record<string, number> {
  const example = '{ timestamp: 41, worker: 10, sequence: 12 }';
  if (typeTag(value) !== 'Object') throw invalidOption(`bits must be an object like ${example}, not ${show(value)}.`);
  const bits: Record<string, number> = {};
  for (const [name, width] of Object.entries(value as object)) {
    if (!fieldName.test(name) || name in Object.prototype) {
      throw invalidOption(
        `bits cannot have a field named ${show(name)}. Use a letter, then letters, digits, _ or -, and no name that every object has.`,
      );
    }
    bits[name] = checkInteger(`bits.${name}`, width, 1, widestField);
  }
  for (const name of ['timestamp', 'sequence']) {
    if (!(name in bits)) throw invalidOption(`bits has no ${name} field. Every layout needs one, as in ${example}.`);
  }
  const width = widthOf(bits);
  if (width > idBits) {
    throw invalidOption(`bits add up to ${width}, and an ID has at most ${idBits} bits. Narrow a field.`);
  }
  return bits;
}

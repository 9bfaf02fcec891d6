import { invalidOption, show, typeTag } from '../checks.js';
import { lastDateMs } from './geometry.js';

/** Unix milliseconds, a `Date`, or ISO 8601 text with a zone. A date alone means midnight UTC. */
export type Time = number | string | Date;

// As milliseconds this is March 1973, and as seconds the year 5138: no real time is ambiguous.
const leastPlausibleMs = 1e11;
// As milliseconds this is the year 5138, and as microseconds March 1973.
const mostPlausibleMs = 1e14;

// `Date.parse` alone guesses at other spellings, and takes a time with no zone as local.
const isoTime = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.(\d{1,9}))?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/i;
// The calendar repeats after 400 years.
const cycleMs = 146_097 * 86_400_000;

export function isoOf(ms: number): string {
  return new Date(ms).toISOString();
}

/** Gives Unix milliseconds. `name` says in messages whose value it is. */
export function checkTime(name: string, value: unknown): number {
  if (typeof value === 'string') return parseTime(name, value);
  const ms = typeTag(value) === 'Date' ? (value as Date).getTime() : value;
  if (typeof ms === 'number' && Number.isInteger(ms) && Math.abs(ms) <= lastDateMs) return ms;
  if (typeof ms === 'number' && ms > lastDateMs) refuseOtherUnits(name, ms);
  const found = typeof value === 'object' && Number.isNaN(ms) ? 'an invalid Date' : show(value);
  throw invalidOption(
    `${name} must be whole Unix milliseconds, a Date or text like "2024-01-01T00:00:00Z", not ${found}.`,
  );
}

/** Refuses a Unix time that is believable only in another unit than milliseconds. */
export function refuseOtherUnits(name: string, ms: number): void {
  if (ms > 0 && ms < leastPlausibleMs) {
    throw invalidOption(`${name} ${ms} looks like Unix seconds. Give milliseconds: ${ms * 1000}.`);
  }
  if (ms >= mostPlausibleMs) {
    const [unit, divisor] = ms >= mostPlausibleMs * 1000 ? ['nanoseconds', 1e6] : ['microseconds', 1e3];
    throw invalidOption(`${name} ${ms} looks like Unix ${unit}. Give milliseconds: divide it by ${divisor}.`);
  }
}

/** What to do with text that names no zone. A `Time` may be a date alone, and nothing else without a zone. */
export type Zoneless = 'date alone' | 'refuse' | 'utc';

/** `advice` is the way out for text that lacks a zone. */
export function parseTime(
  name: string,
  text: string,
  zoneless: Zoneless = 'date alone',
  advice = 'End it with Z or an offset like +02:00.',
): number {
  const match = isoTime.exec(text);
  if (!match) {
    throw invalidOption(`${name} ${show(text)} is not an ISO 8601 time. Write it like "2024-01-01T00:00:00Z".`);
  }
  const fraction = match[1] ?? '';
  const zone = match[2];
  const hasClock = text.length > 'YYYY-MM-DD'.length;
  if (!zone && (zoneless === 'refuse' || (zoneless === 'date alone' && hasClock))) {
    throw invalidOption(`${name} ${show(text)} has no time zone, so it would differ between machines. ${advice}`);
  }
  const dayMs = dayMsOf(digitsAt(text, 0, 4), digitsAt(text, 5, 2), digitsAt(text, 8, 2));
  const seconds = text[16] === ':' ? digitsAt(text, 17, 2) : 0;
  const clockMs = hasClock ? clockMsOf(digitsAt(text, 11, 2), digitsAt(text, 14, 2), seconds) : 0;
  const ms = dayMs + clockMs + digitsAt(fraction, 0, 3) - offsetMsOf(zone ?? 'Z');
  if (Number.isNaN(ms)) {
    throw invalidOption(`${name} ${show(text)} is no real time. Check its month, day, hour and offset.`);
  }
  return ms;
}

/** Digits past the text's end count as zeros. A backfill reads millions of times, and `Number` is slow on a slice. */
function digitsAt(text: string, start: number, count: number): number {
  let value = 0;
  for (let at = start; at < start + count; at++)
    value = 10 * value + (at < text.length ? text.charCodeAt(at) - 0x30 : 0);
  return value;
}

function dayMsOf(year: number, month: number, day: number): number {
  // `Date.UTC` takes a year below 100 for one after 1900, and turns 30 February into a day in March.
  const ms = Date.UTC(year + 400, month - 1, day);
  const isReal = month >= 1 && month <= 12 && day >= 1 && (day <= 28 || ms < Date.UTC(year + 400, month, 1));
  return isReal ? ms - cycleMs : Number.NaN;
}

function clockMsOf(hours: number, minutes: number, seconds: number): number {
  return hours > 23 || minutes > 59 || seconds > 59 ? Number.NaN : ((hours * 60 + minutes) * 60 + seconds) * 1000;
}

function offsetMsOf(zone: string): number {
  if (zone[0] !== '+' && zone[0] !== '-') return 0;
  const ms = clockMsOf(digitsAt(zone, 1, 2), digitsAt(zone, zone[3] === ':' ? 4 : 3, 2), 0);
  return zone[0] === '-' ? -ms : ms;
}

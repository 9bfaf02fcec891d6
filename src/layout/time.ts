import { invalidOption, show, typeTag } from '../checks.js';

/** Unix milliseconds, a `Date`, or ISO 8601 text with a zone. A date alone means midnight UTC. */
export type Time = number | string | Date;

/** The last moment that a `Date` can hold. */
export const lastDateMs = 8.64e15;

// As milliseconds this is March 1973, and as seconds the year 5138: no real time is ambiguous.
const leastPlausibleMs = 1e11;
// As milliseconds this is the year 5138, and as microseconds March 1973.
const mostPlausibleMs = 1e14;

// `Date.parse` alone guesses at other spellings, and takes a time with no zone as local.
const isoTime = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/i;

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

function parseTime(name: string, text: string): number {
  const match = isoTime.exec(text);
  if (!match) {
    throw invalidOption(`${name} ${show(text)} is not an ISO 8601 time. Write it like "2024-01-01T00:00:00Z".`);
  }
  const [, date, minute, second = '00', fraction = '', zone] = match;
  if (minute && !zone) {
    throw invalidOption(
      `${name} ${show(text)} has no time zone, so it would differ between machines. End it with Z or an offset like +02:00.`,
    );
  }
  const wallClock = `${date}T${minute ?? '00:00'}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}Z`;
  const wallMs = Date.parse(wallClock);
  const ms = wallMs - offsetMsOf(zone ?? 'Z');
  // `Date.parse` turns 30 February into a day in March.
  if (Number.isNaN(ms) || isoOf(wallMs) !== wallClock) {
    throw invalidOption(`${name} ${show(text)} is no real time. Check its month, day, hour and offset.`);
  }
  return ms;
}

function offsetMsOf(zone: string): number {
  if (!/^[+-]/.test(zone)) return 0;
  const hours = Number(zone.slice(1, 3));
  const minutes = zone.length > 3 ? Number(zone.slice(-2)) : 0;
  if (hours > 23 || minutes > 59) return Number.NaN;
  return (zone[0] === '-' ? -60_000 : 60_000) * (hours * 60 + minutes);
}

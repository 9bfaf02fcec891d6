import { invalidOption, show, typeTag } from '../checks.js';
import { lastDateMs } from './geometry.js';

/** Unix milliseconds, a `Date`, or ISO 8601 text with a zone. A date alone means midnight UTC. */
export type Time = number | string | Date;

// As milliseconds this is March 1973, and as seconds the year 5138: no real time is ambiguous.
const leastPlausibleMs = 1e11;
// As milliseconds this is the year 5138, and as microseconds March 1973.
const mostPlausibleMs = 1e14;

/** A time that no `Date` can hold, as a damaged record may have, stays a number. */
export function isoOf(ms: number): string {
  return new Date(ms).toJSON() ?? `${ms} ms`;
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
  const refusal = (problem: string) => invalidOption(`${name} ${show(text)} ${problem}`);
  const time = readIso(text);
  if (!time) throw refusal('is not an ISO 8601 time. Write it like "2024-01-01T00:00:00Z".');
  if (time.offsetMs === undefined && text.length > dateLength) {
    throw refusal('has no time zone, so it would differ between machines. End it with Z or an offset like +02:00.');
  }
  const ms = time.wallMs - (time.offsetMs ?? 0);
  if (Number.isNaN(ms)) throw refusal('is no real time. Check its month, day, hour and offset.');
  return ms;
}

/** What a text says. `wallMs` is its time as if in UTC. A number is NaN where it is not real, as for 30 February. */
export interface WrittenTime {
  wallMs: number;
  offsetMs: number | undefined;
}

const [hyphen, colon, point, letterZ] = [0x2d, 0x3a, 0x2e, 0x5a];
/** A space, a T or a t. */
const isTimeMark = (code: number) => code === 0x20 || (code | 0x20) === 0x74;
const dateLength = 'YYYY-MM-DD'.length;
// Negative even after the other digits of its number have been added.
const noDigit = -1e5;
const daysBeforeMonth = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
const daysBefore1970 = 719_528;

/**
 * Undefined for text of another form. `Date.parse` guesses at other spellings, and takes a time with no zone as local.
 * A backfill reads millions of times, so the common forms meet no regular expression.
 */
export function readIso(text: string): WrittenTime | undefined {
  const { length } = text;
  if (length < dateLength || text.charCodeAt(4) !== hyphen || text.charCodeAt(7) !== hyphen) return undefined;
  const year = 100 * pairAt(text, 0) + pairAt(text, 2);
  const month = pairAt(text, 5);
  const day = pairAt(text, 8);
  if ((year | month | day) < 0) return undefined;
  let wallMs = daysOf(year, month, day) * 86_400_000;
  if (length === dateLength) return { wallMs, offsetMs: undefined };

  if (length < 16 || !isTimeMark(text.charCodeAt(10)) || text.charCodeAt(13) !== colon) return undefined;
  let at = length >= 19 && text.charCodeAt(16) === colon ? 19 : 16;
  const hours = pairAt(text, 11);
  const minutes = pairAt(text, 14);
  const seconds = at === 19 ? pairAt(text, 17) : 0;
  if ((hours | minutes | seconds) < 0) return undefined;
  wallMs += clockMsOf(hours, minutes, seconds);
  if (at === 19 && length > 20 && text.charCodeAt(at) === point && digitAt(text, at + 1) >= 0) {
    for (let scale = 100; ++at < length && digitAt(text, at) >= 0; scale = (scale / 10) | 0) {
      wallMs += scale * digitAt(text, at);
    }
  }
  if (at === length) return { wallMs, offsetMs: undefined };
  const offsetMs = at === length - 1 && text.charCodeAt(at) === letterZ ? 0 : offsetMsOf(text.slice(at));
  return offsetMs === undefined ? undefined : { wallMs, offsetMs };
}

let latestOffset = { text: 'Z', ms: 0 };

/** Of `Z`, `UTC`, `+02`, `+0200` or `GMT-04:56:02`. Undefined for text of another form. */
export function offsetMsOf(text: string): number | undefined {
  if (text === latestOffset.text) return latestOffset.ms;
  const match = /^ *(?=\S)(?:Z|UTC?|GMT)?(?:([+-])(\d\d?)(?::?(\d\d)(?::(\d\d))?)?)?$/i.exec(text);
  if (!match) return undefined;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  latestOffset = { text, ms: (sign === '-' ? -1 : 1) * clockMsOf(Number(hours), Number(minutes), Number(seconds)) };
  return latestOffset.ms;
}

function digitAt(text: string, at: number): number {
  const digit = text.charCodeAt(at) - 0x30;
  return digit >= 0 && digit <= 9 ? digit : noDigit;
}

const pairAt = (text: string, at: number) => 10 * digitAt(text, at) + digitAt(text, at + 1);

/** Since 1970. `Date.UTC` is slower, and turns 30 February into a day in March. */
function daysOf(year: number, month: number, day: number): number {
  const leapDay = Number(year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0));
  const inYear = daysBeforeMonth[month - 1] + (month > 2 ? leapDay : 0) + day;
  if (!(day >= 1 && inYear <= daysBeforeMonth[month] + (month > 1 ? leapDay : 0))) return Number.NaN;
  const earlierLeapDays = Math.ceil(year / 4) - Math.ceil(year / 100) + Math.ceil(year / 400);
  return 365 * year + earlierLeapDays + inYear - 1 - daysBefore1970;
}

function clockMsOf(hours: number, minutes: number, seconds: number): number {
  return hours > 23 || minutes > 59 || seconds > 59 ? Number.NaN : ((hours * 60 + minutes) * 60 + seconds) * 1000;
}

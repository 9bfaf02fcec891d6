// ISO 8601, as most exports have it. A backfill reads each of millions of times twice, so this uses no pattern.
import { offsetMsOf, type WrittenTime } from './zone.js';

const [hyphen, colon, point, space, letterT, letterZ] = Buffer.from('-:. TZ');
const dayStarts = new Map<number, number>();
const offsets = new Map<string, number>();
const mostKept = 100_000;

/** Undefined for any other text, and for a time that is not real. */
export function readIso(text: string): WrittenTime | undefined {
  const { length } = text;
  if (length < 10 || text.charCodeAt(4) !== hyphen || text.charCodeAt(7) !== hyphen) return undefined;
  const date = pairAt(text, 0) * 1e6 + pairAt(text, 2) * 1e4 + pairAt(text, 5) * 100 + pairAt(text, 8);
  if (date < 0) return undefined;
  let wallMs = dayStarts.get(date) ?? dayStartOf(date, text.slice(0, 10));
  if (Number.isNaN(wallMs)) return undefined;
  if (length === 10) return { wallMs, offsetMs: undefined };

  const between = text.charCodeAt(10);
  if (length < 16 || (between !== letterT && between !== space) || text.charCodeAt(13) !== colon) return undefined;
  const hasSeconds = length >= 19 && text.charCodeAt(16) === colon;
  const hours = pairAt(text, 11);
  const minutes = pairAt(text, 14);
  const seconds = hasSeconds ? pairAt(text, 17) : 0;
  if ((hours | minutes | seconds) < 0 || hours > 23 || minutes > 59 || seconds > 59) return undefined;
  wallMs += ((hours * 60 + minutes) * 60 + seconds) * 1000;

  let at = hasSeconds ? 19 : 16;
  if (hasSeconds && length > 20 && text.charCodeAt(at) === point && digitAt(text, at + 1) >= 0) {
    for (let scale = 100; ++at < length && digitAt(text, at) >= 0; scale = (scale / 10) | 0) {
      wallMs += scale * digitAt(text, at);
    }
  }
  if (at === length) return { wallMs, offsetMs: undefined };
  const offsetMs = at === length - 1 && text.charCodeAt(at) === letterZ ? 0 : offsetOf(text.slice(at));
  return Number.isNaN(offsetMs) ? undefined : { wallMs, offsetMs };
}

/** Far enough below 0 that no sum with real digits reaches it. */
const noDigit = -1e8;

function digitAt(text: string, at: number): number {
  const digit = text.charCodeAt(at) - 0x30;
  return digit >= 0 && digit <= 9 ? digit : noDigit;
}

const pairAt = (text: string, at: number) => 10 * digitAt(text, at) + digitAt(text, at + 1);

function dayStartOf(date: number, text: string): number {
  const parsed = Date.parse(text);
  // That turns 30 February into a day in March.
  const ms = new Date(parsed).getUTCDate() === date % 100 ? parsed : Number.NaN;
  if (dayStarts.size < mostKept) dayStarts.set(date, ms);
  return ms;
}

function offsetOf(text: string): number {
  const known = offsets.get(text);
  if (known !== undefined) return known;
  const ms = offsetMsOf(text.trimStart());
  // As a new string, since a slice would keep its whole batch of rows.
  if (offsets.size < 1000) offsets.set(Buffer.from(text).toString(), ms);
  return ms;
}

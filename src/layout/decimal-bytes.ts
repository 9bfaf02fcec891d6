// Writes decimal digits straight into bytes, four at a time. Each function gives the offset after what it wrote, and
// may spill three bytes beyond that.
import { buildDigitTable } from './bytes.js';

// An ID's last eight digits are worked out apart from the others.
const group = 100_000_000;
const quads = buildDigitTable('decimal');

export function digitCountOf(value: number): number {
  let digits = 1;
  for (let limit = 10; value >= limit; limit *= 10) digits++;
  return digits;
}

/** The last `count` of the four digits of a value below 10,000. */
export function writeDigits(view: DataView, at: number, value: number, count: number): number {
  view.setInt32(at, quads[value | 0] >>> (32 - 8 * count), true);
  return at + count;
}

/** A whole number below 2^53. */
export function writeNumber(view: DataView, at: number, value: number): number {
  if (value < 10_000) return writeDigits(view, at, value, digitCountOf(value));
  const upper = Math.floor(value / 10_000);
  return writeDigits(view, writeNumber(view, at, upper), value - upper * 10_000, 4);
}

/** An ID, from its two unsigned words. */
export function writeDecimalId(view: DataView, at: number, high: number, low: number): number {
  // The high word is split, so that no product passes 2^53.
  const top = high >>> 16;
  const middle = high & 0xffff;
  const rest = top * (2 ** 48 % group) + middle * (2 ** 32 % group) + low;
  const carry = Math.floor(rest / group);
  const upper = top * Math.floor(2 ** 48 / group) + middle * Math.floor(2 ** 32 / group) + carry;
  const lower = (rest - carry * group) | 0;
  if (upper === 0) return writeNumber(view, at, lower);
  const tailAt = writeDigits(view, writeNumber(view, at, upper), (lower / 10_000) | 0, 4);
  return writeDigits(view, tailAt, lower % 10_000, 4);
}

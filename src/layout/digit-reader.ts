// Reads IDs from bytes by the million, without making a string or a `bigint` for each. It takes only the digits that
// `formatId` writes. `parseId` knows the other spellings, and says what is wrong with the rest.
import { alphabets, type IdFormat } from './text.js';

// An ID is read as three groups of digits, each within 31 bits. Only a decimal group has eight.
const groupDigits: Record<IdFormat, number> = { decimal: 8, hex: 7, base32: 6, base62: 5 };
const wordRange = 2 ** 32;

export class DigitReader {
  /** The unsigned words of the ID that was last read. */
  high = 0;
  low = 0;
  readonly #digitValues = new Int8Array(256).fill(-1);
  readonly #base: number;
  readonly #width: number;
  readonly #groupDigits: number;
  readonly #groupRange: number;

  constructor(format: IdFormat) {
    const { digits, width } = alphabets[format];
    for (let value = 0; value < digits.length; value++) this.#digitValues[digits.charCodeAt(value)] = value;
    this.#base = digits.length;
    this.#width = width;
    this.#groupDigits = groupDigits[format];
    this.#groupRange = digits.length ** groupDigits[format];
  }

  /** Says whether a stretch of bytes is nothing but the digits of a 64-bit ID. */
  read(bytes: DataView, start: number, end: number): boolean {
    if (end === start || end - start > this.#width) return false;
    const tailStart = Math.max(start, end - this.#groupDigits);
    const middleStart = Math.max(start, tailStart - this.#groupDigits);
    const top = this.#group(bytes, start, middleStart);
    const middle = this.#group(bytes, middleStart, tailStart);
    const tail = this.#group(bytes, tailStart, end);
    if ((top | middle | tail) < 0) return false;
    const range = this.#groupRange;
    // The low word is exact. The double is off by a few thousand at most, which rounding to a high word removes.
    this.low = (Math.imul(Math.imul(top, range) + middle, range) + tail) >>> 0;
    this.high = Math.floor(((top * range + middle) * range + tail - this.low) / wordRange + 0.5);
    return this.high < wordRange;
  }

  /** The value of a group of digits, or a negative number if one is no digit. */
  #group(bytes: DataView, start: number, end: number): number {
    if (end - start === 8) return eightDecimals(bytes.getInt32(start, true), bytes.getInt32(start + 4, true));
    let value = 0;
    for (let at = start; at < end; at++) {
      const digit = this.#digitValues[bytes.getUint8(at)];
      if (digit < 0) return -1;
      value = (Math.imul(value, this.#base) + digit) | 0;
    }
    return value;
  }
}

/** Reads the ASCII digits in two little-endian words, four at a time. It gives -1 if one is no digit. */
function eightDecimals(first: number, second: number): number {
  const upper = first ^ 0x30303030;
  const lower = second ^ 0x30303030;
  // Adding 0x76 sets the top bit of a byte that is above 9.
  if ((upper | (upper + 0x76767676) | lower | (lower + 0x76767676)) & 0x80808080) return -1;
  return fourDecimals(upper) * 10_000 + fourDecimals(lower);
}

function fourDecimals(digits: number): number {
  const pairs = (Math.imul(digits, 10) + (digits >>> 8)) & 0x00ff00ff;
  return (pairs & 0xff) * 100 + (pairs >>> 16);
}

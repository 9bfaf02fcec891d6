// Writes numbers and times straight into bytes. Joining strings and encoding them costs several times as much.
import { isoOf } from '../../layout/time.js';

/** Constant text, padded to whole words so that it is copied four bytes at a time. */
export interface Label {
  words: Int32Array;
  length: number;
}

export function labelOf(text: string): Label {
  const length = Buffer.byteLength(text);
  const bytes = Buffer.from(`${text}   `);
  return { words: Int32Array.from({ length: bytes.length >> 2 }, (_, index) => bytes.readInt32LE(4 * index)), length };
}

export function digitsOf(value: number): number {
  let digits = 1;
  for (let limit = 10; value >= limit; limit *= 10) digits++;
  return digits;
}

const dayMs = 86_400_000;
const keptDays = 65_536;
// An ID's last eight digits are worked out apart from the others.
const group = 100_000_000;
/** The digits of 0000 to 9999, each as a little-endian word. */
const quads = Int32Array.from({ length: 10_000 }, (_, value) => {
  const digit = (scale: number) => 0x30 + (Math.floor(value / scale) % 10);
  return digit(1000) | (digit(100) << 8) | (digit(10) << 16) | (digit(1) << 24);
});

/** A write may spill three bytes beyond its end, which the next one covers. */
export class ByteWriter {
  #view = new DataView(new ArrayBuffer(0));
  #at = 0;
  readonly #dates = new Map<number, Label>();

  /** `room` is the most bytes that will be written. */
  restart(room: number): void {
    if (room > this.#view.byteLength) this.#view = new DataView(new ArrayBuffer(room));
    this.#at = 0;
  }

  written(): Uint8Array {
    return new Uint8Array(this.#view.buffer, 0, this.#at);
  }

  label({ words, length }: Label): void {
    for (let index = 0; index < words.length; index++) this.#view.setInt32(this.#at + 4 * index, words[index], true);
    this.#at += length;
  }

  spaces(count: number): void {
    for (let left = count; left > 0; left--) this.#byte(0x20);
  }

  /** A whole number below 2^53. */
  number(value: number): void {
    if (value < 10_000) {
      this.#digits(value, digitsOf(value));
      return;
    }
    const upper = Math.floor(value / 10_000);
    this.number(upper);
    this.#digits(value - upper * 10_000, 4);
  }

  /** An ID in decimal. It gives the number of digits. */
  id(high: number, low: number): number {
    const start = this.#at;
    // The high word is split, so that no product passes 2^53.
    const top = high >>> 16;
    const middle = high & 0xffff;
    const rest = top * (2 ** 48 % group) + middle * (2 ** 32 % group) + low;
    const carry = Math.floor(rest / group);
    const upper = top * Math.floor(2 ** 48 / group) + middle * Math.floor(2 ** 32 / group) + carry;
    const lower = (rest - carry * group) | 0;
    if (upper === 0) {
      this.number(lower);
    } else {
      this.number(upper);
      this.#digits((lower / 10_000) | 0, 4);
      this.#digits(lower % 10_000, 4);
    }
    return this.#at - start;
  }

  /** As `toISOString` writes it. */
  time(ms: number): void {
    const day = Math.floor(ms / dayMs);
    const inDay = (ms - day * dayMs) | 0;
    this.label(this.#dates.get(day) ?? this.#dateOf(day));
    this.#digits((inDay / 3_600_000) | 0, 2);
    this.#byte(0x3a);
    this.#digits(((inDay / 60_000) | 0) % 60, 2);
    this.#byte(0x3a);
    this.#digits(((inDay / 1000) | 0) % 60, 2);
    this.#byte(0x2e);
    this.#digits(inDay % 1000, 3);
    this.#byte(0x5a);
  }

  #dateOf(day: number): Label {
    const date = labelOf(isoOf(day * dayMs).slice(0, -'00:00:00.000Z'.length));
    if (this.#dates.size < keptDays) this.#dates.set(day, date);
    return date;
  }

  /** The last `count` of a value's four digits. */
  #digits(value: number, count: number): void {
    this.#view.setInt32(this.#at, quads[value | 0] >>> (32 - 8 * count), true);
    this.#at += count;
  }

  #byte(code: number): void {
    this.#view.setUint8(this.#at++, code);
  }
}

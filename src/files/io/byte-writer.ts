// Writes numbers and times straight into bytes. Joining strings and encoding them costs several times as much.
import { writeDecimalId, writeDigits, writeNumber } from '../../layout/decimal-bytes.js';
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

/** Gives the offset after the label. */
export function writeLabel(view: DataView, at: number, { words, length }: Label): number {
  for (let index = 0; 4 * index < length; index++) view.setInt32(at + 4 * index, words[index], true);
  return at + length;
}

const dayMs = 86_400_000;
const keptDays = 65_536;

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

  label(label: Label): void {
    this.#at = writeLabel(this.#view, this.#at, label);
  }

  spaces(count: number): void {
    for (let left = count; left > 0; left--) this.#byte(0x20);
  }

  /** A whole number below 2^53. */
  number(value: number): void {
    this.#at = writeNumber(this.#view, this.#at, value);
  }

  /** An ID in decimal. It gives the number of digits. */
  id(high: number, low: number): number {
    const start = this.#at;
    this.#at = writeDecimalId(this.#view, start, high, low);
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
    this.#at = writeDigits(this.#view, this.#at, value, count);
  }

  #byte(code: number): void {
    this.#view.setUint8(this.#at++, code);
  }
}

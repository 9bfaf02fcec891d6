// Collects the IDs of a stretch of input, without making a `bigint` for each.
import { show } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { widthOf } from '../../layout/geometry.js';
import { type IdFormat, type Layout, parseId } from '../../layout/index.js';
import { alphabets, idFormats } from '../../layout/text.js';
import { highWord, lowWord } from '../../layout/words.js';

export interface Problem {
  /** 0 for an argument. */
  line: number;
  message: string;
}

// An ID is read as three groups of digits, each within 31 bits. Only a decimal group has eight.
const groupDigits: Record<IdFormat, number> = { decimal: 8, hex: 7, base32: 6, base62: 5 };
const wordRange = 2 ** 32;

export class IdBatch {
  count = 0;
  ids = new BigUint64Array(4096);
  words = new Uint32Array(this.ids.buffer);
  /** Each ID's line, or its position among packed IDs. */
  lines = new Float64Array(this.ids.length);
  problems: Problem[] = [];
  readonly #layout: Layout;
  readonly #format: IdFormat;
  readonly #digitValues = new Int8Array(256).fill(-1);
  readonly #base: number;
  readonly #width: number;
  readonly #groupDigits: number;
  readonly #groupRange: number;
  /** An ID whose high word is below this is sure to decode. */
  readonly #highLimit: number;

  constructor(layout: Layout, format: IdFormat) {
    this.#layout = layout;
    this.#format = format;
    const { digits, width } = alphabets[format];
    for (let value = 0; value < digits.length; value++) this.#digitValues[digits.charCodeAt(value)] = value;
    this.#base = digits.length;
    this.#width = width;
    this.#groupDigits = groupDigits[format];
    this.#groupRange = digits.length ** groupDigits[format];
    const bits = widthOf(layout.bits);
    this.#highLimit = layout.isId((1n << BigInt(bits)) - 1n) ? Math.floor(2 ** (bits - 32)) : 0;
  }

  clear(): void {
    this.count = 0;
    this.problems = [];
  }

  /** Adds an ID if a stretch of bytes is nothing but its digits, as `generate` writes them. */
  addPlain(bytes: DataView, start: number, end: number, line: number): boolean {
    if (end === start || end - start > this.#width) return false;
    const tailStart = Math.max(start, end - this.#groupDigits);
    const middleStart = Math.max(start, tailStart - this.#groupDigits);
    const top = this.#group(bytes, start, middleStart);
    const middle = this.#group(bytes, middleStart, tailStart);
    const tail = this.#group(bytes, tailStart, end);
    if ((top | middle | tail) < 0) return false;
    const range = this.#groupRange;
    // The low word is exact. The double is off by a few thousand at most, which rounding to a high word removes.
    const low = (Math.imul(Math.imul(top, range) + middle, range) + tail) >>> 0;
    const high = Math.floor(((top * range + middle) * range + tail - low) / wordRange + 0.5);
    return this.addWords(high, low, line);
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

  /** Adds an ID if it is sure to fit the layout. */
  addWords(high: number, low: number, line: number): boolean {
    if (high >= this.#highLimit) return false;
    const index = this.#append(line);
    this.words[2 * index + highWord] = high;
    this.words[2 * index + lowWord] = low;
    return true;
  }

  /** Adds an ID, or the reason why the value is none. */
  add(value: string | bigint, line: number): void {
    try {
      const id = typeof value === 'string' ? parseId(value, this.#format) : value;
      this.#layout.decode(id);
      const index = this.#append(line);
      this.ids[index] = id;
    } catch (error) {
      this.refuse(line, (typeof value === 'string' && mistakeIn(value, this.#format)) || error);
    }
  }

  refuse(line: number, problem: unknown): void {
    this.problems.push({ line, message: `${messageOf(problem)} (ERR_INVALID_ID)` });
  }

  #append(line: number): number {
    if (this.count === this.lines.length) this.#grow();
    this.lines[this.count] = line;
    return this.count++;
  }

  #grow(): void {
    const { ids, lines } = this;
    this.ids = new BigUint64Array(2 * ids.length);
    this.ids.set(ids);
    this.words = new Uint32Array(this.ids.buffer);
    this.lines = new Float64Array(this.ids.length);
    this.lines.set(lines);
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

export function parses(cell: string, format: IdFormat): boolean {
  try {
    parseId(cell, format);
    return true;
  } catch {
    return false;
  }
}

export function hasSeveralColumns(cell: string): boolean {
  // Digits in groups of three, and a decimal comma, are one number.
  return /[,;\t|]/.test(cell) && !/^\d{1,3}(?:,\d{3})+$|^\d,\d+E/i.test(cell);
}

/** What a cell is in place of an ID, where that says more than the first wrong character does. */
function mistakeIn(cell: string, format: IdFormat): string | undefined {
  const shown = show(cell);
  if (/^(?:https?:\/\/|www\.)/i.test(cell)) {
    return `${shown} is a link. If it ends in an ID, pipe it through sed -E 's,/?([?#].*)?$,,; s,.*/,,' to keep only that.`;
  }
  // Packed IDs that start with a zero byte pass for UTF-16.
  if (/[\u0100-\uffff]{3}/.test(cell) && cell.length > 40) {
    return 'This is no text of an ID. IDs of 8 bytes each need --format uint64le or uint64be.';
  }
  if (/^[[{]/.test(cell)) return `${shown} is JSON. Give either JSON Lines throughout, or one plain ID a line.`;
  if (hasSeveralColumns(cell)) return `${shown} has several columns. Choose one with --column NAME or --column N.`;
  if (/^\d{1,3}(?:\D\d{3}){2,}$/.test(cell)) {
    return `${shown} has its digits in groups, as a spreadsheet shows a number, so its last ones may be lost. Go back to the source, and import the column as text.`;
  }
  const other = idFormats.find((other) => other !== format && cell.length === alphabets[other].width);
  if (other && other !== 'decimal' && /\d/.test(cell) && parses(cell, other) && !parses(cell, format)) {
    return `${shown} is not a ${format} ID. If it is ${other}, add --format ${other}.`;
  }
  if (format !== 'decimal') return undefined;
  const prefix = /^([\p{L}#]\D*)\d{6,20}$/u.exec(cell)?.[1];
  return (
    prefix && `${shown} has ${show(prefix)} before its digits. Pipe it through sed 's/^[^0-9]*//' to take that away.`
  );
}

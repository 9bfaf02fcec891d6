// Checks a JSON object over its bytes, and finds its members. It accepts what `JSON.parse` does within one line, and
// also Python's NaN and Infinity. The reader's line feed ends every scan, so no loop checks an offset.
import type { Reader } from './reader.js';

export const deepestNesting = 1000;
const invalid = -1;
// Literals, since the optimizer does not fold constants that are destructured.
const quote = 0x22;
const backslash = 0x5c;
const words = ['null', 'true', 'false', 'NaN', 'Infinity', '-Infinity'];

export class JsonObject {
  /** The offset of the opening brace. */
  start = 0;
  count = 0;
  readonly reader: Reader;
  /** For each member, where its key starts and ends, and then its value. Strings include their quotes. */
  readonly #spans: number[] = [];
  #inner: JsonObject | undefined;

  constructor(reader: Reader) {
    this.reader = reader;
  }

  /** Gives the offset after the object whose brace is at `start`, or -1. Each scan overwrites the last. */
  scan(start: number, depth = 1): number {
    const { bytes, view } = this.reader;
    const spans = this.#spans;
    this.start = start;
    this.count = 0;
    let at = afterSpace(bytes, start + 1);
    if (bytes[at] === 0x7d) return at + 1;
    for (let used = 0; bytes[at] === quote; used += 4) {
      spans[used] = at;
      spans[used + 1] = at = afterString(bytes, view, at);
      if (at === invalid) break;
      at = afterSpace(bytes, at);
      if (bytes[at] !== 0x3a) break;
      spans[used + 2] = at = afterSpace(bytes, at + 1);
      spans[used + 3] = at = bytes[at] === quote ? afterString(bytes, view, at) : this.#afterValue(at, depth);
      if (at === invalid) break;
      this.count++;
      at = afterSpace(bytes, at);
      if (bytes[at] !== 0x2c) return bytes[at] === 0x7d ? at + 1 : invalid;
      at = afterSpace(bytes, at + 1);
    }
    return invalid;
  }

  valueStart(member: number): number {
    return this.#spans[4 * member + 2];
  }

  valueEnd(member: number): number {
    return this.#spans[4 * member + 3];
  }

  key(member: number): string {
    return stringOf(this.reader.textOf(this.#spans[4 * member], this.#spans[4 * member + 1]));
  }

  /** The last member with this key, as in parsing, or else the first with it in another letter case, or -1. */
  memberNamed(name: string): number {
    const { bytes } = this.reader;
    const first = name === '' ? quote : name.charCodeAt(0);
    let similar = -1;
    for (let member = this.count - 1; member >= 0; member--) {
      // Nearly every key is told by its bytes, without making a string.
      let at = this.#spans[4 * member] + 1;
      if (first < 0x80 && (bytes[at] | 0x20) !== (first | 0x20) && bytes[at] !== backslash) continue;
      let same = 0;
      for (; same < name.length && bytes[at] === name.charCodeAt(same) && isPlain(bytes[at]); at++) same++;
      const wanted = same < name.length ? name.charCodeAt(same) : quote;
      if (same === name.length && bytes[at] === quote) return member;
      if (bytes[at] !== backslash && wanted < 0x80 && (bytes[at] | 0x20) !== (wanted | 0x20)) continue;
      const key = this.key(member);
      if (key === name) return member;
      if (key.toLowerCase() === name.toLowerCase()) similar = member;
    }
    return similar;
  }

  /** A member's value, if that is an object. The next call overwrites it. */
  objectAt(member: number): JsonObject | undefined {
    if (member < 0 || this.reader.bytes[this.valueStart(member)] !== 0x7b) return undefined;
    this.#afterValue(this.valueStart(member), 0);
    return this.#inner;
  }

  #afterValue(start: number, depth: number): number {
    const { bytes, view } = this.reader;
    const first = bytes[start];
    if (first === quote) return afterString(bytes, view, start);
    if (first !== 0x7b && first !== 0x5b) return afterScalar(bytes, start);
    if (depth === deepestNesting) return invalid;
    this.#inner ??= new JsonObject(this.reader);
    if (first === 0x7b) return this.#inner.scan(start, depth + 1);
    let at = afterSpace(bytes, start + 1);
    if (bytes[at] === 0x5d) return at + 1;
    for (; ; at = afterSpace(bytes, at + 1)) {
      at = this.#afterValue(at, depth + 1);
      if (at === invalid) return invalid;
      at = afterSpace(bytes, at);
      if (bytes[at] !== 0x2c) return bytes[at] === 0x5d ? at + 1 : invalid;
    }
  }
}

/** The value of a string that has been scanned. */
export const stringOf = (written: string): string =>
  written.includes('\\') ? JSON.parse(written) : written.slice(1, -1);

const isPlain = (byte: number) => byte < 0x80 && byte !== quote && byte !== backslash;
const isDigit = (byte: number) => byte >= 0x30 && byte <= 0x39;
const isHex = (byte: number) => isDigit(byte) || ((byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x66);

function afterSpace(bytes: Buffer, from: number): number {
  let at = from;
  while (bytes[at] === 0x20 || bytes[at] === 0x09) at++;
  return at;
}

/** Looks for a quote, a backslash or a control character in four bytes at once. */
function afterString(bytes: Buffer, view: DataView, start: number): number {
  for (let at = start + 1; ; ) {
    const word = view.getInt32(at, true);
    // The first turns a quote into the neighbour of the control characters, and the second a backslash into zero.
    const low = word ^ 0x02020202;
    const other = word ^ 0x5c5c5c5c;
    // A subtraction sets the top bit of the first byte that is too small for it.
    const stops = ((low - 0x21212121) | 0 | ((other - 0x01010101) | 0)) & ~word & 0x80808080;
    if (stops === 0) {
      at = (at + 4) | 0;
      continue;
    }
    at = (at + ((31 - Math.clz32(stops & (-stops | 0))) >> 3)) | 0;
    if (bytes[at] === quote) return at + 1;
    at = bytes[at] === backslash ? afterEscape(bytes, at + 1) : invalid;
    if (at === invalid) return invalid;
  }
}

const isEscaped = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number('"\\/bfnrt'.includes(String.fromCharCode(byte))),
);

function afterEscape(bytes: Buffer, at: number): number {
  if (isEscaped[bytes[at]]) return at + 1;
  const isCode = bytes[at] === 0x75 && isHex(bytes[at + 1]) && isHex(bytes[at + 2]) && isHex(bytes[at + 3]);
  return isCode && isHex(bytes[at + 4]) ? at + 5 : invalid;
}

/** A number or a word. */
function afterScalar(bytes: Buffer, start: number): number {
  let at = bytes[start] === 0x2d ? start + 1 : start;
  if (!isDigit(bytes[at])) return afterWord(bytes, start);
  at = bytes[at] === 0x30 ? at + 1 : afterDigits(bytes, at);
  if (bytes[at] === 0x2e) at = afterDigits(bytes, at + 1);
  if (at === invalid || (bytes[at] | 0x20) !== 0x65) return at;
  return afterDigits(bytes, bytes[at + 1] === 0x2b || bytes[at + 1] === 0x2d ? at + 2 : at + 1);
}

function afterDigits(bytes: Buffer, start: number): number {
  let at = start;
  while (isDigit(bytes[at])) at++;
  return at > start ? at : invalid;
}

function afterWord(bytes: Buffer, start: number): number {
  for (const word of words) {
    let same = 0;
    while (same < word.length && bytes[start + same] === word.charCodeAt(same)) same++;
    if (same === word.length) return start + same;
  }
  return invalid;
}

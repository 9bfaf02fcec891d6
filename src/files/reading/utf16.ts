// UTF-16 is read as UTF-8, so that one scanner serves every file, and is turned back when it is written.
import { StringDecoder } from 'node:string_decoder';
import { InputError } from '../io/input.js';

// A database that cuts text to length may leave half a surrogate pair, for which UTF-8 has no bytes. Its stand-in is
// 0xff, which UTF-8 never holds, and four hex digits.
const halfPair = /(\p{Cs})/u;
const standIn = 0xff;

export class Utf16 {
  readonly #bigEndian: boolean;
  readonly #decoder = new StringDecoder('utf16le');
  #oddByte: Buffer = Buffer.alloc(0);

  /** Without a byte-order mark, UTF-16 shows by the zero byte in its first character. */
  static of([first, second]: Buffer): Utf16 | undefined {
    if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return new Utf16(false);
    if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return new Utf16(true);
    return undefined;
  }

  private constructor(bigEndian: boolean) {
    this.#bigEndian = bigEndian;
  }

  toUtf8(chunk: Buffer, isLast: boolean): Buffer {
    const bytes = Buffer.concat([this.#oddByte, chunk]);
    const units = bytes.subarray(0, bytes.length & ~1);
    this.#oddByte = bytes.subarray(units.length);
    if (isLast && this.#oddByte.length > 0) {
      throw new InputError(`The input starts as UTF-16 and ends in half a character. ${textAdvice}`);
    }
    const text = this.#decoder[isLast ? 'end' : 'write'](this.#bigEndian ? units.swap16() : units);
    const standInFor = (half: string) => Buffer.of(standIn, ...Buffer.from(half.charCodeAt(0).toString(16)));
    return Buffer.concat(text.split(halfPair).map((part, index) => (index % 2 ? standInFor(part) : Buffer.from(part))));
  }

  fromUtf8(bytes: Buffer): Buffer {
    let text = '';
    let from = 0;
    for (let at = bytes.indexOf(standIn); at >= 0; from = at + 5, at = bytes.indexOf(standIn, from)) {
      const half = Number.parseInt(bytes.toString('latin1', at + 1, at + 5), 16);
      text += bytes.toString('utf8', from, at) + String.fromCharCode(half);
    }
    const units = Buffer.from(text + bytes.toString('utf8', from), 'utf16le');
    return this.#bigEndian ? units.swap16() : units;
  }
}

export const textAdvice = 'Give whole text in UTF-8 or UTF-16. IDs of 8 bytes each need --format uint64le or uint64be.';

// Decimal strings for IDs that mostly follow one another. `bigint.toString()` divides its way through every digit;
// this keeps the first fifteen from the last ID that it did that for, and works out only the last four.
import { highWord, lowWord } from './words.js';

// Shorter IDs take the slow way: the call below has one argument for each digit.
const width = 19;
const zero = 0x30;

export class DecimalReader {
  readonly #ids: BigUint64Array;
  readonly #words: Uint32Array;
  readonly #head = new Uint8Array(width - 4);
  /** The words of the ID that is the head followed by 0000. The low one may be negative. */
  #high = Number.NaN;
  #low = Number.NaN;

  constructor(ids: BigUint64Array) {
    this.#ids = ids;
    this.#words = new Uint32Array(ids.buffer, ids.byteOffset, 2 * ids.length);
  }

  textAt(index: number): string {
    const offset = this.#words[2 * index + lowWord] - this.#low;
    if (!(offset >= 0 && offset < 10_000 && this.#words[2 * index + highWord] === this.#high)) {
      return this.#restartAt(index);
    }
    const tail = offset | 0;
    const head = this.#head;
    // One call makes a flat string. Joining two parts is quicker here, but costs more when the string is first read.
    // biome-ignore format: digits in rows
    return String.fromCharCode(
      head[0], head[1], head[2], head[3], head[4], head[5], head[6], head[7],
      head[8], head[9], head[10], head[11], head[12], head[13], head[14],
      zero + ((tail / 1000) | 0), zero + (((tail / 100) | 0) % 10), zero + (((tail / 10) | 0) % 10), zero + (tail % 10),
    );
  }

  #restartAt(index: number): string {
    const text = this.#ids[index].toString();
    if (text.length !== width) return text;
    for (let at = 0; at < this.#head.length; at++) this.#head[at] = text.charCodeAt(at);
    this.#high = this.#words[2 * index + highWord];
    this.#low = this.#words[2 * index + lowWord] - Number(text.slice(-4));
    return text;
  }
}

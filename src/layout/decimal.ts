// Decimal strings for IDs that mostly follow one another. `bigint.toString()` divides its way through every digit;
// this keeps the first fifteen from the last ID that it did that for, and works out only the last four.
import { highWord, lowWord } from './words.js';

// Shorter IDs take the slow way: the call below has one argument for each digit.
const width = 19;
const zero = 0x30;
/** The two character codes of each number below 100. */
const pairs = Uint8Array.from({ length: 200 }, (_, at) => zero + (at % 2 ? (at >> 1) % 10 : Math.floor(at / 20)));

export class DecimalReader {
  readonly #ids: BigUint64Array;
  readonly #words: Int32Array;
  readonly #head = new Uint8Array(width - 4);
  /** The words of the ID that is the head followed by 0000. No minted ID has this high word. */
  #high = -1;
  #low = 0;

  constructor(ids: BigUint64Array) {
    this.#ids = ids;
    this.#words = new Int32Array(ids.buffer, ids.byteOffset, 2 * ids.length);
  }

  textAt(index: number): string {
    const tail = (this.#words[2 * index + lowWord] - this.#low) | 0;
    if (tail >>> 0 >= 10_000 || this.#words[2 * index + highWord] !== this.#high) return this.#restartAt(index);
    const hundreds = ((tail / 100) | 0) << 1;
    const units = (tail << 1) - 100 * hundreds;
    const head = this.#head;
    // One call makes a flat string. Joining two parts is quicker here, but costs more when the string is first read.
    // biome-ignore format: digits in rows
    return String.fromCharCode(
      head[0], head[1], head[2], head[3], head[4], head[5], head[6], head[7],
      head[8], head[9], head[10], head[11], head[12], head[13], head[14],
      pairs[hundreds], pairs[hundreds + 1], pairs[units], pairs[units + 1],
    );
  }

  #restartAt(index: number): string {
    const text = this.#ids[index].toString();
    const low = (this.#words[2 * index + lowWord] >>> 0) - Number(text.slice(-4));
    // Near a carry between the words, one low word would not tell the tail.
    if (text.length !== width || low < 0 || low + 10_000 > 2 ** 32) return text;
    for (let at = 0; at < this.#head.length; at++) this.#head[at] = text.charCodeAt(at);
    this.#high = this.#words[2 * index + highWord];
    this.#low = low | 0;
    return text;
  }
}

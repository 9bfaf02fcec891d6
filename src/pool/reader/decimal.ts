// Decimal strings for IDs that mostly follow one another. `bigint.toString()` divides its way through every digit, and
// most of what is left is the making of a string. So this writes the next 32 IDs as one string, changing only
// their last four digits, and hands out slices of it. A slice that is kept keeps those 608 bytes alive.
import { highWord, lowWord } from '../../layout/words.js';

/** Shorter and longer IDs take the slow way. */
const width = 19;
const idsPerBlock = 32;
const tailValues = 10_000;

/** The two characters of each number below 100, as a little-endian word. */
const pairs = Uint16Array.from({ length: 100 }, (_, value) => 0x3030 + Math.floor(value / 10) + ((value % 10) << 8));

export class DecimalWriter {
  readonly #bytes = Buffer.alloc(width * idsPerBlock);
  readonly #view = new DataView(this.#bytes.buffer, this.#bytes.byteOffset);
  /** The words of the ID that `#bytes` would hold with a tail of 0000. No minted ID has this high word. */
  #high = -1;
  #low = 0;
  #block = '';
  /** The tail of the first ID in `#block`. */
  #blockTail = -idsPerBlock;

  /** `words` views the same memory as `ids`, which are about to be asked for in order up to `end`. */
  textAt(ids: BigUint64Array, words: Int32Array, index: number, end: number): string {
    const tail = (words[2 * index + lowWord] - this.#low) | 0;
    const place = (tail - this.#blockTail) | 0;
    const sameHead = words[2 * index + highWord] === this.#high && tail >>> 0 < tailValues;
    if (sameHead && place >>> 0 < idsPerBlock) return this.#block.slice(place * width, (place + 1) * width);
    if (end - index < idsPerBlock) return ids[index].toString();
    return sameHead ? this.#startBlock(tail) : this.#startHead(ids[index], words, index);
  }

  #startBlock(firstTail: number): string {
    // Tails past 9999 come out wrong, and are never sliced.
    for (let place = 0; place < idsPerBlock; place++) {
      const tail = firstTail + place;
      const hundreds = (tail / 100) | 0;
      this.#view.setInt32((place + 1) * width - 4, pairs[hundreds % 100] | (pairs[tail - 100 * hundreds] << 16), true);
    }
    this.#blockTail = firstTail;
    this.#block = this.#bytes.toString('latin1');
    return this.#block.slice(0, width);
  }

  #startHead(id: bigint, words: Int32Array, index: number): string {
    const text = id.toString();
    const low = (words[2 * index + lowWord] >>> 0) - Number(text.slice(-4));
    // Near a carry between the words, the low one would not tell the tail.
    if (text.length !== width || low < 0 || low + tailValues > 2 ** 32) return text;
    this.#bytes.fill(text, 'latin1');
    this.#high = words[2 * index + highWord];
    this.#low = low | 0;
    this.#blockTail = -idsPerBlock;
    return text;
  }
}

export const wordsOf = (ids: BigUint64Array) => new Int32Array(ids.buffer, ids.byteOffset, 2 * ids.length);

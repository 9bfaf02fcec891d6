// Decimal strings for IDs that mostly follow one another. `bigint.toString()` divides its way through every digit, and
// most of what is left is the making of a string. So this writes the next 32 IDs as one string, changing only
// their last four digits, and hands out slices of it. A slice that is kept keeps those 640 bytes alive.
//
// Only `Buffer` makes that string quickly enough, so this file is for pools, and no entry for browsers may import it.
import { highWord, lowWord, wordViewOf } from './words.js';

/** Shorter and longer IDs take the slow way. */
const width = 19;
/** A spare byte before each ID puts its last four digits on a word of their own. */
const stride = width + 1;
const idsPerBlock = 32;
const tailValues = 10_000;

/** The two characters of each number below 100. */
const pairs = new Uint16Array(100);
Buffer.from(pairs.buffer).write(Array.from(pairs, (_, value) => `${value}`.padStart(2, '0')).join(''), 'latin1');

export class DecimalWriter {
  /** Not a `DataView`, whose stores Node 24 does not inline here. */
  readonly #pairs = new Uint16Array((stride * idsPerBlock) / 2);
  readonly #bytes = Buffer.from(this.#pairs.buffer);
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
    if (sameHead && place >>> 0 < idsPerBlock) return this.#block.slice(place * stride + 1, (place + 1) * stride);
    if (end - index < idsPerBlock) return ids[index].toString();
    return sameHead ? this.#startBlock(tail) : this.#startHead(ids[index], words, index);
  }

  /** Writes the text of each of `ids`, which increase, into `texts` from `offset` on. */
  writeAll(ids: BigUint64Array, texts: string[], offset: number): void {
    const words = wordViewOf(ids);
    for (let index = 0; index < ids.length; index++) {
      texts[offset + index] = this.textAt(ids, words, index, ids.length);
      const last = index + idsPerBlock - 1;
      if (last >= ids.length || !this.#isBlockAt(words, index, last)) continue;
      const block = this.#block;
      for (let end = 2 * stride; index < last; end += stride) texts[offset + ++index] = block.slice(end - width, end);
    }
  }

  /** Whether these are the first and last ID of `#block`. */
  #isBlockAt(words: Int32Array, first: number, last: number): boolean {
    const low = (this.#low + this.#blockTail) | 0;
    return (
      this.#blockTail >= 0 &&
      this.#blockTail + idsPerBlock <= tailValues &&
      words[2 * first + lowWord] === low &&
      words[2 * first + highWord] === this.#high &&
      words[2 * last + lowWord] === ((low + idsPerBlock - 1) | 0) &&
      words[2 * last + highWord] === this.#high
    );
  }

  #startBlock(firstTail: number): string {
    const written = this.#pairs;
    // Tails past 9999 come out wrong, and are never sliced.
    for (let place = 0; place < idsPerBlock; place++) {
      const tail = firstTail + place;
      const hundreds = (tail / 100) | 0;
      const end = (place + 1) * (stride >> 1);
      written[end - 2] = pairs[hundreds % 100];
      written[end - 1] = pairs[tail - 100 * hundreds];
    }
    this.#blockTail = firstTail;
    this.#block = this.#bytes.toString('latin1');
    return this.#block.slice(1, stride);
  }

  #startHead(id: bigint, words: Int32Array, index: number): string {
    const text = id.toString();
    const low = (words[2 * index + lowWord] >>> 0) - Number(text.slice(-4));
    // Near a carry between the words, the low one would not tell the tail.
    if (text.length !== width || low < 0 || low + tailValues > 2 ** 32) return text;
    this.#bytes.fill(` ${text}`, 'latin1');
    this.#high = words[2 * index + highWord];
    this.#low = low | 0;
    this.#blockTail = -idsPerBlock;
    return text;
  }
}

// Where the two 32-bit words of an ID lie in a typed array over its bytes.
export const littleEndian = new Uint8Array(Uint16Array.of(1).buffer)[0] === 1;
export const lowWord = littleEndian ? 0 : 1;
export const highWord = 1 - lowWord;

const scratch = new BigUint64Array(1);
const scratchWords = new Uint32Array(scratch.buffer);

/** An ID's two words, until the next call. Arithmetic on them allocates nothing, where that on a `bigint` does. */
export function splitId(id: bigint): Uint32Array {
  scratch[0] = id;
  return scratchWords;
}

/** The words of many IDs, in the same memory. */
export function wordViewOf(ids: BigUint64Array): Int32Array {
  return new Int32Array(ids.buffer, ids.byteOffset, 2 * ids.length);
}

/** Where a field lies in the two words. */
export class WordField {
  readonly #lowShift: number;
  readonly #lowMask: number;
  readonly #highShift: number;
  readonly #highMask: number;
  readonly #highScale: number;

  constructor(shift: number, width: number) {
    const inLow = Math.max(0, Math.min(width, 32 - shift));
    this.#lowShift = shift & 31;
    this.#lowMask = (2 ** inLow - 1) | 0;
    this.#highShift = Math.max(0, shift - 32);
    this.#highMask = (2 ** (width - inLow) - 1) | 0;
    this.#highScale = 2 ** inLow;
  }

  read(high: number, low: number): number {
    const upper = ((high >>> this.#highShift) & this.#highMask) >>> 0;
    return upper * this.#highScale + (((low >>> this.#lowShift) & this.#lowMask) >>> 0);
  }
}

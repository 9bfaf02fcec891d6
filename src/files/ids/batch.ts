// Collects the IDs of a stretch of input, without making a `bigint` for each.
import { messageOf } from '../../errors.js';
import { DigitReader } from '../../layout/digit-reader.js';
import { widthOf } from '../../layout/geometry.js';
import type { Layout } from '../../layout/index.js';
import { highWord, lowWord } from '../../layout/words.js';
import type { IdSpelling } from './spelling.js';

export interface Problem {
  /** 0 for an argument. */
  line: number;
  message: string;
}

export class IdBatch {
  count = 0;
  readonly ids: BigUint64Array;
  readonly words: Uint32Array;
  /** Each ID's line, or its position among packed IDs. */
  readonly lines: Float64Array;
  problems: Problem[] = [];
  readonly #layout: Layout;
  readonly spelling: IdSpelling;
  /** Missing where IDs have a prefix. */
  readonly #digits: DigitReader | undefined;
  /** An ID whose high word is below this is sure to decode. */
  readonly #highLimit: number;

  constructor(layout: Layout, spelling: IdSpelling, capacity: number) {
    this.ids = new BigUint64Array(capacity);
    this.words = new Uint32Array(this.ids.buffer);
    this.lines = new Float64Array(capacity);
    this.#layout = layout;
    this.spelling = spelling;
    this.#digits = spelling.format && new DigitReader(spelling.format);
    const bits = widthOf(layout.bits);
    this.#highLimit = layout.isId((1n << BigInt(bits)) - 1n) ? Math.floor(2 ** (bits - 32)) : 0;
  }

  clear(): void {
    this.count = 0;
    this.problems = [];
  }

  /** Adds an ID if a stretch of bytes is nothing but its digits, as `generate` writes them. */
  addPlain(bytes: DataView, start: number, end: number, line: number): boolean {
    const digits = this.#digits;
    return digits?.read(bytes, start, end) === true && this.addWords(digits.high, digits.low, line);
  }

  /** Adds an ID if it is sure to fit the layout. */
  addWords(high: number, low: number, line: number): boolean {
    if (high >= this.#highLimit) return false;
    this.words[2 * this.count + highWord] = high;
    this.words[2 * this.count + lowWord] = low;
    this.lines[this.count++] = line;
    return true;
  }

  /** Adds an ID, or the reason why the value is none. */
  add(value: string | bigint, line: number): void {
    try {
      const id = typeof value === 'string' ? this.spelling.parse(value) : value;
      this.#layout.decode(id);
      this.ids[this.count] = id;
      this.lines[this.count++] = line;
    } catch (error) {
      this.refuse(line, (typeof value === 'string' && this.spelling.mistakeIn(value)) || error);
    }
  }

  refuse(line: number, problem: unknown): void {
    this.problems.push({ line, message: `${messageOf(problem)} (ERR_INVALID_ID)` });
  }
}

// Collects the IDs of a stretch of input, without making a `bigint` for each.
import { messageOf } from '../../errors.js';
import { DigitReader } from '../../layout/digit-reader.js';
import { widthOf } from '../../layout/geometry.js';
import type { Layout } from '../../layout/index.js';
import { highWord, lowWord } from '../../layout/words.js';
import type { ShapeOptions } from '../reading/shape.js';
import type { IdSpelling } from './spelling.js';

/** What the IDs of the inputs are, and where in them. */
export interface IdSource extends ShapeOptions {
  layout: Layout;
  spelling: IdSpelling;
  /** For IDs of 8 bytes each, which have a position in place of a line. */
  packed?: 'uint64le' | 'uint64be';
  /** A name, a number from 1, or a key's path. */
  column?: string;
}

export class IdBatch {
  count = 0;
  readonly ids: BigUint64Array;
  readonly words: Uint32Array;
  /** Each ID's line, or its position among packed IDs. */
  readonly lines: Float64Array;
  /** An argument has the line 0. */
  problems: { line: number; message: string }[] = [];
  readonly #source: IdSource;
  /** Missing where IDs have a prefix. */
  readonly #digits: DigitReader | undefined;
  /** An ID whose high word is below this is sure to decode. */
  readonly #highLimit: number;

  constructor(source: IdSource, capacity: number) {
    const { layout, spelling } = source;
    this.ids = new BigUint64Array(capacity);
    this.words = new Uint32Array(this.ids.buffer);
    this.lines = new Float64Array(capacity);
    this.#source = source;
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
    const { layout, spelling } = this.#source;
    try {
      const id = typeof value === 'string' ? spelling.parse(value) : value;
      layout.decode(id);
      this.ids[this.count] = id;
      this.lines[this.count++] = line;
    } catch (error) {
      this.refuse(line, (typeof value === 'string' && spelling.mistakeIn(value)) || error);
    }
  }

  refuse(line: number, problem: unknown): void {
    this.problems.push({ line, message: `${messageOf(problem)} (ERR_INVALID_ID)` });
  }
}

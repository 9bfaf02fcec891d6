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
  ids = new BigUint64Array(4096);
  words = new Uint32Array(this.ids.buffer);
  /** Each ID's line, or its position among packed IDs. */
  lines = new Float64Array(this.ids.length);
  problems: Problem[] = [];
  readonly #layout: Layout;
  readonly spelling: IdSpelling;
  /** Missing where IDs have a prefix. */
  readonly #digits: DigitReader | undefined;
  /** An ID whose high word is below this is sure to decode. */
  readonly #highLimit: number;

  constructor(layout: Layout, spelling: IdSpelling) {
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
    const index = this.#append(line);
    this.words[2 * index + highWord] = high;
    this.words[2 * index + lowWord] = low;
    return true;
  }

  /** Adds an ID, or the reason why the value is none. */
  add(value: string | bigint, line: number): void {
    try {
      const id = typeof value === 'string' ? this.spelling.parse(value) : value;
      this.#layout.decode(id);
      const index = this.#append(line);
      this.ids[index] = id;
    } catch (error) {
      this.refuse(line, (typeof value === 'string' && this.spelling.mistakeIn(value)) || error);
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

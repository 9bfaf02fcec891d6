// The places in a file where IDs go, and the writing of the file with IDs in them.
import { show } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { parseId } from '../../layout/index.js';
import { highWord, lowWord } from '../../layout/words.js';
import { type ByteWriter, type Label, labelOf } from '../io/byte-writer.js';
import { InputError } from '../io/input.js';
import type { Reader } from '../reading/reader.js';
import { mostRows, type Rows } from '../reading/scanner.js';

export interface SlotOptions {
  column: string;
  fill: boolean;
  timeColumn: string | undefined;
}

/** What is written in a slot: an ID between two texts, or else only the first text. */
export interface Form {
  before: Label;
  after?: Label;
}

export const aroundId = (before: string, after: string): Form => ({ before: labelOf(before), after: labelOf(after) });

/** A file whose header has been read. */
export interface Stampable {
  /** The table's, or undefined for JSON Lines. One column has ''. */
  separator: string | undefined;
  /** The output before the first batch. */
  opening: Buffer;
  /** Each is overwritten by the next. */
  batches: AsyncIterable<Slots>;
}

const idDigits = 20;

/** The slots of one batch of rows. */
export class Slots {
  idCount = 0;
  /** For each ID, with a time column: its row's line and time. */
  lines: number[] = [];
  times: string[] = [];
  readonly #reader: Reader;
  readonly #starts = new Int32Array(mostRows);
  readonly #ends = new Int32Array(mostRows);
  readonly #forms: Form[] = [];
  #count = 0;
  #start = 0;
  #end = 0;
  #addedBytes = 0;

  constructor(reader: Reader) {
    this.#reader = reader;
  }

  restart(rows: Rows): void {
    this.#start = rows.start(0);
    this.#end = rows.start(rows.count);
    this.#count = this.idCount = this.#addedBytes = 0;
    this.lines = [];
    this.times = [];
  }

  /** The form replaces the bytes from `start` to `end`. */
  add(start: number, end: number, form: Form): void {
    this.#starts[this.#count] = start;
    this.#ends[this.#count] = end;
    this.#forms[this.#count++] = form;
    this.#addedBytes += form.before.length;
    if (!form.after) return;
    this.#addedBytes += idDigits + form.after.length;
    this.idCount++;
  }

  addTime(time: string, line: number): void {
    this.times.push(time);
    this.lines.push(line);
  }

  /** The batch's bytes with the IDs in them, in the input's encoding. */
  write(ids: BigUint64Array, out: ByteWriter): Buffer {
    if (ids.length !== this.idCount)
      throw new InputError('The input changed while it was read. Run the command again.');
    const words = new Uint32Array(ids.buffer, ids.byteOffset, 2 * ids.length);
    const { view } = this.#reader;
    out.restart(this.#end - this.#start + this.#addedBytes + 4);
    let from = this.#start;
    for (let slot = 0, word = 0; slot < this.#count; slot++) {
      const { before, after } = this.#forms[slot];
      out.copy(view, from, this.#starts[slot]);
      from = this.#ends[slot];
      out.label(before);
      if (!after) continue;
      out.id(words[word + highWord], words[word + lowWord]);
      out.label(after);
      word += 2;
    }
    out.copy(view, from, this.#end);
    return this.#reader.encoded(out.written());
  }
}

export const otherName =
  'Give the new one another name with --column, or add --fill to keep its IDs and fill its blanks.';

/** With --fill, what a row has in the column must be an ID: a rounded one, or other data, must not pass for a key. */
export function checkKept(cell: string, column: string): void {
  try {
    parseId(cell);
  } catch (error) {
    throw new InputError(`--fill keeps the IDs in ${show(column)}, and this is none. ${messageOf(error)}`);
  }
}

// The places in a file where IDs go, and the writing of the file with IDs in them.
import { writeDecimalId, writeDigits } from '../../layout/decimal-bytes.js';
import { highWord, lowWord } from '../../layout/words.js';
import { type Label, labelOf, writeLabel } from '../io/label.js';
import { mostRows, type Reader } from '../reading/reader.js';
import type { ShapeOptions } from '../reading/shape.js';
import type { WorkerUse } from './kept-ids.js';

export interface SlotOptions extends ShapeOptions {
  column: string;
  timeColumn: string | undefined;
  /** Whether the column's IDs are kept, and only its blanks are filled. */
  fill?: boolean;
  /** Whether a row that looks like units or a total gets an ID. */
  allRows?: boolean;
  /** For a backfill. It is told of the IDs that are kept. */
  use?: WorkerUse;
}

/** What is written in a slot: an ID between two texts, or else only the first text. */
export interface Form {
  before: Label;
  after?: Label;
}

export const aroundId = (before: string, after: string): Form => ({ before: labelOf(before), after: labelOf(after) });

const idDigits = 20;
const spill = 8;

/** The slots of one reading of a file, a batch of rows at a time. */
export class Slots {
  /** The output before the first batch: the lines down to the header. */
  opening: Buffer[] = [];
  /** The table's, or undefined for JSON Lines. One column has ''. */
  separator: string | undefined;
  /** For the user. They are complete once all batches have been read. */
  readonly messages: string[] = [];
  /** Which bytes of the reader's window the batch covers. */
  start = 0;
  end = 0;
  idCount = 0;
  /** For each ID, with a time column: its row's line and time. */
  lines: number[] = [];
  times: string[] = [];
  readonly reader: Reader;
  readonly #starts = new Int32Array(mostRows);
  readonly #ends = new Int32Array(mostRows);
  readonly #forms: Form[] = [];
  #output = new DataView(new ArrayBuffer(0));
  #count = 0;
  #addedBytes = 0;

  constructor(reader: Reader) {
    this.reader = reader;
  }

  clear(): void {
    this.#count = this.idCount = this.#addedBytes = this.start = this.end = 0;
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

  /** The batch's bytes with the IDs in them, in the input's encoding. The next call overwrites them. */
  write(ids: BigUint64Array = new BigUint64Array()): Buffer {
    const room = this.end - this.start + this.#addedBytes + spill;
    if (room > this.#output.byteLength) this.#output = new DataView(new ArrayBuffer(Math.ceil(1.25 * room)));
    const length = this.#writeInto(this.#output, new Uint32Array(ids.buffer, ids.byteOffset, 2 * ids.length));
    const rows = Buffer.from(this.#output.buffer, 0, length);
    return this.reader.encoding.encode(
      this.opening.length > 0 ? Buffer.concat([...this.opening.splice(0), rows]) : rows,
    );
  }

  #writeInto(out: DataView, words: Uint32Array): number {
    const { view } = this.reader;
    const [starts, ends, forms, count] = [this.#starts, this.#ends, this.#forms, this.#count];
    let from = this.start;
    let at = 0;
    // Most IDs differ from the latest that was written in full only in their last four digits.
    let [modelHigh, modelLow, modelTail, modelStart, modelEnd] = [-1, 0, 0, 0, 0];
    for (let slot = 0, word = 0; slot < count; slot++) {
      const { before, after } = forms[slot];
      at = writeLabel(out, copy(out, at, view, from, starts[slot]), before);
      from = ends[slot];
      if (!after) continue;
      const high = words[word + highWord];
      const low = words[word + lowWord];
      const tail = modelTail + low - modelLow;
      if (high === modelHigh && high > 0 && tail >= 0 && tail < 10_000) {
        at = writeDigits(out, copy(out, at, out, modelStart, modelEnd - 4), tail, 4);
      } else {
        modelStart = at;
        modelEnd = at = writeDecimalId(out, at, high, low);
        modelHigh = high;
        modelLow = low;
        modelTail = (high * (2 ** 32 % 10_000) + low) % 10_000;
      }
      at = writeLabel(out, at, after);
      word += 2;
    }
    return copy(out, at, view, from, this.end);
  }
}

/** Gives the offset after the copy, and may spill beyond it. For a row's few bytes, a loop is quicker than `set`. */
function copy(out: DataView, at: number, source: DataView, start: number, end: number): number {
  const shift = (at - start) | 0;
  for (let from = start; from < end; from = (from + 8) | 0) {
    const eight = source.getFloat64(from, true);
    // Only NaN may not keep its bits on the way.
    if (Number.isNaN(eight)) out.setBigInt64(from + shift, source.getBigInt64(from));
    else out.setFloat64((from + shift) | 0, eight, true);
  }
  return (end + shift) | 0;
}

export const otherName =
  'Give the new one another name with --column, or, if it holds Snowflake IDs, add --fill to fill its blanks.';

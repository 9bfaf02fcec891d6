// Finds where rows and fields start, in one pass over the bytes. It decodes nothing and makes no string.
import { isAscii } from 'node:buffer';
import { atLine } from '../io/input.js';
import { isAlphanumeric } from './cells.js';
import { longestRow, type Reader, readable } from './reader.js';

export const quoteStyles = ['double', 'backslash', 'none'] as const;
/** How a quoted field holds a quote: as `""`, or as `\"`. With `none`, a quote is a character like any other. */
export type Quotes = (typeof quoteStyles)[number];

export interface Dialect {
  /** One ASCII character, or '' for lines that have no fields. */
  separator: string;
  quotes: Quotes;
  /** Whether a space may come between a separator and an opening quote. */
  padded?: boolean;
}

/** Why a row cannot be read: its field goes on after the closing quote, has no such quote, or passes the limit. */
export type Fault = 'stray quote' | 'unclosed quote' | 'too long';

export const mostRows = 16_384;
const [tab, lineFeed, carriageReturn, space, quote, backslash, letterN] = Buffer.from('\t\n\r "\\n');
// biome-ignore lint/suspicious/noControlCharactersInRegex: Hive's separator and DOS's end mark
export const blankRow = /^[\s;|,\x01\x1a]*$/;

/** The whole rows at the start of a reader's window, blank ones included. Each scan overwrites the last. */
export class Rows {
  readonly dialect: Dialect;
  count = 0;
  /** What is wrong with the row after the last. Without one, that row is unfinished, or there is none. */
  fault: Fault | undefined;
  /** Whether the quotes of some row hid a separator or a line break. */
  quotesMatter = false;
  doublesQuotes = false;
  readonly #reader: Reader;
  readonly #longest: number;
  /** For each row, where each field starts, and then where one more would. Last comes the next row's start. */
  #bounds = new Int32Array(0);
  /** Each row's first index in `#bounds`. */
  readonly #firsts = new Int32Array(mostRows + 1);
  readonly #lineOffsets = new Int32Array(mostRows + 1);
  #firstLine = 1;
  #text: { latin1: string; offset: number; isAscii: boolean } | undefined;

  constructor(reader: Reader, dialect: Dialect, longest = longestRow) {
    this.#reader = reader;
    this.dialect = dialect;
    this.#longest = longest;
  }

  scan(from = this.#reader.start, line = this.#reader.line): this {
    const { end, ended } = this.#reader;
    const room = end - from + 2 * mostRows + 2;
    if (room > this.#bounds.length) this.#bounds = new Int32Array(2 * room);
    this.#firstLine = line;
    this.#text = undefined;
    this.fault = this.#findRows(from);
    if (this.fault || this.count === mostRows) return this;
    const rest = end - this.start(this.count);
    if (rest > this.#longest) this.fault = 'too long';
    else if (rest > 0 && ended) this.fault = 'unclosed quote';
    return this;
  }

  /** Leaves all but the first rows for a later scan. */
  keep(count: number): this {
    if (this.count > 0) this.fault = undefined;
    this.count = Math.min(count, this.count);
    return this;
  }

  /** Also for the row after the last, as is `line`. */
  start(row: number): number {
    return this.#bounds[this.#firsts[row]];
  }

  /** Where the row's line end starts. */
  end(row: number): number {
    return this.#bounds[this.#firsts[row + 1] - 1] - 1;
  }

  line(row: number): number {
    return this.#firstLine + this.#lineOffsets[row];
  }

  width(row: number): number {
    return this.#firsts[row + 1] - this.#firsts[row] - 1;
  }

  fieldStart(row: number, index: number): number {
    return this.#bounds[this.#firsts[row] + index];
  }

  fieldEnd(row: number, index: number): number {
    return this.#bounds[this.#firsts[row] + index + 1] - 1;
  }

  /** A stretch of these rows, as a person would read it. */
  textOf(start: number, end: number): string {
    // A slice of one long string costs a fraction of a string of its own.
    if (!this.#text || start < this.#text.offset) {
      const bytes = this.#reader.bytes.subarray(start, this.start(this.count));
      this.#text = { latin1: bytes.toString('latin1'), offset: start, isAscii: isAscii(bytes) };
    }
    const { latin1, offset } = this.#text;
    const piece = latin1.slice(start - offset, end - offset);
    return this.#text.isAscii ? piece : readable(piece);
  }

  /** Whether a row has nothing but white space and separators. */
  isBlank(row: number): boolean {
    const first = this.#reader.bytes[this.start(row)];
    const { separator } = this.dialect;
    if (isAlphanumeric(first) || first === quote) return false;
    const text = this.textOf(this.start(row), this.end(row));
    return blankRow.test(text) || (text[0] === separator && blankRow.test(text.replaceAll(separator, '')));
  }

  /** Whether another scan of the same bytes found this row's fields in the same places. */
  agrees(other: Rows, row: number): boolean {
    if (row >= this.count || row >= other.count) return false;
    for (let at = this.#firsts[row]; at < this.#firsts[row + 1]; at++) {
      if (this.#bounds[at] !== other.#bounds[at]) return false;
    }
    return this.width(row) === other.width(row);
  }

  /** One function with everything in locals, since nearly all of `stamp`'s time is spent here. */
  #findRows(from: number): Fault | undefined {
    const { bytes, view, end, ended } = this.#reader;
    const { quotes, padded = false } = this.dialect;
    const separator = this.dialect.separator === '' ? -1 : this.dialect.separator.charCodeAt(0);
    const separators = Math.imul(Math.max(separator, 0), 0x01010101);
    const opening = quotes === 'none' ? -1 : 0x22;
    const escaping = quotes === 'backslash' ? 0x5c : -1;
    const bounds = this.#bounds;
    const firsts = this.#firsts;
    const lineOffsets = this.#lineOffsets;
    const longest = this.#longest;
    let fault: Fault | undefined;
    let count = 0;
    let used = 0;
    let lines = 0;
    let doubled = false;
    let hidden = 0;
    let hiddenInWholeRows = 0;
    let rowStart = from;
    let at = from;

    scanning: while (rowStart < end && count < mostRows) {
      bounds[used++] = at;
      let byte = bytes[at];
      if (padded && byte === space && bytes[at + 1] === opening) byte = bytes[++at];
      if (byte === opening) {
        for (;;) {
          byte = bytes[++at];
          if (byte > 0x22 && byte !== separator && byte !== escaping) continue;
          if (at >= end) break scanning;
          if (byte === opening) {
            if (bytes[++at] !== opening || escaping >= 0) break;
            doubled = true;
          } else if (byte === escaping) {
            if (bytes[at + 1] === quote || bytes[at + 1] === backslash) at++;
          } else if (byte === 0x0a || (byte === 0x0d && bytes[at + 1] !== 0x0a)) {
            lines++;
            hidden++;
          } else if (byte === separator) {
            hidden++;
          }
        }
        byte = bytes[at];
        while (byte !== separator && (byte === space || byte === tab)) byte = bytes[++at];
        if (byte !== separator && byte !== 0x0a && byte !== 0x0d) {
          fault = 'stray quote';
          break;
        }
      }
      for (; ; at++) {
        at = nextStop(view, at, separators);
        byte = bytes[at];
        if (byte === separator || byte === 0x0a) break;
        if (byte !== 0x0d) continue;
        // `mysql -B` escapes the second half of a line end in a field, and leaves the first as it is.
        if (separator !== tab || bytes[at + 1] !== backslash) break;
        if (at + 2 === end && !ended) break scanning;
        if (bytes[at + 2] !== letterN) break;
      }
      at++;
      if (byte === separator) continue;

      bounds[used++] = at;
      if (at - 1 - rowStart > longest) {
        fault = 'too long';
        break;
      }
      if (byte === carriageReturn && bytes[at] === lineFeed) at++;
      // That line feed is the reader's own.
      if (at > end && !ended) break;
      rowStart = Math.min(at, end);
      firsts[++count] = used;
      lineOffsets[count] = ++lines;
      hiddenInWholeRows = hidden;
    }
    bounds[firsts[count]] = rowStart;
    this.count = count;
    this.doublesQuotes = doubled;
    this.quotesMatter = hiddenInWholeRows > 0;
    return fault;
  }
}

/** The offset of the next separator, or of a control character up to the carriage return. It tries four bytes at once. */
function nextStop(view: DataView, from: number, separators: number): number {
  for (let at = from; ; at = (at + 4) | 0) {
    const word = view.getInt32(at, true);
    const other = word ^ separators;
    // A subtraction sets the top bit of the first byte that is too small for it.
    const stops = ((((word - 0x0e0e0e0e) | 0) & ~word) | (((other - 0x01010101) | 0) & ~other)) & 0x80808080;
    if (stops !== 0) return (at + ((31 - Math.clz32(stops & (-stops | 0))) >> 3)) | 0;
  }
}

/** The rest of the input, a batch at a time. `scan` gives the rows at the window's start. */
export async function* readRows(reader: Reader, scan: () => Rows | Promise<Rows>, refusalOf: (rows: Rows) => Error) {
  for (;;) {
    const rows = await scan();
    if (rows.count > 0) yield rows;
    reader.drop(rows.start(rows.count), rows.line(rows.count));
    if (rows.fault) throw refusalOf(rows);
    if (rows.count === 0 && !(await reader.more())) return;
  }
}

/** The rest of the input as rows of one field. `advice` is for a line that is too long. */
export function readLines(reader: Reader, longest: number, advice: string): AsyncGenerator<Rows> {
  const lines = new Rows(reader, { separator: '', quotes: 'none' }, longest);
  const refusal = () => atLine(reader.line, `This line is longer than ${longest} bytes, so reading stopped. ${advice}`);
  return readRows(reader, () => lines.scan(), refusal);
}

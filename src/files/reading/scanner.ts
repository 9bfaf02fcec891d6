// Finds where rows and fields start, in one pass over the bytes. It decodes nothing and makes no string.
import { cellOf, isAlphanumeric } from './cells.js';
import { longestRow, mostRows, type Reader } from './reader.js';

export const quoteStyles = ['double', 'backslash', 'none'] as const;
/** How a quoted field holds a quote: as `""`, or as `\"`. With `none`, a quote is a character like any other. */
export type Quotes = (typeof quoteStyles)[number];

export interface Dialect {
  /** One ASCII character, or '' for lines that have no fields. */
  separator: string;
  quotes: Quotes;
  /** Whether a space may come between a separator and an opening quote. */
  padded?: boolean;
  /** Whether a field may go on after its closing quote, as long as the quotes hold no separator or line break. */
  lenient?: boolean;
}

export const wholeLines: Dialect = { separator: '', quotes: 'none' };

/** Why a row cannot be read: its field goes on after the closing quote, has no such quote, or passes the limit. */
export type Fault = 'stray quote' | 'unclosed quote' | 'too long';

const [tab, lineFeed, carriageReturn, space, quote, backslash, letterN] = Buffer.from('\t\n\r "\\n');
// biome-ignore lint/suspicious/noControlCharactersInRegex: Hive's separator, and the end marks of DOS and COPY
const blankRow = /^(?:[\s;|,\x01\x1a]*|\\\.)$/;

/** The whole rows at the start of a reader's window, blank ones included. Each scan overwrites the last. */
export class Rows {
  readonly dialect: Dialect;
  count = 0;
  /** What is wrong with the row after the last. Without one, that row is unfinished, or there is none. */
  fault: Fault | undefined;
  readonly #reader: Reader;
  readonly #longest: number;
  /** For each row, where each field starts, and then where one more would. Last comes the next row's start. */
  #bounds = new Int32Array(0);
  /** Each row's first index in `#bounds`. */
  readonly #firsts = new Int32Array(mostRows + 1);
  readonly #lineOffsets = new Int32Array(mostRows + 1);
  #firstLine = 1;

  constructor(reader: Reader, dialect: Dialect, longest = longestRow) {
    this.#reader = reader;
    this.dialect = dialect;
    this.#longest = longest;
  }

  scan(from = this.#reader.start, line = this.#reader.line, most = mostRows): this {
    const { end, ended } = this.#reader;
    const room = end - from + 2 * mostRows + 2;
    if (room > this.#bounds.length) this.#bounds = new Int32Array(2 * room);
    this.#firstLine = line;
    this.fault = this.#findRows(from, most);
    if (this.fault || this.count === most) return this;
    const rest = end - this.start(this.count);
    if (rest > this.#longest) this.fault = 'too long';
    else if (rest > 0 && ended) this.fault = 'unclosed quote';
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

  text(row: number): string {
    return this.#reader.textOf(this.start(row), this.end(row));
  }

  /** A field as it is in the file, with its quotes. */
  written(row: number, index: number): string {
    return this.#reader.textOf(this.fieldStart(row, index), this.fieldEnd(row, index));
  }

  /** A field's value without its quotes and padding, or '' if the row is too short for it. */
  cell(row: number, index: number): string {
    if (index >= this.width(row)) return '';
    const { quotes, padded } = this.dialect;
    const text = this.written(row, index);
    const isQuoted = quotes !== 'none' && (text[0] === '"' || (padded && text.startsWith(' "')));
    if (!isQuoted || !text.trimEnd().endsWith('"')) return cellOf(text);
    const inner = text.trim().slice(1, -1);
    return cellOf(quotes === 'double' ? inner.replaceAll('""', '"') : inner.replace(/\\(["\\])/g, '$1'));
  }

  cells(row: number): string[] {
    return Array.from({ length: this.width(row) }, (_, index) => this.cell(row, index));
  }

  /** Fields that are empty do not count, as after a separator that ends each row. */
  hasFieldsBeyond(row: number, width: number): boolean {
    for (let index = width; index < this.width(row); index++) {
      if (!/^\s*(?:"\s*"\s*)?$/.test(this.written(row, index))) return true;
    }
    return false;
  }

  /** Whether a row has nothing but white space and separators, or marks the end of the data. */
  isBlank(row: number): boolean {
    const { bytes } = this.#reader;
    for (let at = this.start(row), end = this.end(row); at < end; at++) if (isAlphanumeric(bytes[at])) return false;
    const text = this.text(row);
    const { separator } = this.dialect;
    return blankRow.test(text) || (text[0] === separator && blankRow.test(text.replaceAll(separator, '')));
  }

  /** One function with everything in locals, since nearly all of `stamp`'s time is spent here. */
  #findRows(from: number, most: number): Fault | undefined {
    const { bytes, view, end, ended } = this.#reader;
    const { quotes, padded = false, lenient = false } = this.dialect;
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
    let rowStart = from;
    let at = from;

    scanning: while (rowStart < end && count < most) {
      bounds[used++] = at;
      let byte = bytes[at];
      if (padded && byte === space && bytes[at + 1] === opening) byte = bytes[++at];
      if (byte === opening) {
        let mayGoOn = lenient;
        for (;;) {
          byte = bytes[++at];
          if (byte > 0x22 && byte !== separator && byte !== escaping) continue;
          if (at >= end) break scanning;
          if (byte === opening) {
            if (bytes[++at] !== opening || escaping >= 0) break;
          } else if (byte === escaping) {
            if (bytes[at + 1] === quote || bytes[at + 1] === backslash) at++;
          } else if (byte === 0x0a || (byte === 0x0d && bytes[at + 1] !== 0x0a)) {
            lines++;
            mayGoOn = false;
          } else if (byte === separator) {
            mayGoOn = false;
          }
        }
        byte = bytes[at];
        while (byte !== separator && (byte === space || byte === tab)) byte = bytes[++at];
        if (byte !== separator && byte !== 0x0a && byte !== 0x0d && !mayGoOn) {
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
    }
    bounds[firsts[count]] = rowStart;
    this.count = count;
    return fault;
  }
}

/** The offset of the next separator, or of a control character up to the carriage return. Four bytes are tried at once. */
function nextStop(view: DataView, from: number, separators: number): number {
  for (let at = from; ; at = (at + 4) | 0) {
    const word = view.getInt32(at, true);
    const other = word ^ separators;
    // A subtraction sets the top bit of the first byte that is too small for it.
    const stops = ((((word - 0x0e0e0e0e) | 0) & ~word) | (((other - 0x01010101) | 0) & ~other)) & 0x80808080;
    if (stops !== 0) return (at + ((31 - Math.clz32(stops & (-stops | 0))) >> 3)) | 0;
  }
}

// A file of rows and fields: its dialect, its first rows, and the cells of the rest.
import Papa from 'papaparse';
import { invalidOption } from '../../checks.js';
import { atLine } from '../io/input.js';
import { cellOf } from './cells.js';
import { type Clues, filledWidthOf, findHeader, hasRowNames, hasValues, joinsIds, type SampleRow } from './header.js';
import type { ReadOptions } from './options.js';
import { brokenRow, QuoteFinder } from './quotes.js';
import type { Reader } from './reader.js';
import { mostRows, type Quotes, type Rows, readRows } from './scanner.js';
import { findSeparator, hasEnoughRows, sampleRows } from './separator.js';

export interface TableRow extends SampleRow {
  /** Offsets in the reader's window, of this row and of the next. */
  start: number;
  nextStart: number;
  /** The fields as they are in the file, with one character for each byte. */
  written: string[];
}

export class Table {
  readonly separator: string;
  /** The style of the first rows. */
  readonly quotes: Quotes;
  /** The first rows that are not blank. */
  readonly sample: TableRow[] = [];
  /** 1 where each row starts with a name for which the header has no field. The sample's header then gets an empty one. */
  readonly rowNames: number;
  readonly #reader: Reader;
  readonly #headerLine: number | undefined;
  readonly #quotes: QuoteFinder;
  readonly #parser: Papa.Parser;
  /** The fewest and the most fields that a row has, but for empty ones at its end. */
  #least = 0;
  #width = 0;

  /** Reads ahead, and leaves everything in the reader. What the user should check is added to `doubts`. */
  static async open(reader: Reader, extension: string, options: ReadOptions, doubts: string[]): Promise<Table> {
    const { headerLine } = options;
    const above = Math.max(0, (headerLine ?? 0) - 1);
    const lines = await reader.peek((text) => hasEnoughRows(withoutLines(text, above)));
    const fromHeader = withoutLines(lines, above);
    const separator = options.separator ?? findSeparator(fromHeader, extension, Boolean(headerLine), doubts);
    const padded = separator !== ' ' && isPadded(fromHeader, separator);
    // Programs that separate with commas or semicolons quote. With tabs or bars, as many do not. A lone column shows
    // no separator, so its file's name has to do.
    const isCsv = fromHeader.includes(separator) || extension === 'csv' || extension === '';
    const styles = { given: options.quotes, expectsQuotes: ',; '.includes(separator) && isCsv };
    const quotes = new QuoteFinder(reader, { separator, padded }, styles, doubts);
    return new Table(
      reader,
      separator,
      quotes,
      Math.min(lines.length - fromHeader.length, reader.end),
      headerLine,
      doubts,
    );
  }

  private constructor(
    reader: Reader,
    separator: string,
    quotes: QuoteFinder,
    from: number,
    headerLine: number | undefined,
    doubts: string[],
  ) {
    this.#reader = reader;
    this.separator = separator;
    this.#quotes = quotes;
    this.#parser = new Papa.Parser({ delimiter: separator, newline: '\n', fastMode: false });
    const { sample } = this;
    let rows = quotes.sample(from, headerLine || 1);
    for (; ; rows = quotes.sample(rows.start(mostRows), rows.line(mostRows))) {
      for (let row = 0; row < rows.count && sample.length < sampleRows; row++) {
        if (!rows.isBlank(row)) sample.push(this.#sampleRow(rows, row));
      }
      if (rows.count < mostRows || sample.length === sampleRows) break;
    }
    this.quotes = rows.dialect.quotes;
    // With rows to go by, the error is left to the reading, which gives the rows before it first.
    if (sample.length < 2 && rows.fault) {
      throw brokenRow(rows, reader);
    }
    if (sample.length === 0 && !reader.ended) {
      throw atLine(rows.line(rows.count), 'There is still no row. Remove the blank lines.');
    }
    if (headerLine && sample[0]?.line !== headerLine) {
      throw invalidOption(`--header-line is ${headerLine}, and the input has no row on that line. Lines count from 1.`);
    }
    // R quotes the names of columns and rows. A header below a quoted title would have no numbers.
    const isQuoted = ({ start }: TableRow) => reader.bytes[start] === 0x22;
    const isLikeR = separator === ' ' || (sample.length > 1 && sample.every(isQuoted) && hasValues(sample[1]));
    this.rowNames = Number(headerLine !== 0 && hasRowNames(sample, Boolean(headerLine) || isLikeR));
    if (this.rowNames && !isLikeR) {
      doubts.push(
        `Line ${sample[0].line} is one name short, so each row was taken to start with its own, as from R. If the last name is missing, add it.`,
      );
    }
    this.#headerLine = this.rowNames ? sample[0].line : headerLine;
    if (this.rowNames) for (const names of [sample[0].cells, sample[0].latin1]) names?.unshift('');
  }

  /** Finds the header, and a column by it. The sample must have a row. */
  find(column?: Clues['column'], isId?: Clues['isId']): { header?: TableRow; index: number } {
    const { header, index } = findHeader(this.sample, { headerLine: this.#headerLine, column, isId });
    if (header && isId) {
      const lines = header.written.join(this.separator).split('\n');
      const cells = lines.map((line) => cellOf(line.split(this.separator)[index] ?? ''));
      if (joinsIds(cells, isId)) this.#quotes.refuseJoined(header.line);
    }
    return { header, index };
  }

  /** The rows below the header, a batch at a time. */
  rows(header: TableRow | undefined): AsyncGenerator<Rows> {
    const reader = this.#reader;
    this.#width = (header ?? this.sample[0])?.cells.length ?? 0;
    this.#least = header ? filledWidthOf(header) : this.#width;
    if (header) reader.drop(header.nextStart, header.nextLine);
    // With no header, the width is the first row's, and so may itself depend on the quotes.
    const fits = (rows: Rows, row: number) =>
      this.fits(rows, row) || (!header && reader.line === this.sample[0].line && rows.width(row) === rows.width(0));
    return readRows(
      reader,
      () => this.#quotes.scan(fits),
      (rows) => brokenRow(rows, reader),
    );
  }

  fits(rows: Rows, row: number): boolean {
    return rows.width(row) >= this.#least && !this.hasExtraFields(rows, row);
  }

  /** Fields beyond the header's may be empty, as after a separator that ends each row. */
  hasExtraFields(rows: Rows, row: number): boolean {
    for (let index = this.#width; index < rows.width(row); index++) {
      if (this.field(rows, row, index).trim() !== '') return true;
    }
    return false;
  }

  wrongWidth(rows: Rows, row: number): string {
    if (this.cell(rows, row, 0) === '```')
      return "This line is Markdown's fence. Remove it, and the one above the table.";
    const width = rows.width(row);
    return `This row has ${width} ${width === 1 ? 'field' : 'fields'}, and the table has ${this.#width}. Remove a note or a total, fill up a short row, or quote a field that holds a separator or a line break. If the file was misread, give --separator, --quotes or --header-line.`;
  }

  /** A field's value. */
  field(rows: Rows, row: number, index: number): string {
    return this.#unquoted(rows.textOf(rows.fieldStart(row, index), rows.fieldEnd(row, index)), rows);
  }

  /** A field's value without its padding, or '' if the row is too short for it. */
  cell(rows: Rows, row: number, index: number): string {
    return index < rows.width(row) ? cellOf(this.field(rows, row, index)) : '';
  }

  cells(rows: Rows, row: number): string[] {
    return Array.from({ length: rows.width(row) }, (_, index) => this.cell(rows, row, index));
  }

  #unquoted(written: string, { dialect: { quotes, padded } }: Rows): string {
    const text = padded && written.startsWith(' "') ? written.slice(1) : written;
    if (text[0] !== '"' || quotes === 'none') return text;
    // The parser's own `escapeChar` takes the second half of \\ for an escape.
    const doubled =
      quotes === 'backslash' ? text.replace(/\\(["\\])/g, (_, kept) => (kept === '"' ? '""' : kept)) : text;
    return this.#parser.parse(doubled.trimEnd(), 0, false).data[0][0];
  }

  #sampleRow(rows: Rows, row: number): TableRow {
    const cells = this.cells(rows, row);
    const { bytes } = this.#reader;
    const written = cells.map((_, index) =>
      bytes.toString('latin1', rows.fieldStart(row, index), rows.fieldEnd(row, index)),
    );
    return {
      start: rows.start(row),
      nextStart: rows.start(row + 1),
      line: rows.line(row),
      nextLine: rows.line(row + 1),
      cells,
      written,
      latin1: cells.map((cell, index) =>
        cell.includes('\ufffd') ? cellOf(this.#unquoted(written[index], rows)) : cell,
      ),
    };
  }
}

/** Whether the first line has a space after each separator. */
function isPadded(lines: string, separator: string): boolean {
  const [, ...fields] = lines.slice(0, lines.indexOf('\n')).split(separator);
  return fields.length > 0 && fields.every((field) => field.startsWith(' '));
}

function withoutLines(text: string, count: number): string {
  let start = 0;
  for (let line = 0; line < count && start < text.length; line++) start = text.indexOf('\n', start) + 1;
  return text.slice(start);
}

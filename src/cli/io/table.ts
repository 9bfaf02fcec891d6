// Finds a CSV file's separator, header and columns from its first rows. Where those leave a doubt about the header, it
// asks for --header-line: a title or a row of data that is taken for the header would go unnoticed.
import { invalidOption, show } from '../../checks.js';
import { cellOf, holdsNoData, indexesOfName } from './cells.js';
import { type CsvRow, lineBreaksIn, outlineOf, parseRows, refuseBrokenRow, sampleRows, separatorOf } from './csv.js';
import { atLine } from './input.js';
import type { TextReader } from './text.js';

// A number, a date or a time: what data has and a header lacks.
const value = /^[-+$€£]?\d[\d\s.,:/+TZ%-]*$/;
// In any of the text forms. A title may well hold a shorter number.
const likelyId = /^(?=.*\d)[\da-z]{11,20}$/i;

export class Table {
  readonly separator: string;
  /** The first rows that are not blank. */
  readonly sample: CsvRow[];
  readonly #reader: TextReader;
  readonly #headerLine: number | undefined;
  /** The usual number of fields in a row. */
  readonly #width: number;
  readonly #filledWidth: number;

  /** Reads ahead, and leaves all the text in the reader. `headerLine` is 0 for a file with no header. */
  static async open(reader: TextReader, headerLine: number | undefined): Promise<Table> {
    const above = Math.max(0, (headerLine ?? 0) - 1);
    const lines = await reader.peek((text) => outlineOf(withoutLines(text, above)).isEnough);
    return new Table(reader, lines, withoutLines(lines, above), headerLine);
  }

  private constructor(reader: TextReader, lines: string, fromHeader: string, headerLine: number | undefined) {
    this.#reader = reader;
    this.#headerLine = headerLine;
    const { outline } = outlineOf(fromHeader);
    const inHeader = separatorOf(outline.slice(0, 1));
    const inRows = separatorOf(outline);
    this.separator = headerLine && !outline[0]?.includes(inRows) ? inHeader : inRows;
    const { rows, end, nextLine, misquoted } = parseRows(fromHeader, this.separator, headerLine || 1);
    const offset = lines.length - fromHeader.length;
    // With rows to go by, the error is left to the reading, which gives the rows before it first.
    if (rows.length < 2) refuseBrokenRow(reader, reader.text.slice(offset + end), nextLine, misquoted);
    if (rows.length === 0 && !reader.ended) throw atLine(nextLine, 'There is still no row. Remove the blank lines.');
    if (headerLine && rows[0]?.line !== headerLine) {
      throw invalidOption(`--header-line is ${headerLine}, and the input has no row on that line. Lines count from 1.`);
    }
    this.sample = rows.slice(0, sampleRows).map((row) => ({ ...row, start: row.start + offset }));
    this.#width = commonest(this.sample.map(({ fields }) => fields.length));
    this.#filledWidth = commonest(this.sample.map(filledWidthOf));
  }

  /** A field without its padding, or '' if the row is too short for it. */
  cell({ fields }: CsvRow, index: number): string {
    return cellOf(this.#reader.readable(fields[index] ?? ''));
  }

  cells(row: CsvRow): string[] {
    return row.fields.map((_, index) => this.cell(row, index));
  }

  /** The columns of a row that have this name. A field's raw text is its spelling in Latin-1. */
  columnsNamed(row: CsvRow, name: string): number[] {
    const spellings = row.fields.map((field, index) => [this.cell(row, index), cellOf(field)]);
    return indexesOfName(spellings, name.trim());
  }

  /** The index of a column given as a number from 1, if it is one. */
  numbered(column: string): number | undefined {
    const number = /^\d+$/.test(column) ? Number(column) : 0;
    return number >= 1 && number <= this.#width ? number - 1 : undefined;
  }

  /** Finds a column by its name, and with it the header. */
  named(flag: string, name: string): { header: CsvRow; index: number } {
    const candidates = this.#headerLine === undefined ? this.sample : this.sample.slice(0, this.#headerLine ? 1 : 0);
    const found = candidates.filter((row) => this.columnsNamed(row, name).length > 0);
    // A note above the table may have the name too.
    const header = found.find((row) => this.#isFull(row)) ?? found[0];
    if (!header) {
      const row = this.sample.find((row) => this.#isFull(row)) ?? this.sample[0];
      throw invalidOption(
        `${flag} ${show(name)} is not a column: line ${row.line} has ${listOf(this.cells(row))}. Give a name from the header, or a number from 1 to ${row.fields.length}.`,
      );
    }
    const indexes = this.columnsNamed(header, name);
    if (indexes.length > 1) {
      const numbers = indexes.map((index) => index + 1).join(' and ');
      throw invalidOption(`${flag} ${show(name)} is the name of columns ${numbers}. Give the number of one.`);
    }
    const [index] = indexes;
    const above = this.sample.slice(0, this.sample.indexOf(header));
    const data = above.find((row) => (this.#isFull(row) ? /^\w*\d/ : likelyId).test(this.cell(row, index)));
    if (!data) return { header, index };
    throw atLine(
      data.line,
      `This looks like data, but the header is below it, as after sorting. Move the header to the top, or add --header-line ${header.line} to pass over all above it.`,
    );
  }

  /** The header, where no column's name shows it. It is undefined only by --header-line 0. */
  header(): CsvRow | undefined {
    const { sample } = this;
    if (this.#headerLine !== undefined) return this.#headerLine > 0 ? sample[0] : undefined;
    const rows = sample.filter((row) => !this.#isRemark(row));
    const first = rows.findIndex((row) => this.#isFull(row));
    const [row = sample[0], next, ...later] = rows.slice(Math.max(0, first));
    const title = rows[first - 1];

    if (this.#hasValues(row)) {
      if (title) throw eitherLine(row, title);
      throw atLine(
        row.line,
        `This line has numbers or dates, so it may be data or a title. Give the header's line: --header-line ${row.line} if this is it, or --header-line 0 if there is none.`,
      );
    }
    // Two rows of names: the first may be a title that is as wide as the table.
    if (next && !this.#hasValues(next) && this.#isFull(next)) {
      const setApart = blankBetween(row, next) && !(later[0] && blankBetween(next, later[0]));
      const namesValues = this.#namesValues(next, later);
      if (setApart && namesValues) return next;
      if (setApart || namesValues || filledWidthOf(next) > filledWidthOf(row)) throw eitherLine(row, next);
    }
    if (title && !blankBetween(title, row) && !(next && this.#hasValues(next))) throw eitherLine(row, title);
    return row;
  }

  /** Whether a row has a word above a column of numbers or dates. */
  #namesValues(row: CsvRow, later: CsvRow[]): boolean {
    const holdsValues = (index: number) => later.every((below) => value.test(this.cell(below, index)));
    return later.length > 0 && this.cells(row).some((cell, index) => cell !== '' && holdsValues(index));
  }

  /** Whether a row lacks the numbers and dates that all the rows after it have, as a row of units does. */
  differsFromLater(row: CsvRow): boolean {
    const later = this.sample.filter(({ line }) => line > row.line);
    return later.length > 1 && !this.#hasValues(row) && later.every((below) => this.#hasValues(below));
  }

  #hasValues(row: CsvRow): boolean {
    return this.cells(row).some((cell) => value.test(cell));
  }

  /** A comment or a hint for a spreadsheet, as against a header whose first name is "#". */
  #isRemark(row: CsvRow): boolean {
    const first = this.cell(row, 0);
    return (
      /^sep=|^#TYPE /.test(first) ||
      (!this.#isFull(row) && (first.startsWith('#') || holdsNoData(first)) && first !== '')
    );
  }

  /** A title has fewer fields than the table, unless a spreadsheet has added empty ones. */
  #isFull(row: CsvRow): boolean {
    return filledWidthOf(row) >= this.#filledWidth;
  }
}

function blankBetween(above: CsvRow, below: CsvRow): boolean {
  return below.line > above.line + 1 + lineBreaksIn(above.fields);
}

function eitherLine(row: CsvRow, other: CsvRow): Error {
  return atLine(
    row.line,
    `This line or line ${other.line} could be the header, since one may be a title or a row of data. Give the header's line with --header-line N.`,
  );
}

function withoutLines(text: string, count: number): string {
  let start = 0;
  for (let line = 0; line < count && start < text.length; line++) start = text.indexOf('\n', start) + 1;
  return text.slice(start);
}

/** Of equally common numbers, the highest. */
function commonest(numbers: number[]): number {
  const countOf = (number: number) => numbers.filter((other) => other === number).length;
  return numbers.toSorted((a, b) => countOf(b) - countOf(a) || b - a)[0] ?? 0;
}

function listOf(names: string[]): string {
  const shown = 12;
  return names.slice(0, shown).map(show).join(', ') + (names.length > shown ? ' and more' : '');
}

/** The number of fields up to the last that is not empty. */
export function filledWidthOf({ fields }: CsvRow): number {
  return fields.findLastIndex((field) => field.trim() !== '') + 1;
}

/** Fields beyond the header's may be empty, as after a separator that ends each row. */
export function hasExtraFields({ fields }: CsvRow, width: number): boolean {
  return fields.length > width && fields.slice(width).some((field) => field.trim() !== '');
}

export function wrongWidth({ fields }: CsvRow, width: number): string {
  const count = `${fields.length} ${fields.length === 1 ? 'field' : 'fields'}`;
  return `This row has ${count}, and the table has ${width}. Remove a note or a total, fill up a short row, or quote a field that holds a separator or a line break.`;
}

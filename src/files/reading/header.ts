// Finds the header, and a column by it, among the first rows of a table or a list. Where those leave a doubt, it asks
// for --header-line: a title or a row of data that is taken for the header would go unnoticed.
import { invalidOption, show } from '../../checks.js';
import { atLine } from '../io/input.js';
import { couldBeHeader, holdsNoData, indexesOfName, isMissingValue, namesIdColumn } from './cells.js';

/** One of the first rows that are not blank. */
export interface SampleRow {
  line: number;
  /** The line after its last. */
  nextLine: number;
  cells: string[];
  /** The cells if the file is in Latin-1, and not in UTF-8. */
  latin1?: string[];
}

export interface Clues {
  /** From --header-line: 0 for none. The sample starts at any other. */
  headerLine?: number;
  /** A name or a number from 1, and the flag that gave it. */
  column?: { flag: string; name: string };
  /** Tells the IDs in that column from a name. */
  isId?(cell: string): boolean;
}

// A number, a date, a time or a database's null: what data has and a header lacks.
const value = /^(?:[-+$€£]?\d[\d\s.,:/+TZ%-]*|\\N)$/;
// In any of the text forms. A title may well hold a shorter number.
const likelyId = /^(?=.*\d)(?:[\da-z]{11,20}|[a-z_]+_[\da-z]{13,26})$/i;

/** `index` is that of the column, or 0 if the clues name none. */
export function findHeader<Row extends SampleRow>(sample: Row[], clues: Clues): { header?: Row; index: number } {
  const { headerLine, column, isId } = clues;
  const number = Number(/^\d+$/.exec(column?.name ?? '1')?.[0]);
  const isNumbered = number >= 1 && number <= commonest(sample.map(({ cells }) => cells.length));
  if (column && !isNumbered) return byName(sample, column, headerLine);
  const index = number - 1;
  if (headerLine !== undefined) return { header: sample.find(({ line }) => line === headerLine), index };
  return { header: isId ? aboveIds(sample, index, isId) : byShape(sample), index };
}

export function columnsNamed({ cells, latin1 = cells }: SampleRow, name: string): number[] {
  const spellings = cells.map((cell, index) => [cell, latin1[index]]);
  return indexesOfName(spellings, name.trim());
}

function byName<Row extends SampleRow>(sample: Row[], column: { flag: string; name: string }, headerLine?: number) {
  const { flag, name } = column;
  const isFull = fullnessIn(sample);
  const candidates = headerLine === undefined ? sample : sample.slice(0, headerLine ? 1 : 0);
  const found = candidates.filter((row) => columnsNamed(row, name).length > 0);
  // A note above the table may have the name too.
  const header = found.find(isFull) ?? found[0];
  if (!header) {
    const { line, cells } = sample.find(isFull) ?? sample[0];
    const names = cells.slice(0, 12).map(show).join(', ') + (cells.length > 12 ? ' and more' : '');
    throw invalidOption(
      `${flag} ${show(name)} is not a column: line ${line} has ${names}. Give a name from the header, or a number from 1 to ${cells.length}.`,
    );
  }
  const indexes = columnsNamed(header, name);
  if (indexes.length > 1) {
    const numbers = indexes.map((index) => index + 1).join(' and ');
    throw invalidOption(`${flag} ${show(name)} is the name of columns ${numbers}. Give the number of one.`);
  }
  const [index] = indexes;
  const above = sample.slice(0, sample.indexOf(header));
  const data = above.find((row) => (isFull(row) ? /^\w*\d/ : likelyId).test(row.cells[index] ?? ''));
  if (!data) return { header, index };
  throw atLine(
    data.line,
    `This looks like data, but the header is below it, as after sorting. Move the header to the top, or add --header-line ${header.line} to pass over all above it.`,
  );
}

/** Any word may be the first line. Below a title, it must name an ID column. What is left is reported as a bad ID. */
function aboveIds<Row extends SampleRow>(sample: Row[], index: number, isId: (cell: string) => boolean) {
  const cells = sample.map((row) => row.cells[index] ?? '');
  // A missing or damaged ID is data too, and must be reported.
  const firstData = cells.findIndex((cell) => isId(cell) || isMissingValue(cell) || /\d{11}/.test(cell));
  // All above the header is passed over, so it needs data below it, and "ID_12" is no name.
  const named = cells
    .slice(0, Math.max(0, firstData))
    .findLastIndex((cell) => couldBeHeader(cell) && namesIdColumn(cell) && !/\d/.test(cell));
  if (named >= 0) return sample[named];
  if (cells.length === 0 || firstData === 0 || !couldBeHeader(cells[0])) return undefined;
  // A lone word is an empty export only if it names an ID column. Otherwise it was meant as an ID.
  return cells.length > 1 || namesIdColumn(cells[0]) ? sample[0] : undefined;
}

/** The first row of names that is as wide as the table. */
function byShape<Row extends SampleRow>(sample: Row[]): Row {
  const isFull = fullnessIn(sample);
  // A comment or a hint for a spreadsheet, as against a header whose first name is "#".
  const isRemark = (row: Row, [first] = row.cells) =>
    /^sep=|^#TYPE /.test(first) || (!isFull(row) && first !== '' && (first.startsWith('#') || holdsNoData(first)));
  const rows = sample.filter((row) => !isRemark(row));
  const first = rows.findIndex(isFull);
  const [row = sample[0], next, ...later] = rows.slice(Math.max(0, first));
  const title = rows[first - 1];

  if (hasValues(row)) {
    if (title) throw eitherLine(row, title);
    throw atLine(
      row.line,
      `This line has numbers or dates, so it may be data or a title. Give the header's line: --header-line ${row.line} if this is it, or --header-line 0 if there is none.`,
    );
  }
  // Two rows of names: the first may be a title that is as wide as the table.
  if (next && !hasValues(next) && isFull(next)) {
    const setApart = blankBetween(row, next) && !(later[0] && blankBetween(next, later[0]));
    const holdsValues = (index: number) => later.every(({ cells }) => value.test(cells[index] ?? ''));
    const namesValues = later.length > 0 && next.cells.some((cell, index) => cell !== '' && holdsValues(index));
    if (setApart && namesValues) return next;
    if (setApart || namesValues || filledWidthOf(next) > filledWidthOf(row)) throw eitherLine(row, next);
  }
  if (title && !blankBetween(title, row) && !(next && hasValues(next))) throw eitherLine(row, title);
  return row;
}

/**
 * Whether the rows start with a name for which the first has no field, as R writes them. A title or a header that has
 * lost its last name is as short, so it takes a sign: the rows count from 1, or `isMarked`.
 */
export function hasRowNames([first, ...rows]: (SampleRow & { written: string[] })[], isMarked: boolean): boolean {
  if (rows.length === 0 || rows.some(({ cells }) => cells.length !== first.cells.length + 1)) return false;
  const names = rows.map(({ cells }) => cells[0]);
  const endsInSeparator = rows.every(({ written }) => written.at(-1)?.trim() === '');
  if (endsInSeparator || new Set(names).size < names.length || /^\d{11}/.test(names[0])) return false;
  const counts = names.every((name, index) => name === String(index + 1));
  return isMarked || (counts && first.cells.length > 1 && !hasValues(first));
}

/**
 * Whether a header is rows of IDs that plain quotes have joined, by the column's cell on each of its lines. In a heading
 * that wraps, a year may pass for a short ID, but not at both ends.
 */
export function joinsIds(cells: string[], isId: (cell: string) => boolean): boolean {
  if (cells.length < 2) return false;
  return cells.some((cell) => likelyId.test(cell) && isId(cell)) || (isId(cells[0]) && isId(cells[cells.length - 1]));
}

export const hasValues = ({ cells }: SampleRow) => cells.some((cell) => value.test(cell));

/** The number of cells up to the last that is not empty. */
export const filledWidthOf = ({ cells }: SampleRow) => cells.findLastIndex((cell) => cell !== '') + 1;

/** A title has fewer fields than the table, unless a spreadsheet has added empty ones. */
function fullnessIn(sample: SampleRow[]): (row: SampleRow) => boolean {
  const usual = commonest(sample.map(filledWidthOf));
  return (row) => filledWidthOf(row) >= usual;
}

const blankBetween = (above: SampleRow, below: SampleRow) => below.line > above.nextLine;

function eitherLine(row: SampleRow, other: SampleRow): Error {
  return atLine(
    row.line,
    `This line or line ${other.line} could be the header, since one may be a title or a row of data. Give the header's line with --header-line N.`,
  );
}

/** Of equally common numbers, the highest. */
function commonest(numbers: number[]): number {
  const countOf = (number: number) => numbers.filter((other) => other === number).length;
  return numbers.toSorted((a, b) => countOf(b) - countOf(a) || b - a)[0] ?? 0;
}

// Finds the header, and a column by it, among the first rows of a table or a list. Where those leave a doubt, it asks
// for --header-line: a title or a row of data that is taken for the header would go unnoticed.
import { invalidOption, show } from '../../checks.js';
import { atLine } from '../messages.js';
import { couldBeHeader, holdsNoData, indexesOfName, isMissingValue, namesIdColumn } from './cells.js';
import type { SampleRow } from './sample.js';

/** A name or a number from 1, and the flag that gave it. */
export interface Column {
  flag: string;
  name: string;
}

export interface HeaderClues {
  /** 0 for none. The sample starts at any other. */
  headerLine?: number;
  column?: Column;
  /** Tells the IDs in that column from a name. */
  isId?(cell: string): boolean;
  /** Whether the rows are written as R writes them. */
  isLikeR?: boolean;
}

// What data has and a header lacks: a number, a date, a time or a database's null; an address, a URL or a UUID.
const value = /^(?:[-+$€£]?\d[\d\s.,:/+TZ%-]*|\\N)$/;
const identifier = /^(?:[^\s@]+@[\w-]+\.\S+|[a-z]+:\/\/\S+|www\.\S+|\{?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\}?)$/i;
// In any of the text forms. A title may well hold a shorter number.
const likelyId = /^(?=.*\d)(?:[\da-z]{11,20}|[a-z_]+_[\da-z]{13,26})$/i;

export function findHeader(sample: SampleRow[], clues: HeaderClues): { header?: SampleRow; hasRowNames?: boolean } {
  const { headerLine, column, isId } = clues;
  if (headerLine === 0 || sample.length === 0) return {};
  if (hasRowNames(sample, clues)) {
    return { header: { ...sample[0], cells: ['', ...sample[0].cells] }, hasRowNames: true };
  }
  if (headerLine) return { header: sample[0] };
  const index = column ? numberedIndex(sample, column) : 0;
  if (column && index === undefined) return { header: byName(sample, column) };
  return { header: isId ? aboveIds(sample, index ?? 0, isId) : byShape(sample) };
}

export function indexOfColumn(sample: SampleRow[], header: SampleRow | undefined, column: Column): number {
  const numbered = numberedIndex(sample, column);
  if (numbered !== undefined) return numbered;
  const indexes = indexesOfName(header?.cells ?? [], column.name);
  if (indexes.length === 1) return indexes[0];
  const given = `${column.flag} ${show(column.name)}`;
  if (indexes.length > 1) {
    const numbers = indexes.map((index) => index + 1).join(' and ');
    throw invalidOption(`${given} is the name of columns ${numbers}. Give the number of one.`);
  }
  const { line, cells } = header ?? sample[0];
  const names = cells.slice(0, 12).map(show).join(', ') + (cells.length > 12 ? ' and more' : '');
  throw invalidOption(
    `${given} is not a column: line ${line} has ${names}. Give a name from the header, or a number from 1 to ${cells.length}.`,
  );
}

function numberedIndex(sample: SampleRow[], { name }: Column): number | undefined {
  const number = Number(/^\d+$/.exec(name)?.[0]);
  return number >= 1 && number <= commonest(sample.map(({ width }) => width)) ? number - 1 : undefined;
}

/** If no row has the name, this gives the likeliest header, for `indexOfColumn` to show. */
function byName(sample: SampleRow[], { name }: Column): SampleRow | undefined {
  const isFull = fullnessIn(sample);
  const found = sample.filter(({ cells }) => indexesOfName(cells, name).length > 0);
  // A note above the table may have the name too.
  const header = found.find(isFull) ?? found[0];
  if (!header) return sample.find(isFull);
  const [index] = indexesOfName(header.cells, name);
  const above = sample.slice(0, sample.indexOf(header));
  const data = above.find((row) => (isFull(row) ? /^\w*\d/ : likelyId).test(row.cells[index] ?? ''));
  if (!data) return header;
  throw atLine(
    data.line,
    `This looks like data, but the header is below it, as after sorting. Move the header to the top, or add --header-line ${header.line} to pass over all above it.`,
  );
}

/** Any word may be the first line. Below a title, it must name an ID column. What is left is reported as a bad ID. */
function aboveIds(sample: SampleRow[], index: number, isId: (cell: string) => boolean) {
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
function byShape(sample: SampleRow[]): SampleRow {
  const isFull = fullnessIn(sample);
  // A comment or a hint for a spreadsheet, as against a header whose first name is "#".
  const isRemark = (row: SampleRow, [first] = row.cells) =>
    first.startsWith('sep=') || (!isFull(row) && first !== '' && (first.startsWith('#') || holdsNoData(first)));
  const rows = sample.filter((row) => !isRemark(row));
  const first = rows.findIndex(isFull);
  const [row = sample[0], next, ...later] = rows.slice(Math.max(0, first));
  const title = rows[first - 1];

  if (hasValues(row)) {
    if (title) throw eitherLine(row, title);
    throw atLine(
      row.line,
      `This line has a number, a date, an address or a UUID, so it may be data or a title. Give the header's line: --header-line ${row.line} if this is it, or --header-line 0 if there is none.`,
    );
  }
  // Two rows of names: the first may be a title or a comment that is as wide as the table.
  if (next && !hasValues(next) && isFull(next)) {
    const setApart = blankBetween(row, next) && !(later[0] && blankBetween(next, later[0]));
    const holdsValues = (index: number) => later.every(({ cells }) => value.test(cells[index] ?? ''));
    const namesValues = later.length > 0 && next.cells.some((cell, index) => cell !== '' && holdsValues(index));
    if (setApart && namesValues) return next;
    const isMarkedUp = (row.width > 1 ? /^# / : /^(?:#.|[^\p{L}\d_\s]{2})/u).test(row.cells[0]);
    if (setApart || namesValues || isMarkedUp || filledWidthOf(next) > filledWidthOf(row)) throw eitherLine(row, next);
  }
  // In one column, a spreadsheet writes the empty row below a title as "".
  if (row.width === 1 && next?.cells[0] === '' && later[0] && !hasValues(later[0])) throw eitherLine(row, later[0]);
  if (title && !blankBetween(title, row) && !(next && hasValues(next))) throw eitherLine(row, title);
  return row;
}

/**
 * Whether the rows start with a name for which the first has no field, as R writes them. A title or a header that has
 * lost its last name is as short, so it takes a sign: --header-line, R's quotes, or rows that count from 1.
 */
function hasRowNames([first, ...rows]: SampleRow[], { headerLine, isLikeR, column, isId }: HeaderClues): boolean {
  if (rows.length === 0 || rows.some(({ width }) => width !== first.width + 1)) return false;
  const names = rows.map(({ cells }) => cells[0]);
  if (new Set(names).size < names.length || /^\d{11}/.test(names[0])) return false;
  if (rows.every(({ endsInSeparator }) => endsInSeparator)) return false;
  if (headerLine || isLikeR) return true;
  if (hasValues(first) || names.some((name, index) => name !== String(index + 1))) return false;
  // Where the other reading finds no ID in the column, there is only one.
  const [index] = column && isId ? indexesOfName(first.cells, column.name) : [];
  if (index !== undefined && !likelyId.test(rows[0].cells[index])) return true;
  if (first.width === 1 && isId) return false;
  throw atLine(
    first.line,
    `This line is one name short. If each row starts with its own name, as from R, add --header-line ${first.line}. Otherwise add the missing name, or remove a title.`,
  );
}

export const isValue = (cell: string) => value.test(cell);
export const hasValues = ({ cells }: { cells: string[] }) =>
  cells.some((cell) => value.test(cell) || identifier.test(cell));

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

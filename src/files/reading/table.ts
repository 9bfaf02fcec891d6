// Reads the rows of a table whose shape has been decided.
import { atLine, counted } from '../messages.js';
import { longestRow, packedAdvice, type Reader } from './reader.js';
import type { SampleRow } from './sample.js';
import { type Dialect, type Quotes, Rows, wholeLines } from './scanner.js';

export interface Table {
  dialect: Dialect;
  /** The first rows that are not blank. */
  sample: SampleRow[];
  header?: SampleRow;
  /** Whether each row starts with a name for which the header has no field. The header's cells then gain an empty one. */
  hasRowNames?: boolean;
  /** The fewest and the most fields that a row has, but for empty ones at its end. */
  least: number;
  width: number;
}

/** One value on each line, with no header. */
export const plainList: Table = { dialect: wholeLines, sample: [], least: 1, width: 1 };

const longestListLine = 65_536;

/** The rows below the header, a batch at a time. */
export async function* rowsOf(reader: Reader, table: Table): AsyncGenerator<Rows> {
  const { header, dialect } = table;
  const rows = new Rows(reader, dialect, dialect.separator === '' ? longestListLine : longestRow);
  if (header) reader.drop(header.nextStart, header.nextLine);
  do {
    rows.scan();
    for (let row = 0; dialect.lenient && row < rows.count; row++) {
      if (mayHideRows(table, rows, row)) throw twoReadings(rows.line(row), dialect.quotes, 'none');
    }
    if (rows.count > 0) yield rows;
    reader.drop(rows.start(rows.count), rows.line(rows.count));
    if (rows.fault) throw brokenRow(rows, reader);
  } while (rows.count > 0 || (await reader.more()));
}

export function fits(table: Table, rows: Rows, row: number): boolean {
  return rows.width(row) >= table.least && !rows.hasFieldsBeyond(row, table.width);
}

export function misfit(table: Table, rows: Rows, row: number): string {
  if (rows.text(row).startsWith('#')) return commentProblem;
  return `This row has ${counted(rows.width(row), 'field')}, and the table has ${table.width}. Remove a note or a total, fill up a short row, or quote a field that holds a separator or a line break. If the file was misread, give --separator, --quotes or --header-line.`;
}

/** Whether a row's quotes hold a separator or a line break, and could as well be plain text. */
function mayHideRows(table: Table, rows: Rows, row: number): boolean {
  const isFitting = fits(table, rows, row);
  if (isFitting && rows.line(row + 1) === rows.line(row) + 1) return false;
  const widths = rows
    .text(row)
    .split(/\r\n?(?!\\n)|\n/)
    .map((line) => line.split(rows.dialect.separator).length);
  if (isFitting) return widths.filter((width) => width >= table.least).length > 1;
  return widths.length > 1 || widths[0] > rows.width(row);
}

export const commentProblem =
  'This line looks like a comment, and only lines above the header are passed over. Remove it, or quote its first field if it is a row.';

const meanings: Record<Quotes, string> = {
  double: '--quotes double if fields are quoted as by a spreadsheet',
  backslash: '--quotes backslash if \\" is a quote inside a field, as from Spark',
  none: "--quotes none if a quote is plain text, as from PostgreSQL's COPY or mysql -B",
};

export function twoReadings(line: number, one: Quotes, other: Quotes): Error {
  return atLine(line, `This row has two readings. Add ${meanings[one]}, or ${meanings[other]}.`);
}

/** The error for the row at which a scan stopped. */
export function brokenRow(rows: Rows, reader: Reader): Error {
  const line = rows.line(rows.count);
  const { separator, quotes } = rows.dialect;
  const other = meanings[quotes === 'double' ? 'backslash' : 'double'];
  const advice = `Mend the quotes, or add ${meanings.none}, or ${other}.`;
  if (rows.fault === 'stray quote')
    return atLine(line, `A quoted field of this row goes on after a closing quote. ${advice}`);
  if (rows.fault === 'unclosed quote') return atLine(line, `A quoted field of this row is never closed. ${advice}`);
  if (separator === '') {
    return atLine(
      line,
      `This line is longer than ${longestListLine} bytes. Give text with one ID a line. ${packedAdvice}`,
    );
  }
  const hasQuote = quotes !== 'none' && reader.bytes.subarray(rows.start(rows.count), reader.end).includes('"');
  const wayOut = hasQuote ? `A quote may be unclosed. ${advice}` : 'Give text with one row a line.';
  return atLine(line, `This row is longer than ${longestRow} bytes, so reading stopped. ${wayOut}`);
}

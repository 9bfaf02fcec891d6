// Reads the first rows of an input in one dialect, and leaves them in the reader.
import { invalidOption } from '../../checks.js';
import { longestRow, type Reader } from './reader.js';
import { type Dialect, type Fault, Rows } from './scanner.js';

/** A row that is not blank. */
export interface SampleRow {
  /** Offsets in the reader's window, of this row and of the next. */
  start: number;
  nextStart: number;
  line: number;
  nextLine: number;
  width: number;
  /** Only the first `describedRows` have these two. */
  cells: string[];
  endsInSeparator?: boolean;
  /** Why the dialect cannot read the row. Its first line is then taken with quotes as plain text. */
  fault: Fault | undefined;
}

export interface Sample {
  dialect: Dialect;
  rows: SampleRow[];
  /** The most lines that consecutive rows of one width cover. Rows of one field count only if no row has more. */
  run: number;
  /** How many of the cells were in quotes. */
  quotedCells: number;
}

export interface SampleLimits {
  /** The lines above the header are passed over. */
  headerLine: number | undefined;
  lines: number;
  isLast?(row: SampleRow): boolean;
}

export const describedRows = 40;
const mostBlankLines = 65_536;

export async function sampleOf(reader: Reader, dialect: Dialect, limits: SampleLimits): Promise<Sample> {
  const sample: Sample = { dialect, rows: [], run: 0, quotedCells: 0 };
  const [own, plain] = [dialect.quotes, 'none' as const].map((quotes) => new Rows(reader, { ...dialect, quotes }));
  const firstLine = limits.headerLine || 1;
  let run = { width: 0, lines: 0 };
  let isWide = false;
  for (let start = 0, line = 1, linesLeft = limits.lines; linesLeft > 0; ) {
    if ((start > longestRow / 2 && sample.rows.length > 1) || start > 2 * longestRow) break;
    if (line > firstLine + limits.lines + mostBlankLines) break;
    const fault = line < firstLine ? undefined : own.scan(start, line, 1).fault;
    const rows = line < firstLine || fault ? plain.scan(start, line, 1) : own;
    if (rows.count === 0) {
      if (rows.fault || !(await reader.more())) break;
      continue;
    }
    const width = rows.width(0);
    const row: SampleRow = { start, nextStart: rows.start(1), line, nextLine: rows.line(1), width, cells: [], fault };
    start = row.nextStart;
    line = row.nextLine;
    if (row.line < firstLine || rows.isBlank(0)) continue;
    if (sample.rows.push(row) <= describedRows) {
      row.cells = rows.cells(0);
      row.endsInSeparator = rows.written(0, width - 1).trim() === '';
      const isQuoted = (_: string, index: number) => /^ ?"/.test(rows.written(0, index));
      if (rows !== plain && dialect.quotes !== 'none') sample.quotedCells += row.cells.filter(isQuoted).length;
    }
    if (limits.isLast?.(row)) break;

    const fitsRun = width === run.width || (run.width > 1 && width > run.width && !rows.hasFieldsBeyond(0, run.width));
    if (fault || !fitsRun) run = { width: fault ? 0 : width, lines: 0 };
    if (!fault) run.lines += Math.min(linesLeft, line - row.line);
    linesLeft -= line - row.line;
    if (width > 1 && !isWide) [isWide, sample.run] = [true, 0];
    if (width > 1 || !isWide) sample.run = Math.max(sample.run, run.lines);
  }
  if (limits.headerLine && sample.rows[0]?.line !== firstLine) {
    throw invalidOption(`--header-line is ${firstLine}, and the input has no row on that line. Lines count from 1.`);
  }
  return sample;
}

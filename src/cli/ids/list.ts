// Reads text with one ID a line.
import type { IdFormat } from '../../layout/index.js';
import { alphabets } from '../../layout/text.js';
import { cellOf, couldBeHeader, holdsNoData, namesIdColumn } from '../io/cells.js';
import { InputError } from '../io/input.js';
import type { TextReader } from '../io/text.js';
import { hasSeveralColumns, type IdBatch, parses } from './batch.js';

const longestLine = 65_536;
const lineAdvice = 'Give text with one ID a line. IDs of 8 bytes each need --format uint64le or uint64be.';
const mostLeadingLines = 20;
const carriageReturn = 0x0d;

export interface Cell {
  line: number;
  cell: string;
}

/** Fills `batch` with each chunk's IDs. Lines up to `headerLine` are left out, and it is found if it is not given. */
export async function* readList(reader: TextReader, format: IdFormat, batch: IdBatch, headerLine?: number) {
  const lastSkipped = headerLine ?? (await findHeader(reader, format));
  do {
    addLines(reader, batch, lastSkipped);
    yield;
    reader.limitLine(longestLine, lineAdvice);
  } while (await reader.more());
}

/** Takes the reader's whole lines, up to one that is too long. */
function addLines(reader: TextReader, batch: IdBatch, lastSkipped: number): void {
  const text = reader.terminated;
  // Bytes are quicker to read than a string. Of a wider character, only its low byte would be left.
  const bytes = Buffer.from(text.replace(/[\u0100-\uffff]/g, '?'), 'latin1');
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let { line } = reader;
  let start = 0;
  for (let end = text.indexOf('\n'); end >= 0; start = end + 1, end = text.indexOf('\n', start), line++) {
    const last = end > start && bytes[end - 1] === carriageReturn ? end - 1 : end;
    if (line <= lastSkipped || batch.addPlain(view, start, last, line)) continue;
    if (last - start > longestLine) break;
    const cell = cellOf(reader.readable(text.slice(start, last)));
    if (!holdsNoData(cell)) batch.add(cell, line);
  }
  reader.drop(start, line);
}

async function findHeader(reader: TextReader, format: IdFormat): Promise<number> {
  function leadingCells(lines: string): Cell[] {
    const cells = lines
      .split('\n', 1000)
      .map((text, index) => ({ line: index + 1, cell: cellOf(reader.readable(text)) }));
    return cells.filter(({ cell }) => !holdsNoData(cell)).slice(0, mostLeadingLines);
  }
  const hasId = (cells: Cell[]) => cells.some(({ cell }) => isSurelyId(cell, format));
  const cells = leadingCells(
    await reader.peek((lines) => {
      const cells = leadingCells(lines);
      return hasId(cells) || cells.length === mostLeadingLines || reader.text.length > longestLine;
    }),
  );
  const wide = cells.filter(({ cell }) => hasSeveralColumns(cell));
  if (!hasId(cells) && 2 * wide.length > cells.length) {
    throw new InputError('The input has several columns. Choose one with --column NAME or --column N.');
  }
  return headerLineOf(cells, format);
}

/** Many words are valid in base32 and base62, "id" among them, but a name is seldom as wide as an ID. */
function isSurelyId(cell: string, format: IdFormat): boolean {
  return parses(cell, format) && (cell.length === alphabets[format].width || !namesIdColumn(cell));
}

/** The line of a column's header, or 0. Any word may be the first line. Below a title, it must name an ID column. */
export function headerLineOf(cells: Cell[], format: IdFormat): number {
  const firstId = cells.findIndex(({ cell }) => isSurelyId(cell, format));
  const leading = firstId < 0 ? cells : cells.slice(0, firstId);
  // A line with a long number may be a damaged ID, which must be reported.
  const damaged = leading.findIndex(({ cell }) => /\d{11}/.test(cell));
  const words = (damaged < 0 ? leading : leading.slice(0, damaged)).filter(({ cell }) => couldBeHeader(cell));
  const named = words.findLast(({ cell }) => namesIdColumn(cell));
  // A lone word is an empty export only if it names an ID column. Otherwise it was meant as an ID.
  return named?.line ?? (cells.length > 1 && words[0] === cells[0] ? cells[0].line : 0);
}

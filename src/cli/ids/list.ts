// Reads text with one ID a line.
import type { IdFormat } from '../../layout/index.js';
import { alphabets } from '../../layout/text.js';
import { cellOf, couldBeHeader, holdsNoData, isMissingValue, namesIdColumn } from '../io/cells.js';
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

/** Fills `batch` with each chunk's IDs, from the line after `headerLine`. */
export async function* readList(reader: TextReader, batch: IdBatch, headerLine: number) {
  do {
    addLines(reader, batch, headerLine);
    yield;
    reader.limitLine(longestLine, lineAdvice);
  } while (await reader.more());
}

/** Takes the reader's whole lines, up to one that is too long. */
function addLines(reader: TextReader, batch: IdBatch, headerLine: number): void {
  const text = reader.terminated;
  // Bytes are quicker to read than a string. Of a wider character, only its low byte would be left.
  const bytes = Buffer.from(text.replace(/[\u0100-\uffff]/g, '?'), 'latin1');
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let { line } = reader;
  let start = 0;
  for (let end = text.indexOf('\n'); end >= 0; start = end + 1, end = text.indexOf('\n', start), line++) {
    const last = end > start && bytes[end - 1] === carriageReturn ? end - 1 : end;
    if (line <= headerLine || batch.addPlain(view, start, last, line)) continue;
    if (last - start > longestLine) break;
    const cell = cellOf(reader.readable(text.slice(start, last)));
    if (!holdsNoData(cell)) batch.add(cell, line);
  }
  reader.drop(start, line);
}

/** Reads ahead to the first ID, for the lines that say what kind of text this is. */
export async function leadingCells(reader: TextReader, format: IdFormat): Promise<Cell[]> {
  function cellsOf(lines: string): Cell[] {
    const cells = lines.split('\n', 1000).map((text, at) => ({ line: at + 1, cell: cellOf(reader.readable(text)) }));
    return cells.filter(({ cell }) => !holdsNoData(cell)).slice(0, mostLeadingLines);
  }
  const isEnough = (cells: Cell[]) => cells.length === mostLeadingLines || hasId(cells, format);
  return cellsOf(await reader.peek((lines) => isEnough(cellsOf(lines)) || reader.text.length > longestLine));
}

export function isTable(cells: Cell[], format: IdFormat): boolean {
  const wide = cells.filter(({ cell }) => hasSeveralColumns(cell));
  return wide.length > 0 && !hasId(cells, format) && (wide[0] === cells[0] || 2 * wide.length > cells.length);
}

function hasId(cells: Cell[], format: IdFormat): boolean {
  return cells.some(({ cell }) => isSurelyId(cell, format));
}

/** Many words are valid in base32 and base62, "id" among them, but a name is seldom as wide as an ID. */
function isSurelyId(cell: string, format: IdFormat): boolean {
  return parses(cell, format) && (cell.length === alphabets[format].width || !namesIdColumn(cell));
}

/** The line of a column's header, or 0. Any word may be the first line. Below a title, it must name an ID column. */
export function headerLineOf(cells: Cell[], format: IdFormat): number {
  // A missing or damaged ID is data too, and must be reported.
  const firstData = cells.findIndex(
    ({ cell }) => isSurelyId(cell, format) || isMissingValue(cell) || /\d{11}/.test(cell),
  );
  // All above the header is passed over, so it needs data below it, and "ID_12" is no name.
  const named = cells
    .slice(0, Math.max(0, firstData))
    .findLast(({ cell }) => couldBeHeader(cell) && namesIdColumn(cell) && !/\d/.test(cell));
  if (named) return named.line;
  const [first] = cells;
  if (!first || firstData === 0 || !couldBeHeader(first.cell)) return 0;
  // A lone word is an empty export only if it names an ID column. Otherwise it was meant as an ID.
  return cells.length > 1 || namesIdColumn(first.cell) ? first.line : 0;
}

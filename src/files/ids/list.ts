// Reads text with one ID a line.
import { cellOf, holdsNoData } from '../reading/cells.js';
import { findHeader } from '../reading/header.js';
import type { Reading } from '../reading/open.js';
import { type Reader, readable } from '../reading/reader.js';
import { readLines } from '../reading/scanner.js';
import type { IdBatch } from './batch.js';
import { hasSeveralColumns } from './spelling.js';

const longestLine = 65_536;
const lineAdvice = 'Give text with one ID a line. IDs of 8 bytes each need --format uint64le or uint64be.';
const mostLeadingLines = 20;

/** Fills `batch` with each chunk's IDs, from the line after `headerLine`. */
export async function* readList(reader: Reader, batch: IdBatch, headerLine: number) {
  for await (const lines of readLines(reader, longestLine, lineAdvice)) {
    for (let row = 0; row < lines.count; row++) {
      const line = lines.line(row);
      if (line <= headerLine || batch.addPlain(reader.view, lines.start(row), lines.end(row), line)) continue;
      const cell = cellOf(lines.textOf(lines.start(row), lines.end(row)));
      if (!holdsNoData(cell)) batch.add(cell, line);
    }
    yield;
  }
}

/** Reads ahead to the first ID. It gives the line of a list's header, 0 if it has none, or undefined for a table. */
export async function listHeaderLine({ reader, options }: Reading, isId: (cell: string) => boolean) {
  function sampleOf(lines: string) {
    const rows = lines.split('\n', 1000).map((text, at) => ({ text, line: at + 1, cell: cellOf(readable(text)) }));
    return rows.filter(({ cell }) => !holdsNoData(cell)).slice(0, mostLeadingLines);
  }
  const isEnough = (rows: { cell: string }[]) =>
    rows.length === mostLeadingLines || rows.some(({ cell }) => isId(cell));
  const rows = sampleOf(await reader.peek((lines) => isEnough(sampleOf(lines)) || reader.length > longestLine));

  const wide = rows.filter(({ cell }) => hasSeveralColumns(cell));
  const firstId = rows.findIndex(({ cell }) => isId(cell));
  // A row whose other cells are empty looks like a lone ID, but has separators, as the row above it has.
  const isTable =
    firstId >= 0
      ? wide.includes(rows[firstId - 1]) && hasSeveralColumns(rows[firstId].text)
      : wide.length > 0 && (wide[0] === rows[0] || 2 * wide.length > rows.length);
  if (isTable) return undefined;
  const sample = rows.map(({ line, cell }) => ({ line, nextLine: line + 1, cells: [cell] }));
  return options.headerLine ?? findHeader(sample, { isId }).header?.line ?? 0;
}

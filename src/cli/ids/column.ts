// Reads the IDs in a column of CSV.
import type { IdFormat } from '../../layout/index.js';
import { defaultColumn, holdsNoData } from '../io/cells.js';
import { readRows } from '../io/csv.js';
import { InputError } from '../io/input.js';
import { hasExtraFields, Table, wrongWidth } from '../io/table.js';
import type { TextReader } from '../io/text.js';
import type { IdBatch } from './batch.js';
import { headerLineOf } from './list.js';

/** Fills `batch` with each chunk's IDs. */
export async function* readColumn(
  reader: TextReader,
  column: string | undefined,
  format: IdFormat,
  batch: IdBatch,
  headerLine?: number,
) {
  const table = await Table.open(reader, headerLine);
  if (table.sample.length === 0) return;
  if (column === undefined && !table.sample.some((row) => table.columnsNamed(row, defaultColumn).length > 0)) {
    throw new InputError(
      `The input has several columns, and none is named "${defaultColumn}". Choose one with --column NAME or --column N.`,
    );
  }
  const { header, index } = findColumn(table, column ?? defaultColumn, format, headerLine);
  const width = (header ?? table.sample[0]).fields.length;
  const lastSkipped = header?.line ?? 0;
  if (header) reader.drop(header.start, header.line);

  for await (const { rows } of readRows(reader, table.separator)) {
    for (const row of rows) {
      const { line, fields } = row;
      if (line <= lastSkipped || (fields.length === 1 && holdsNoData(table.cell(row, 0)))) continue;
      // A separator too many moves every later field, so that another number could pass for the ID.
      const misplaced = index >= fields.length || (index > 0 && hasExtraFields(row, width));
      if (misplaced) batch.refuse(line, wrongWidth(row, width));
      else batch.add(table.cell(row, index), line);
    }
    yield;
  }
}

function findColumn(table: Table, column: string, format: IdFormat, headerLine?: number) {
  const index = table.numbered(column);
  if (index === undefined) return table.named('--column', column);
  const cells = table.sample.map((row) => ({ line: row.line, cell: table.cell(row, index) }));
  const line = headerLine ?? headerLineOf(cells, format);
  const header = table.sample.find((row) => row.line === line);
  return { header, index };
}

// Reads the IDs in a column of a table.
import { InputError } from '../io/input.js';
import { defaultColumn, holdsNoData } from '../reading/cells.js';
import { columnsNamed } from '../reading/header.js';
import type { Reading } from '../reading/open.js';
import type { IdBatch } from './batch.js';

/** Fills `batch` with each chunk's IDs. */
export async function* readColumn(
  reading: Reading,
  column: string | undefined,
  isId: (cell: string) => boolean,
  batch: IdBatch,
) {
  const table = await reading.table();
  if (table.sample.length === 0) return;
  if (column === undefined && !table.sample.some((row) => columnsNamed(row, defaultColumn).length > 0)) {
    throw new InputError(
      `The input has several columns, and none is named "${defaultColumn}". Choose one with --column NAME or --column N.`,
    );
  }
  const { header, index } = table.find({ flag: '--column', name: column ?? defaultColumn }, isId);

  for await (const rows of table.rows(header)) {
    const { view } = reading.reader;
    for (let row = 0; row < rows.count; row++) {
      const line = rows.line(row);
      const width = rows.width(row);
      // A separator too many moves every later field, so that another number could pass for the ID.
      const misplaced = index >= width || (index > 0 && table.hasExtraFields(rows, row));
      if (!misplaced && batch.addPlain(view, rows.fieldStart(row, index), rows.fieldEnd(row, index), line)) continue;
      if (rows.isBlank(row) || (width === 1 && holdsNoData(table.cell(rows, row, 0)))) continue;
      if (misplaced) batch.refuse(line, table.wrongWidth(rows, row));
      else batch.add(table.cell(rows, row, index), line);
    }
    yield;
  }
}

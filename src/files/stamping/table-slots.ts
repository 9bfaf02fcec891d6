// Where IDs go in a table. A row whose place is in doubt is refused.
import { isUtf8 } from 'node:buffer';
import { invalidOption, show } from '../../checks.js';
import { counted } from '../../cli/progress.js';
import { labelOf } from '../io/byte-writer.js';
import { atLine } from '../io/input.js';
import { isNull } from '../reading/cells.js';
import { columnsNamed, filledWidthOf, hasValues } from '../reading/header.js';
import type { Reading } from '../reading/open.js';
import type { Reader } from '../reading/reader.js';
import type { Rows } from '../reading/scanner.js';
import type { Table, TableRow } from '../reading/table.js';
import { aroundId, keep, otherName, type SlotOptions, Slots, type Stampable } from './slots.js';

const total = /^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt)\W*$/i;

interface Columns {
  header?: TableRow;
  timeIndex?: number;
  /** The column whose blanks get IDs. Without one, a new column does. */
  fillIndex?: number;
}

export async function tableSlots(reading: Reading, options: SlotOptions): Promise<Stampable> {
  const { reader } = reading;
  const table = await reading.table();
  const { separator, sample } = table;
  const columns = sample.length > 0 ? findColumns(table, options) : {};
  const { header, fillIndex } = columns;
  if (header) reading.doubts.push(...doubtsAbout(header, sample, reading.options.headerLine));
  const name = header && fillIndex === undefined ? nameOf(options.column, table, reader) + separator : '';
  const above = reader.bytes.subarray(0, header?.start ?? 0);
  const names = reader.bytes.subarray(above.length, header?.nextStart ?? 0);
  return {
    separator: sample.some(({ cells }) => cells.length > 1) ? separator : '',
    opening: reader.encoded(Buffer.concat([Buffer.from(reader.mark), above, Buffer.from(name), names])),
    batches: batchesOf(reading, table, columns, options),
  };
}

function findColumns(table: Table, { column, fill, timeColumn }: SlotOptions): Columns {
  const time = timeColumn === undefined ? undefined : table.find({ flag: '--time-column', name: timeColumn });
  const named = table.sample.findIndex((row) => columnsNamed(row, column).length > 0);
  // Below a row that is as wide, the name may be a value, as the code of Indonesian is.
  const isTop = table.sample.every(
    (row, index) => index >= named || filledWidthOf(row) < filledWidthOf(table.sample[named]),
  );
  const hasColumn = fill && (/^\d+$/.test(column) || (named >= 0 && isTop));
  const filled = hasColumn ? table.find({ flag: '--column', name: column }) : undefined;
  const { header } = filled ?? time ?? table.find();
  const [taken] = header && !filled ? columnsNamed(header, column) : [];
  if (taken !== undefined && !fill) {
    throw invalidOption(`The input already has a column ${show(header?.cells[taken])}. ${otherName}`);
  }
  return { header, timeIndex: time?.index, fillIndex: filled?.index ?? taken };
}

function* doubtsAbout(header: TableRow, sample: TableRow[], headerLine: number | undefined): Generator<string> {
  if (headerLine === undefined && header !== sample[0]) {
    yield `Line ${header.line} was taken for the header. The lines above it are unchanged.`;
  }
  const [first, ...later] = sample.slice(sample.indexOf(header) + 1);
  if (later.length > 1 && !hasValues(first) && later.every(hasValues)) {
    yield `Line ${first.line} got an ID, but unlike the next rows it has no number or date. It may hold units.`;
  }
}

function nameOf(column: string, { separator, quotes }: Table, reader: Reader): string {
  // The last line is left out, as it may end within a character.
  const lines = reader.bytes.subarray(0, reader.text.lastIndexOf('\n') + 1);
  if (Buffer.byteLength(column) > column.length && !reader.isUtf16 && !isUtf8(lines)) {
    throw invalidOption(`--column ${show(column)} would be written in UTF-8, which the input is not. Use only ASCII.`);
  }
  const splits = column.includes(separator) || /[\r\n]/.test(column);
  if (quotes === 'none' && splits) {
    throw invalidOption(`--column ${show(column)} would need quotes, which the input has not. Choose another name.`);
  }
  if (quotes === 'none' || !(splits || /[\s"',;|]/.test(column))) return column;
  return `"${quotes === 'backslash' ? column.replace(/["\\]/g, '\\$&') : column.replaceAll('"', '""')}"`;
}

async function* batchesOf({ reader, doubts }: Reading, table: Table, columns: Columns, options: SlotOptions) {
  const { header, timeIndex, fillIndex } = columns;
  const slots = new Slots(reader);
  const asNewField = aroundId('', table.separator);
  const inPlaceOfField = aroundId('', '');
  const emptyField = { before: labelOf(table.separator) };
  const repeatsHeader = headerMatcher(table, header, reader);
  const empty = { count: 0, firstLine: 0 };
  let totalLine = 0;

  function add(rows: Rows, row: number): void {
    if (!table.fits(rows, row) || (fillIndex ?? 0) >= rows.width(row)) throw new Error(table.wrongWidth(rows, row));
    if (repeatsHeader(rows, row)) {
      throw new Error('This row repeats the header, as in files that were joined. Remove it, or stamp each file.');
    }
    if (fillIndex === undefined) {
      const start = rows.fieldStart(row, table.rowNames);
      slots.add(start, start, asNewField);
    } else {
      const cell = table.cell(rows, row, fillIndex);
      if (!isNull(cell)) {
        keep(cell, options, doubts);
        return;
      }
      slots.add(rows.fieldStart(row, fillIndex), rows.fieldEnd(row, fillIndex), inPlaceOfField);
    }
    if (timeIndex !== undefined) slots.addTime(table.cell(rows, row, timeIndex), rows.line(row));
  }

  function addAll(rows: Rows): void {
    let row = 0;
    let last = -1;
    try {
      for (; row < rows.count; row++) {
        if (!rows.isBlank(row)) {
          add(rows, row);
          last = row;
        } else if (rows.width(row) > 1) {
          if (empty.count++ === 0) empty.firstLine = rows.line(row);
          if (fillIndex === undefined) slots.add(rows.start(row), rows.start(row), emptyField);
        }
      }
    } catch (error) {
      throw atLine(rows.line(row), error);
    }
    if (last >= 0) totalLine = total.test(table.cells(rows, last).find(Boolean) ?? '') ? rows.line(last) : 0;
  }

  for await (const rows of table.rows(header)) {
    slots.restart(rows);
    addAll(rows);
    yield slots;
  }
  if (totalLine) doubts.push(`Line ${totalLine} got an ID, but it looks like a total.`);
  if (empty.count > 0) {
    doubts.push(`${counted(empty.count, 'row')} of only separators got no ID, the first on line ${empty.firstLine}.`);
  }
}

/** Tells a row that repeats the header. In a table of one column, a value may well equal its name. */
function headerMatcher(
  table: Table,
  header: TableRow | undefined,
  reader: Reader,
): (rows: Rows, row: number) => boolean {
  if (!header?.cells[1]) return () => false;
  const names = header.cells;
  // Nearly every row is told apart by the bytes of its second field, without making a string.
  const second = Buffer.from(header.written[1] ?? '', 'latin1');
  return (rows, row) => {
    const start = rows.fieldStart(row, 1);
    if (rows.fieldEnd(row, 1) - start !== second.length) return false;
    for (let at = 0; at < second.length; at++) if (reader.bytes[start + at] !== second[at]) return false;
    return names.every((name, index) => name === table.cell(rows, row, index));
  };
}

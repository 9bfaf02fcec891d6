// Where IDs go in a table. A row whose place is in doubt is refused.
import { isUtf8 } from 'node:buffer';
import { invalidOption, show } from '../../checks.js';
import { labelOf } from '../io/label.js';
import { atLine, Tally } from '../messages.js';
import { indexesOfName, isNull } from '../reading/cells.js';
import { hasValues, indexOfColumn, isValue } from '../reading/header.js';
import type { Reader } from '../reading/reader.js';
import type { SampleRow } from '../reading/sample.js';
import { type Dialect, Rows } from '../reading/scanner.js';
import { findShape } from '../reading/shape.js';
import { commentProblem, fits, misfit, rowsOf, type Table } from '../reading/table.js';
import type { KeptIds } from './kept-ids.js';
import { aroundId, otherName, type SlotOptions, type Slots } from './slots.js';

const total = /^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt)\W*$/i;
const nullAdvice = 'To give one to a null, which COPY writes as a blank line, write "" or \\N on that line.';
const ifRow = 'If it is data, add --all-rows to give it an ID. Otherwise remove it.';

/** Fills `slots` with a batch, and then yields. */
export async function* tableSlots(slots: Slots, kept: KeptIds, options: SlotOptions) {
  const { reader, messages } = slots;
  const { column, timeColumn, allRows } = options;
  const times = timeColumn === undefined ? undefined : { flag: '--time-column', name: timeColumn };
  const table = await findShape(reader, options, { column: times });
  const { dialect, sample, header } = table;
  slots.separator = sample.some(({ width }) => width > 1) ? dialect.separator : '';
  const time = sample[0] && times && indexOfColumn(sample, header, times);
  const [taken] = indexesOfName(header?.cells ?? [], column);
  if (taken !== undefined && !options.fill) {
    throw invalidOption(`The input already has a column ${show(header?.cells[taken])}. ${otherName}`);
  }
  const fills = options.fill && sample[0] && (taken !== undefined || /^\d+$/.test(column));
  /** The column whose blanks get IDs. Without one, a new column does. */
  const fill = fills ? indexOfColumn(sample, header, { flag: '--column', name: column }) : undefined;
  const above = sample.filter(({ line }) => header && line < header.line);
  if (header) {
    const [first, ...later] = sample.slice(above.length + 1);
    if (!allRows && first && holdsUnits(first, later)) {
      throw atLine(
        first.line,
        `This row has words where the next rows have numbers or dates, so it may hold units. ${ifRow}`,
      );
    }
    if (above.length > 0) messages.push(`Line ${header.line} is the header. The lines above it are unchanged.`);
    const name = fills ? '' : nameOf(column, dialect, reader) + dialect.separator;
    const pieces = [
      reader.bytes.subarray(0, header.start),
      name,
      reader.bytes.subarray(header.start, header.nextStart),
    ];
    slots.opening.push(...pieces.map((piece) => Buffer.from(piece)));
  }

  const newField = table.hasRowNames ? 1 : 0;
  const asNewField = aroundId('', dialect.separator);
  const inPlaceOfField = aroundId('', '');
  const emptyField = { before: labelOf(dialect.separator) };
  const repeatsHeader = headerMatcher(table, reader);
  const hasComments = above.some(({ cells }) => cells[0].startsWith('#'));
  const [onlySeparators, blank] = [new Tally(), new Tally()];
  // Python's csv module ends lines so on Windows. The blank lines that this makes are no nulls.
  const endsLinesTwice = reader.latin1.startsWith('\r\r\n', sample[0]?.nextStart - 1);
  let last = { line: 0, cells: [''] };

  function add(rows: Rows, row: number): void {
    if (!fits(table, rows, row) || (fill ?? 0) >= rows.width(row)) throw new Error(misfit(table, rows, row));
    if (hasComments && rows.text(row).startsWith('# ')) throw new Error(commentProblem);
    if (repeatsHeader(rows, row)) {
      throw new Error('This row repeats the header, as in files that were joined. Remove it, or stamp each file.');
    }
    if (fill === undefined) {
      const start = rows.fieldStart(row, newField);
      slots.add(start, start, asNewField);
    } else {
      const cell = rows.cell(row, fill);
      if (!isNull(cell)) {
        kept.add(cell);
        return;
      }
      slots.add(rows.fieldStart(row, fill), rows.fieldEnd(row, fill), inPlaceOfField);
    }
    if (time !== undefined) slots.addTime(rows.cell(row, time), rows.line(row));
  }

  function addAll(rows: Rows): void {
    let lastRow = -1;
    for (let row = 0; row < rows.count; row++) {
      if (!rows.isBlank(row)) {
        try {
          add(rows, row);
        } catch (error) {
          throw atLine(rows.line(row), error);
        }
        lastRow = row;
      } else if (rows.width(row) > 1) {
        onlySeparators.add(rows.line(row));
        if (fill === undefined) slots.add(rows.start(row), rows.start(row), emptyField);
      } else if (table.width === 1 && !endsLinesTwice && rows.text(row).trim() === '') {
        blank.add(rows.line(row));
      }
    }
    if (lastRow >= 0) last = { line: rows.line(lastRow), cells: rows.cells(lastRow) };
  }

  for await (const rows of rowsOf(reader, table)) {
    addAll(rows);
    [slots.start, slots.end] = [rows.start(0), rows.start(rows.count)];
    yield;
  }
  if (!allRows && isNull(last.cells[fill ?? -1] ?? '') && holdsTotal(last, sample)) {
    throw atLine(last.line, `This last row looks like a total. ${ifRow}`);
  }
  messages.push(...onlySeparators.report('had only separators, and got no ID.'));
  messages.push(...blank.report(`got no ID. ${nullAdvice}`, 'blank line', ''));
}

/** Whether a row has no number or date, and has a word in a column where the later rows have only those. */
function holdsUnits(row: SampleRow, later: SampleRow[]): boolean {
  const valuesIn = (index: number) => later.map(({ cells }) => cells[index] ?? '').filter((cell) => !isNull(cell));
  const isUnit = (cell: string) => /[\p{L}\p{S}%]/u.test(cell) && !isNull(cell) && Number.isNaN(Number(cell));
  const namesValues = (cell: string, values: string[]) => isUnit(cell) && values.length > 1 && values.every(isValue);
  return !hasValues(row) && row.cells.some((cell, index) => namesValues(cell, valuesIn(index)));
}

/** Whether the last row has a figure, and starts with a word for a total that no row above it starts with. */
function holdsTotal({ line, cells }: Pick<SampleRow, 'line' | 'cells'>, sample: SampleRow[]): boolean {
  const label = cells.find(Boolean) ?? '';
  const isCommon = sample.some((row) => row.line < line && row.cells.find(Boolean) === label);
  return total.test(label) && !isCommon && /\d/.test(cells.join());
}

function nameOf(column: string, { separator, quotes }: Dialect, reader: Reader): string {
  // The last line is left out, as it may end within a character.
  const lines = reader.bytes.subarray(0, reader.latin1.lastIndexOf('\n') + 1);
  if (Buffer.byteLength(column) > column.length && !isUtf8(lines)) {
    throw invalidOption(`--column ${show(column)} would be written in UTF-8, which the input is not. Use only ASCII.`);
  }
  const splits = column.includes(separator) || /[\r\n]/.test(column);
  if (quotes === 'none' && splits) {
    throw invalidOption(`--column ${show(column)} would need quotes, which the input has not. Choose another name.`);
  }
  if (quotes === 'none' || !(splits || /[\s"',;|]/.test(column))) return column;
  return `"${quotes === 'backslash' ? column.replace(/["\\]/g, '\\$&') : column.replaceAll('"', '""')}"`;
}

/** Tells a row that repeats the header. In a table of one column, a value may well equal its name. */
function headerMatcher({ header, dialect }: Table, reader: Reader): (rows: Rows, row: number) => boolean {
  if (!header?.cells[1] || header.width < 2) return () => false;
  // Nearly every row is told apart by the bytes of its second field, without making a string.
  const names = new Rows(reader, dialect).scan(header.start, header.line, 1);
  const second = Buffer.from(reader.bytes.subarray(names.fieldStart(0, 1), names.fieldEnd(0, 1)));
  return (rows, row) => {
    const start = rows.fieldStart(row, 1);
    if (rows.fieldEnd(row, 1) - start !== second.length) return false;
    for (let at = 0; at < second.length; at++) if (reader.bytes[start + at] !== second[at]) return false;
    return header.cells.every((name, index) => name === rows.cell(row, index));
  };
}

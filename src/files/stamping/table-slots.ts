// Where IDs go in a table. A row whose place is in doubt is refused.
import { isUtf8 } from 'node:buffer';
import { invalidOption, show } from '../../checks.js';
import { labelOf } from '../io/label.js';
import { atLine, Tally } from '../messages.js';
import { indexesOfName, isNull } from '../reading/cells.js';
import { hasValues, indexOfColumn } from '../reading/header.js';
import type { Reader } from '../reading/reader.js';
import { type Dialect, Rows } from '../reading/scanner.js';
import { findShape } from '../reading/shape.js';
import { commentProblem, type Shape, Table } from '../reading/table.js';
import { KeptIds } from './kept-ids.js';
import { aroundId, otherName, type SlotOptions, Slots, type Stampable } from './slots.js';

const total = /^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt)\W*$/i;
const nullOrGap = `This blank line may be a null, as COPY writes one in a table of one column. To give it an ID, write "" or \\N on it, as COPY's NULL option can. Otherwise remove it.`;

interface Indexes {
  time?: number;
  /** The column whose blanks get IDs. Without one, a new column does. */
  fill?: number;
}

export async function tableSlots(reader: Reader, options: SlotOptions): Promise<Stampable> {
  const { column, fill, timeColumn } = options;
  const time = timeColumn === undefined ? undefined : { flag: '--time-column', name: timeColumn };
  const shape = await findShape(reader, options, { column: time });
  const { dialect, sample, header } = shape;
  const indexes: Indexes = { time: sample[0] && time && indexOfColumn(sample, header, time) };
  const [taken] = indexesOfName(header?.cells ?? [], column);
  if (taken !== undefined && !fill) {
    throw invalidOption(`The input already has a column ${show(header?.cells[taken])}. ${otherName}`);
  }
  if (fill && sample[0] && (taken !== undefined || /^\d+$/.test(column))) {
    indexes.fill = indexOfColumn(sample, header, { flag: '--column', name: column });
  }
  const [first, ...later] = sample.filter(({ line }) => header && line > header.line);
  const messages: string[] = [];
  if (header && header.line > sample[0].line)
    messages.push(`Line ${header.line} is the header. The lines above it are unchanged.`);
  const others = later.map(({ cells }) => ({ cells: cells.filter((_, index) => index !== indexes.fill) }));
  if (later.length > 1 && !hasValues(first) && others.every(hasValues)) {
    messages.push(
      `warning: Line ${first.line} got an ID, but unlike the next rows it has no number or date. It may hold units.`,
    );
  }
  const name = header && indexes.fill === undefined ? nameOf(column, dialect, reader) + dialect.separator : '';
  const above = reader.bytes.subarray(0, header?.start ?? 0);
  const names = reader.bytes.subarray(above.length, header?.nextStart ?? 0);
  return {
    separator: sample.some(({ width }) => width > 1) ? dialect.separator : '',
    opening: reader.encoded(Buffer.concat([Buffer.from(reader.mark), above, Buffer.from(name), names])),
    batches: batchesOf(reader, shape, indexes, options, messages),
    messages,
  };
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

async function* batchesOf(
  reader: Reader,
  shape: Shape,
  { time, fill }: Indexes,
  { column, use }: SlotOptions,
  messages: string[],
) {
  const { dialect, sample, header } = shape;
  const table = new Table(reader, shape);
  const kept = new KeptIds(column, use);
  const slots = new Slots(reader);
  const newField = shape.hasRowNames ? 1 : 0;
  const asNewField = aroundId('', dialect.separator);
  const inPlaceOfField = aroundId('', '');
  const emptyField = { before: labelOf(dialect.separator) };
  const repeatsHeader = headerMatcher(shape, reader);
  const hasComments = sample.some(({ line, cells }) => header && line < header.line && cells[0].startsWith('#'));
  const [onlySeparators, blank] = [new Tally(), new Tally()];
  // Python's csv module ends lines so on Windows. The blank lines that this makes are no nulls.
  const endsLinesTwice = reader.latin1.startsWith('\r\r\n', sample[0]?.nextStart - 1);
  let totalLine = 0;

  function add(rows: Rows, row: number): void {
    if (!table.fits(rows, row) || (fill ?? 0) >= rows.width(row)) throw new Error(table.misfit(rows, row));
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
    let row = 0;
    let last = -1;
    try {
      for (; row < rows.count; row++) {
        if (!rows.isBlank(row)) {
          if (blank.count > 0) break;
          add(rows, row);
          last = row;
        } else if (rows.width(row) > 1) {
          onlySeparators.add(rows.line(row));
          if (fill === undefined) slots.add(rows.start(row), rows.start(row), emptyField);
        } else if (table.width === 1 && !endsLinesTwice && rows.text(row).trim() === '') {
          blank.add(rows.line(row));
        }
      }
    } catch (error) {
      throw atLine(rows.line(row), error);
    }
    if (row < rows.count) throw atLine(blank.firstLine, nullOrGap);
    if (last >= 0) totalLine = total.test(rows.cells(last).find(Boolean) ?? '') ? rows.line(last) : 0;
  }

  for await (const rows of table.rows()) {
    slots.clear();
    addAll(rows);
    yield slots.cover(rows.start(0), rows.start(rows.count));
  }
  if (totalLine) messages.push(`warning: Line ${totalLine} got an ID, but it looks like a total.`);
  messages.push(...onlySeparators.report('had only separators, and got no ID.'));
  messages.push(...blank.report('came blank after the last value, and got no ID. Write "" on a line that is a null.'));
  messages.push(...kept.finish());
}

/** Tells a row that repeats the header. In a table of one column, a value may well equal its name. */
function headerMatcher({ header, dialect }: Shape, reader: Reader): (rows: Rows, row: number) => boolean {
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

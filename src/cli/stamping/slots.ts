// Finds the places in CSV or JSON Lines where IDs go, and refuses a row whose place is in doubt.
import { isUtf8 } from 'node:buffer';
import { invalidOption, show } from '../../checks.js';
import { type CsvRow, type Rows, readRows } from '../io/csv.js';
import { atLine, InputError } from '../io/input.js';
import { isJsonLines, keyOf, objectOf, readJsonLines, textAt } from '../io/json-lines.js';
import { filledWidthOf, hasExtraFields, Table, wrongWidth } from '../io/table.js';
import type { TextReader } from '../io/text.js';

export interface SlotOptions {
  column: string;
  timeColumn: string | undefined;
  headerLine: number | undefined;
}

export interface Slot {
  /** Where the ID goes in its text. */
  start: number;
  line: number;
  /** What follows the ID. */
  after: string;
  /** The row's cell in the time column, if there is one. */
  time: string;
}

export interface Slots {
  /** The output up to the first batch's text. */
  opening: string;
  /** What goes before each ID. */
  before: string;
  /** What the user should check. It is complete once the batches have been read. */
  doubts: string[];
  batches: AsyncIterable<Rows<Slot>>;
}

export async function findSlots(reader: TextReader, options: SlotOptions): Promise<Slots> {
  if (!(await isJsonLines(reader))) return csvSlots(reader, await Table.open(reader, options.headerLine), options);
  const before = reader.raw(`${JSON.stringify(options.column)}:"`);
  return { opening: reader.mark, before, doubts: [], batches: jsonBatches(reader, options) };
}

export function withIds({ text, rows }: Rows<Slot>, before: string, ids: string[]): string {
  if (ids.length !== rows.length) throw new InputError('The input changed while it was read. Run the command again.');
  let stamped = '';
  let from = 0;
  for (let index = 0; index < rows.length; index++) {
    const { start, after } = rows[index];
    stamped += text.slice(from, start) + before + ids[index] + after;
    from = start;
  }
  return stamped + text.slice(from);
}

async function* jsonBatches(reader: TextReader, { column, timeColumn }: SlotOptions): AsyncGenerator<Rows<Slot>> {
  for await (const { text, rows } of readJsonLines(reader)) {
    const slots = rows.map(({ start, line, source }) => {
      try {
        const object = objectOf(source);
        const taken = keyOf(object, column);
        if (taken !== undefined) throw new Error(`This line already has a key ${show(taken)}. ${otherName}`);
        const after = Object.keys(object).length > 0 ? '",' : '"';
        const time = timeColumn === undefined ? '' : textAt(source, object, timeColumn);
        return { start: text.indexOf('{', start) + 1, line, after, time };
      } catch (error) {
        throw atLine(line, error);
      }
    });
    yield { text, rows: slots };
  }
}

const total = /^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt)\W*$/i;
const otherName = 'Give the new one another name with --column.';

function csvSlots(reader: TextReader, table: Table, options: SlotOptions): Slots {
  const { separator, sample } = table;
  const { header, timeIndex } = sample.length > 0 ? findColumns(table, options) : {};
  const model = header ?? sample[0];
  const doubts: string[] = [];
  const batches = csvBatches(reader, table, { model, header, timeIndex, doubts });
  if (!header) return { opening: reader.mark, before: '', doubts, batches };

  const [taken] = table.columnsNamed(header, options.column);
  if (taken !== undefined) {
    throw invalidOption(`The input already has a column ${show(table.cell(header, taken))}. ${otherName}`);
  }
  const name = fieldOf(options.column, reader);
  if (options.headerLine === undefined && header !== sample[0]) {
    doubts.push(`Line ${header.line} was taken for the header. The lines above it are unchanged.`);
  }
  const first = sample[sample.indexOf(header) + 1];
  if (first && table.differsFromLater(first)) {
    doubts.push(`Line ${first.line} got an ID, but unlike the next rows it has no number or date. It may hold units.`);
  }
  return {
    opening: reader.mark + reader.drop(header.start, header.line) + name + separator,
    before: '',
    doubts,
    batches,
  };
}

function findColumns(table: Table, { timeColumn }: SlotOptions): { header?: CsvRow; timeIndex?: number } {
  if (timeColumn === undefined) return { header: table.header() };
  const timeIndex = table.numbered(timeColumn);
  if (timeIndex !== undefined) return { header: table.header(), timeIndex };
  const { header, index } = table.named('--time-column', timeColumn);
  return { header, timeIndex: index };
}

function fieldOf(name: string, reader: TextReader): string {
  const field = reader.raw(/[\s"',;|]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name);
  // The last line is left out, as it may end within a character.
  if (reader.raw(name) !== name && !isUtf8(reader.bytesOf(reader.text.slice(0, reader.text.lastIndexOf('\n') + 1)))) {
    throw invalidOption(`--column ${show(name)} would be written in UTF-8, which the input is not. Use only ASCII.`);
  }
  return field;
}

async function* csvBatches(
  reader: TextReader,
  table: Table,
  { model, header, timeIndex, doubts }: { model?: CsvRow; header?: CsvRow; timeIndex?: number; doubts: string[] },
): AsyncGenerator<Rows<Slot>> {
  const after = table.separator;
  const width = model?.fields.length ?? 0;
  const least = header ? filledWidthOf(header) : width;
  const headerLine = header?.line ?? 0;
  // In a table of one column, a value may well equal its name.
  const names = header && width > 1 ? table.cells(header) : [];
  const secondName = header?.fields[1]?.trimEnd();
  let last: CsvRow | undefined;
  for await (const { text, rows } of readRows(reader, table.separator)) {
    const slots: Slot[] = [];
    for (const row of rows) {
      const { start, line, fields } = row;
      if (line <= headerLine) continue;
      if (fields.length < least || hasExtraFields(row, width)) throw atLine(line, wrongWidth(row, width));
      if (secondName && fields[1].startsWith(secondName) && names.every((name, at) => name === table.cell(row, at))) {
        throw atLine(line, 'This row repeats the header, as in files that were joined. Remove it, or stamp each file.');
      }
      slots.push({ start, line, after, time: timeIndex === undefined ? '' : table.cell(row, timeIndex) });
    }
    last = rows.at(-1) ?? last;
    yield { text, rows: slots };
  }
  if (last && last.line > headerLine && total.test(table.cells(last).find(Boolean) ?? '')) {
    doubts.push(`Line ${last.line} got an ID, but it looks like a total.`);
  }
}

// Reads IDs in any form that `decode` and `verify` take: a list, a column, a key of JSON Lines, or 8 bytes each.
import { show } from '../../checks.js';
import { type Input, refuseContainer } from '../io/input.js';
import { InputError } from '../messages.js';
import { cellOf, defaultColumn, holdsNoData, indexesOfName } from '../reading/cells.js';
import { findHeader, indexOfColumn } from '../reading/header.js';
import { isJsonLines, noSuchKey, placeOf, readJsonLines, textAt } from '../reading/json-lines.js';
import type { JsonObject } from '../reading/json-object.js';
import { mostRows, Reader } from '../reading/reader.js';
import { describedRows, type SampleRow, sampleOf } from '../reading/sample.js';
import { wholeLines } from '../reading/scanner.js';
import { findShape } from '../reading/shape.js';
import { misfit, plainList, rowsOf, type Table } from '../reading/table.js';
import { IdBatch, type IdSource } from './batch.js';
import { hasSeveralColumns } from './spelling.js';

const idBytes = 8;

/** A batch for each chunk of the input. Each is overwritten by the next. */
export async function* readIds(input: Input, source: IdSource): AsyncGenerator<IdBatch> {
  const batch = new IdBatch(source, mostRows);
  const reader = new Reader(input);
  try {
    await reader.open(source.packed !== undefined);
    for await (const _ of fill(reader, source, batch)) {
      yield batch;
      batch.clear();
    }
  } finally {
    reader.close();
  }
}

/** Like each of the readers below, this fills the batch and then yields. */
async function* fill(reader: Reader, source: IdSource, batch: IdBatch) {
  const { packed, column: given, separator, headerLine } = source;
  const { isId } = source.spelling;
  if (packed) return yield* readPacked(reader, packed === 'uint64le', batch);
  const mayBeList = !given && !separator;
  // Whoever types wants each answer at once, and types no header.
  if (mayBeList && reader.input.isTerminal) return yield* readColumn(reader, plainList, 0, batch);
  if (await isJsonLines(reader, separator)) return yield* readKey(reader, given, batch);
  const list = mayBeList && (await findList(reader, headerLine, isId));
  if (list) return yield* readColumn(reader, list, 0, batch);
  const column = { flag: '--column', name: given ?? defaultColumn };
  const table = await findShape(reader, source, { column, isId });
  if (table.sample.length === 0) return;
  if (!given && indexesOfName(table.header?.cells ?? [], defaultColumn).length === 0) {
    throw new InputError(
      `The input has several columns, and none is named "${defaultColumn}". Choose one with --column NAME or --column N.`,
    );
  }
  yield* readColumn(reader, table, indexOfColumn(table.sample, table.header, column), batch);
}

/** Reads ahead only to the first ID, so that a slow pipe is answered at once. Undefined for a table. */
async function findList(reader: Reader, headerLine: number | undefined, isId: (cell: string) => boolean) {
  const holdsId = ({ cells }: SampleRow) => isId(cells[0]);
  const { rows } = await sampleOf(reader, wholeLines, { headerLine, lines: describedRows, isLast: holdsId });
  const sample = rows.filter(({ cells }) => !holdsNoData(cells[0]));
  const wide = sample.filter(({ cells }) => hasSeveralColumns(cells[0]));
  const first = sample.find(holdsId);
  // A number may be a line of a quoted field, or be in a row whose other cells are empty.
  const isInTable = ({ start, nextStart }: SampleRow) =>
    reader.textOf(0, start).split('"').length % 2 === 0 || hasSeveralColumns(reader.textOf(start, nextStart));
  if (wide.length > 0 && (!first || isInTable(first))) return undefined;
  return { ...plainList, ...findHeader(headerLine ? rows : sample, { headerLine, isId }) };
}

async function* readColumn(reader: Reader, table: Table, index: number, batch: IdBatch) {
  for await (const rows of rowsOf(reader, table)) {
    for (let row = 0; row < rows.count; row++) {
      const line = rows.line(row);
      const width = rows.width(row);
      // A separator too many moves every later field, so that another number could pass for the ID.
      const misplaced = index >= width || (index > 0 && rows.hasFieldsBeyond(row, table.width));
      if (!misplaced && batch.addPlain(reader.view, rows.fieldStart(row, index), rows.fieldEnd(row, index), line))
        continue;
      if (rows.isBlank(row) || (width === 1 && holdsNoData(rows.cell(row, 0)))) continue;
      if (misplaced) batch.refuse(line, misfit(table, rows, row));
      else batch.add(rows.cell(row, index), line);
    }
    yield;
  }
}

function readKey(reader: Reader, given: string | undefined, batch: IdBatch): AsyncGenerator<unknown> {
  const column = given ?? defaultColumn;
  const noDefault = new InputError(`The input is JSON Lines with no key "${column}". Name the ID's key with --column.`);
  let isKnown = given !== undefined;
  function visit(object: JsonObject, line: number): void {
    const place = placeOf(object, column);
    const { parent, member } = place;
    if (member < 0) throw isKnown ? noSuchKey(place, column) : noDefault;
    isKnown = true;
    const start = parent.valueStart(member);
    // A bare word is no ID, though its letters may be digits of the format.
    const quote = Number(reader.bytes[start] === 0x22);
    const isWord = reader.bytes[start] > 0x39;
    if (!isWord && batch.addPlain(reader.view, start + quote, parent.valueEnd(member) - quote, line)) return;
    const text = textAt(place);
    if (text === null) throw new InputError(`${show(parent.key(member))} is null, not a string or a number.`);
    batch.add(cellOf(text), line);
  }
  return readJsonLines(reader, visit, (line, problem) => {
    if (problem === noDefault) throw problem;
    batch.refuse(line, problem);
  });
}

/** The reader's `line` counts IDs. */
async function* readPacked(reader: Reader, littleEndian: boolean, batch: IdBatch) {
  const [highAt, lowAt] = littleEndian ? [4, 0] : [0, 4];
  while (reader.length >= idBytes || (await reader.more())) {
    const { view, start, line } = reader;
    const count = Math.min(mostRows, Math.floor(reader.length / idBytes));
    for (let index = 0, at = start; index < count; index++, at += idBytes) {
      const high = view.getUint32(at + highAt, littleEndian);
      if (batch.addWords(high, view.getUint32(at + lowAt, littleEndian), line + index)) continue;
      batch.add(view.getBigUint64(at, littleEndian), line + index);
    }
    // A real ID can start with any bytes, so a signature counts only beside IDs that do not fit.
    if (line === 1 && batch.problems.length > 0) refuseContainer(reader.bytes);
    reader.drop(start + count * idBytes, line + count);
    yield;
  }
  if (reader.length === 0) return;
  batch.refuse(
    reader.line,
    `The input ends after ${reader.length} of an ID's 8 bytes. It is cut short, or in another --format.`,
  );
  yield;
}

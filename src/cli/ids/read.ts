// Reads IDs from an input in any form that `decode` and `verify` take.
import { checkChoice, invalidOption } from '../../checks.js';
import { type StreamFormat, streamFormats } from '../../layout/bytes.js';
import type { Layout } from '../../layout/index.js';
import { type FlagValues, headerLineFlag } from '../flags.js';
import { cellOf, defaultColumn } from '../io/cells.js';
import { type Input, InputError, refuseContainer } from '../io/input.js';
import { isJsonLines, type JsonObject, keyOf, objectOf, readJsonLines, textAt } from '../io/json-lines.js';
import { TextReader } from '../io/text.js';
import { layoutFlags, layoutHelp, layoutOf } from '../layout-flags.js';
import { IdBatch } from './batch.js';
import { headerLineOf, isTable, leadingCells, readList } from './list.js';

export const readFlags = {
  column: { type: 'string' },
  'header-line': { type: 'string' },
  format: { type: 'string' },
  ...layoutFlags,
} as const;

export const readHelp = `  --column NAME|N      read a column of CSV, or a key of JSON Lines (default ${defaultColumn})
  --header-line N      the line of the header, if it is not found; 0 for none
  --format FORMAT      decimal (default), hex, base32, base62, uint64le or uint64be
${layoutHelp}`;

const idBytes = 8;

export class IdSource {
  readonly layout: Layout;
  readonly isPacked: boolean;
  readonly #format: StreamFormat;
  readonly #column: string | undefined;
  readonly #headerLine: number | undefined;
  readonly #batch: IdBatch;

  constructor(values: FlagValues<typeof readFlags>) {
    const format = checkChoice('--format', values.format ?? 'decimal', streamFormats);
    this.layout = layoutOf(values);
    this.isPacked = isPacked(format);
    this.#format = format;
    this.#column = values.column;
    this.#headerLine = headerLineFlag(values['header-line']);
    this.#batch = new IdBatch(this.layout, isPacked(format) ? 'decimal' : format);
    if (this.isPacked && (this.#column ?? this.#headerLine) !== undefined) {
      throw invalidOption(`--format ${format} has no columns or lines, so leave out --column and --header-line.`);
    }
  }

  /** What a batch's `lines` count. */
  get unit(): string {
    return this.isPacked ? 'position' : 'line';
  }

  ofArguments(texts: string[]): IdBatch {
    for (const text of texts) this.#batch.add(cellOf(text), 0);
    return this.#batch;
  }

  /** A batch for each chunk of the input. Each is overwritten by the next. */
  async *read(input: Input): AsyncGenerator<IdBatch> {
    if (input.isTerminal) process.stderr.write('Reading IDs from the keyboard, one a line. Ctrl-D ends.\n');
    for await (const _ of this.#fill(input)) {
      yield this.#batch;
      this.#batch.clear();
    }
  }

  async *#fill(input: Input): AsyncGenerator<void> {
    const format = this.#format;
    const column = this.#column;
    const headerLine = this.#headerLine;
    const batch = this.#batch;
    if (isPacked(format)) return yield* readPacked(input.read(), format === 'uint64le', batch);
    const reader = new TextReader(input.read());
    try {
      // Whoever types wants each answer at once, and types no header.
      if (input.isTerminal && column === undefined) return yield* readList(reader, batch, 0);
      if (await isJsonLines(reader)) return yield* readKey(reader, column, batch);
      if (column === undefined) {
        const cells = await leadingCells(reader, format);
        if (!isTable(cells, format)) return yield* readList(reader, batch, headerLine ?? headerLineOf(cells, format));
      }
      yield* (await import('./column.js')).readColumn(reader, column, format, batch, headerLine);
    } finally {
      reader.close();
    }
  }
}

function isPacked(format: StreamFormat): format is 'uint64le' | 'uint64be' {
  return format === 'uint64le' || format === 'uint64be';
}

async function* readKey(reader: TextReader, given: string | undefined, batch: IdBatch) {
  let key = given;
  for await (const { rows } of readJsonLines(reader)) {
    for (const { line, source } of rows) {
      let object: JsonObject | undefined;
      try {
        object = objectOf(source);
        key ??= keyOf(object, defaultColumn) && defaultColumn;
        if (key) batch.add(cellOf(textAt(source, object, key)), line);
      } catch (error) {
        batch.refuse(line, error);
      }
      if (object && !key)
        throw new InputError(
          `The input is JSON Lines with no key "${defaultColumn}". Name the ID's key with --column.`,
        );
    }
    yield;
  }
}

async function* readPacked(chunks: AsyncIterable<Buffer>, littleEndian: boolean, batch: IdBatch) {
  const [highAt, lowAt] = littleEndian ? [4, 0] : [0, 4];
  let position = 1;
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const first = position === 1;
    let at = 0;
    for (; at + idBytes <= bytes.length; at += idBytes, position++) {
      const high = view.getUint32(at + highAt, littleEndian);
      if (!batch.addWords(high, view.getUint32(at + lowAt, littleEndian), position)) {
        batch.add(view.getBigUint64(at, littleEndian), position);
      }
    }
    // A real ID can start with any bytes, so they count only beside IDs that do not fit.
    if (first && batch.problems.length > 0) refuseContainer(bytes);
    rest = bytes.subarray(at);
    yield;
  }
  if (rest.length === 0) return;
  batch.refuse(
    position,
    `The input ends after ${rest.length} of an ID's 8 bytes. It is cut short, or in another --format.`,
  );
  yield;
}

// Reads IDs from an input in any form that `decode` and `verify` take.
import type { StreamFormat } from '../../layout/bytes.js';
import type { Layout } from '../../layout/index.js';
import { type Input, refuseContainer } from '../io/input.js';
import { cellOf } from '../reading/cells.js';
import { isJsonLines } from '../reading/json-lines.js';
import { Reader } from '../reading/reader.js';
import { wholeLines } from '../reading/scanner.js';
import { IdBatch } from './batch.js';
import { type ColumnOptions, readColumn, readKey, readText } from './column.js';
import { plainSpelling, prefixedSpelling } from './spelling.js';

export interface IdSourceOptions extends ColumnOptions {
  layout: Layout;
  format: StreamFormat;
  prefix?: string;
  /** For opaque IDs with that prefix, with commas between the keys. */
  keyList?: string;
}

const idBytes = 8;

export const isPacked = (format: StreamFormat) => format === 'uint64le' || format === 'uint64be';

export class IdSource {
  readonly layout: Layout;
  /** What a batch's `lines` count. */
  readonly unit: 'line' | 'position';
  readonly #options: IdSourceOptions;
  readonly #batch: IdBatch;

  constructor(options: IdSourceOptions) {
    const { layout, format, prefix, keyList } = options;
    this.layout = layout;
    this.unit = isPacked(format) ? 'position' : 'line';
    this.#options = options;
    const spelling = prefix ? prefixedSpelling(prefix, keyList) : plainSpelling(isPacked(format) ? 'decimal' : format);
    this.#batch = new IdBatch(layout, spelling);
  }

  ofArguments(texts: string[]): IdBatch {
    for (const text of texts) this.#batch.add(cellOf(text), 0);
    return this.#batch;
  }

  /** A batch for each chunk of the input. Each is overwritten by the next. */
  async *read(input: Input): AsyncGenerator<IdBatch> {
    for await (const _ of this.#fill(input, this.#batch)) {
      yield this.#batch;
      this.#batch.clear();
    }
  }

  async *#fill(input: Input, batch: IdBatch): AsyncGenerator<unknown> {
    const { format, column, separator } = this.#options;
    if (isPacked(format)) return yield* readPacked(input.read(true), format === 'uint64le', batch);
    const reader = new Reader(input);
    try {
      await reader.open();
      // Whoever types wants each answer at once, and types no header.
      if (input.isTerminal && !column && !separator)
        yield* readColumn(reader, { dialect: wholeLines, sample: [] }, 0, batch);
      else if (await isJsonLines(reader, separator)) yield* readKey(reader, column, batch);
      else yield* readText(reader, this.#options, batch);
    } finally {
      reader.close();
    }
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

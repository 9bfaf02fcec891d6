// Reads IDs from an input in any form that `decode` and `verify` take.
import type { StreamFormat } from '../../layout/bytes.js';
import type { Layout } from '../../layout/index.js';
import { type Input, refuseContainer } from '../io/input.js';
import { cellOf } from '../reading/cells.js';
import { isJsonLines } from '../reading/json-lines.js';
import { mostRows, Reader } from '../reading/reader.js';
import { wholeLines } from '../reading/scanner.js';
import { IdBatch } from './batch.js';
import { type ColumnOptions, readColumn, readKey, readText } from './column.js';
import { type IdSpelling, plainSpelling, prefixedSpelling } from './spelling.js';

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
  readonly #spelling: IdSpelling;

  constructor(options: IdSourceOptions) {
    const { layout, format, prefix, keyList } = options;
    this.layout = layout;
    this.unit = isPacked(format) ? 'position' : 'line';
    this.#options = options;
    this.#spelling = prefix ? prefixedSpelling(prefix, keyList) : plainSpelling(isPacked(format) ? 'decimal' : format);
  }

  ofArguments(texts: string[]): IdBatch {
    const batch = new IdBatch(this.layout, this.#spelling, texts.length);
    for (const text of texts) batch.add(cellOf(text), 0);
    return batch;
  }

  /** A batch for each chunk of the input. Each is overwritten by the next. */
  async *read(input: Input): AsyncGenerator<IdBatch> {
    const batch = new IdBatch(this.layout, this.#spelling, mostRows);
    const reader = new Reader(input, isPacked(this.#options.format));
    try {
      for await (const _ of await this.#filler(reader, input.isTerminal, batch)) {
        yield batch;
        batch.clear();
      }
    } finally {
      reader.close();
    }
  }

  async #filler(reader: Reader, isTyped: boolean, batch: IdBatch): Promise<AsyncGenerator<unknown>> {
    const { format, column, separator } = this.#options;
    if (isPacked(format)) return readPacked(reader, format === 'uint64le', batch);
    await reader.open();
    // Whoever types wants each answer at once, and types no header.
    if (isTyped && !column && !separator) return readColumn(reader, { dialect: wholeLines, sample: [] }, 0, batch);
    return (await isJsonLines(reader, separator))
      ? readKey(reader, column, batch)
      : readText(reader, this.#options, batch);
  }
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

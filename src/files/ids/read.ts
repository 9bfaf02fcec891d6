// Reads IDs from an input in any form that `decode` and `verify` take.
import { checkChoice, invalidOption, show } from '../../checks.js';
import type { FlagValues } from '../../cli/flags.js';
import { layoutFlags, layoutHelp, layoutOf } from '../../cli/layout-flags.js';
import { type StreamFormat, streamFormats } from '../../layout/bytes.js';
import type { Layout } from '../../layout/index.js';
import { type Input, InputError, refuseContainer } from '../io/input.js';
import { complain } from '../io/output.js';
import { cellOf, defaultColumn } from '../reading/cells.js';
import { isBlankLine, noSuchKey, objectOf, type Place, placeOf, readJsonLines, textAt } from '../reading/json-lines.js';
import { Reading } from '../reading/open.js';
import { type ReadOptions, readOptionsOf, tableFlags, tableHelp } from '../reading/options.js';
import type { Reader } from '../reading/reader.js';
import { IdBatch } from './batch.js';
import { readColumn } from './column.js';
import { listHeaderLine, readList } from './list.js';
import { plainSpelling, prefixedSpelling, type Spelling } from './spelling.js';

export const readFlags = {
  column: { type: 'string' },
  ...tableFlags,
  format: { type: 'string' },
  prefix: { type: 'string' },
  ...layoutFlags,
} as const;

export const readHelp = `  --column NAME|N      read a column of CSV, or a key or path (data.id) of JSON Lines
                       (default ${defaultColumn})
${tableHelp}
  --format FORMAT      decimal (default), hex, base32, base62, uint64le or uint64be
  --prefix NAME        read IDs like usr_0x4p5a9y9bc00; opaque ones need their keys
                       in FLAKEPOOL_ID_KEYS, with commas between them
${layoutHelp}`;

const idBytes = 8;

export class IdSource {
  readonly layout: Layout;
  readonly isPacked: boolean;
  readonly #format: StreamFormat;
  readonly #column: string | undefined;
  readonly #options: ReadOptions;
  readonly #spelling: Spelling;
  readonly #batch: IdBatch;

  constructor(values: FlagValues<typeof readFlags>) {
    const format = checkChoice('--format', values.format ?? 'decimal', streamFormats);
    this.layout = layoutOf(values);
    this.isPacked = isPacked(format);
    this.#format = format;
    this.#column = values.column;
    this.#options = readOptionsOf(values);
    const textFlags = ['column', 'header-line', 'separator', 'quotes'] as const;
    const needless = textFlags.find((flag) => this.isPacked && values[flag] !== undefined);
    if (needless) throw invalidOption(`--format ${format} has no columns or lines, so leave out --${needless}.`);
    if (values.prefix !== undefined && values.format !== undefined) {
      throw invalidOption('IDs with a --prefix have one form, so leave out --format.');
    }
    this.#spelling =
      values.prefix === undefined
        ? plainSpelling(isPacked(format) ? 'decimal' : format)
        : prefixedSpelling(values.prefix, process.env.FLAKEPOOL_ID_KEYS);
    this.#batch = new IdBatch(this.layout, this.#spelling);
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
    const batch = this.#batch;
    const { isId } = this.#spelling;
    if (isPacked(format)) return yield* readPacked(input.read(true), format === 'uint64le', batch);
    const reading = new Reading(input, this.#options);
    const { reader } = reading;
    const mayBeList = (column ?? this.#options.separator) === undefined;
    try {
      // Whoever types wants each answer at once, and types no header.
      if (input.isTerminal && mayBeList) return yield* readList(reader, batch, 0);
      if (await reading.isJsonLines()) return yield* readKey(reader, column, batch);
      const headerLine = mayBeList ? await listHeaderLine(reading, isId) : undefined;
      if (headerLine !== undefined) return yield* readList(reader, batch, headerLine);
      yield* readColumn(reading, column, isId, batch);
    } finally {
      reading.close();
      await complain(reading.doubts.map((doubt) => `warning: ${input.name}: ${doubt}`));
    }
  }
}

function isPacked(format: StreamFormat): format is 'uint64le' | 'uint64be' {
  return format === 'uint64le' || format === 'uint64be';
}

async function* readKey(reader: Reader, given: string | undefined, batch: IdBatch) {
  const name = given ?? defaultColumn;
  let isKnown = given !== undefined;
  for await (const lines of readJsonLines(reader)) {
    for (let row = 0; row < lines.count; row++) {
      const source = lines.textOf(lines.start(row), lines.end(row));
      if (isBlankLine(source)) continue;
      let place: Place | undefined;
      try {
        place = placeOf(objectOf(source), name);
        if (!place.exists) throw noSuchKey(place, name);
        isKnown = true;
        const text = textAt(source, place);
        if (text === null) batch.refuse(lines.line(row), `${show(place.key)} is null, not a string or a number.`);
        else batch.add(cellOf(text), lines.line(row));
      } catch (error) {
        batch.refuse(lines.line(row), error);
      }
      if (place && !isKnown) {
        throw new InputError(`The input is JSON Lines with no key "${name}". Name the ID's key with --column.`);
      }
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

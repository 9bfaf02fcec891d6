import { type BigIntStats, closeSync, createReadStream, fstatSync, openSync, readSync, statSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { isatty } from 'node:tty';
import { invalidOption } from '../../checks.js';
import { InputError } from '../messages.js';
import { type Access, causeOf } from './output.js';

/** Where a command's data comes from. */
export interface Input {
  readonly name: string;
  readonly isTerminal: boolean;
  /** In bytes. Only a regular file has one, and only such a file can be read twice. */
  readonly size?: number;
  /** Who may read the input, if it is a regular file. */
  readonly access?: Access;
  /** How much of `size` the latest reading has had. */
  bytesRead: number;
  /**
   * Unpacks gzip. A chunk may be overwritten by the next. Reading a regular file gives the event loop no turn.
   * `isPacked` is for bytes that are not text.
   */
  read(isPacked?: boolean): AsyncIterable<Buffer>;
}

// From 128 KiB on, each string made of a chunk is fresh pages from the system.
const chunkBytes = 112 * 1024;

export const standardInput = 'standard input';

export function openInput(path: string | undefined): Input {
  if (path === undefined || path === '-') {
    const stats = fstatSync(0, { bigint: true });
    // Node would read a directory as an empty file.
    if (stats.isDirectory()) throw invalidOption('Standard input is a directory. Give a file.');
    const open = () => (stats.isFile() ? readBlocking(0, Number.POSITIVE_INFINITY) : process.stdin);
    return inputOf({ name: standardInput, isTerminal: isatty(0), access: accessOf(stats) }, open);
  }
  const stats = statsOf(path);
  const size = stats.isFile() ? Number(stats.size) : undefined;
  const open = () => (size === undefined ? createReadStream(path) : readFile(path, size));
  return inputOf({ name: path, isTerminal: false, size, access: accessOf(stats) }, open);
}

function inputOf(facts: Omit<Input, 'read' | 'bytesRead'>, open: () => Readable | Generator<Buffer>): Input {
  async function* chunksOf(source: Readable | Generator<Buffer>): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of source) {
        input.bytesRead += chunk.length;
        yield chunk;
      }
    } catch (error) {
      throw readFailure(facts.name, error);
    }
  }

  async function* read(isPacked = false): AsyncGenerator<Buffer> {
    const source = open();
    input.bytesRead = 0;
    try {
      yield* unpacked(chunksOf(source), facts.name, isPacked);
    } finally {
      // Unpacking reads ahead, and that read would keep the process waiting on a silent pipe.
      if ('destroy' in source) source.destroy();
      else source.return(undefined);
    }
  }

  const input = { ...facts, bytesRead: 0, read };
  return input;
}

const gzipSignature = Buffer.of(0x1f, 0x8b, 0x08);

async function* unpacked(chunks: AsyncGenerator<Buffer>, name: string, isPacked: boolean): AsyncGenerator<Buffer> {
  let first: Buffer = Buffer.alloc(0);
  const isUndecided = () =>
    first.length < gzipSignature.length && first.equals(gzipSignature.subarray(0, first.length));
  while (isUndecided()) {
    const { done, value } = await chunks.next();
    if (done) break;
    first = Buffer.concat([first, value]);
  }
  async function* all(): AsyncGenerator<Buffer> {
    if (first.length > 0) yield first;
    yield* chunks;
  }
  // A failed export may leave too little to go by, and must not pass for one with no rows.
  const isGzip = isUndecided() ? /\.gz$/i.test(name) : first.subarray(0, gzipSignature.length).equals(gzipSignature);
  if (!isGzip) return yield* all();
  const { gunzipped, inflates } = await import('./gzip.js');
  // A packed ID can start with any bytes.
  yield* isPacked && !isUndecided() && !inflates(first) ? all() : gunzipped(all());
}

/** In lower case, and from before a `.gz`: `csv` for `Rows.CSV.gz`. */
export function extensionOf(path: string): string {
  return /\.(\w+)$/.exec(path.replace(/\.gz$/i, ''))?.[1].toLowerCase() ?? '';
}

/** Stopping at the size keeps two readings alike, and ends `stamp rows.csv >> rows.csv`. */
function* readFile(path: string, size: number): Generator<Buffer> {
  const fd = openSync(path, 'r');
  try {
    yield* readBlocking(fd, size);
  } finally {
    closeSync(fd);
  }
}

/** For a regular file, which cannot stall. Handing each read to a thread would cost more than the read. */
function* readBlocking(fd: number, most: number): Generator<Buffer> {
  const chunk = Buffer.allocUnsafe(chunkBytes);
  for (let left = most; left > 0; ) {
    const length = readSync(fd, chunk, 0, Math.min(left, chunkBytes), null);
    if (length === 0) return;
    left -= length;
    yield chunk.subarray(0, length);
  }
}

const accessOf = (stats: BigIntStats) =>
  stats.isFile() ? { mode: Number(stats.mode), gid: Number(stats.gid) } : undefined;

function statsOf(path: string): BigIntStats {
  try {
    // A bigint stat, for the reason that `hasReader` gives.
    const stats = statSync(path, { bigint: true });
    if (!stats.isDirectory()) return stats;
  } catch (error) {
    throw readFailure(path, error);
  }
  throw invalidOption(`${path} is a directory. Give a file.`);
}

function readFailure(name: string, error: unknown): Error {
  return new Error(`Cannot read ${name}: ${causeOf(error)}.`, { cause: error });
}

/** The first bytes of files that are no data until another program has unpacked them. */
const containers: [start: string, problem: string][] = [
  ['\x1f\x8b\x08', 'is compressed with gzip twice. Pipe it through zcat.'],
  ['\x28\xb5\x2f\xfd', 'is compressed with zstd. Pipe it through zstd -dc.'],
  ['\xfd7zXZ', 'is compressed with xz. Pipe it through xz -dc.'],
  ['BZh91AY', 'is compressed with bzip2. Pipe it through bzip2 -dc.'],
  ['PK\x03\x04', 'is a zip archive or a spreadsheet. Unpack it, or save it as CSV.'],
  ['PAR1\x15', "is a Parquet file. DuckDB can key and check it: see docs/examples/parquet.js in flakepool's package."],
];

export const longestSignature = Math.max(...containers.map(([start]) => start.length));

export function refuseContainer(firstBytes: Buffer): void {
  const text = firstBytes.toString('latin1', 0, longestSignature);
  const found = containers.find(([start]) => text.startsWith(start));
  if (found) throw new InputError(`The input ${found[1]}`);
}

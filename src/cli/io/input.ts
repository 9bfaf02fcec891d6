import { closeSync, createReadStream, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { isatty } from 'node:tty';
import { invalidOption } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { causeOf } from './output.js';

/** Where a command's data comes from. */
export interface Input {
  readonly name: string;
  readonly isTerminal: boolean;
  /** In bytes. Only a regular file has one, and only such a file can be read twice. */
  readonly size?: number;
  /** Reading a regular file gives the event loop no turn. */
  read(): AsyncIterable<Buffer>;
}

const chunkBytes = 65_536;

/** What is wrong with an input's content. Unlike wrong usage, it exits 1. */
export class InputError extends Error {
  readonly code = 'ERR_INVALID_INPUT';
}

export function atLine(line: number, problem: unknown): InputError {
  return new InputError(`line ${line}: ${messageOf(problem)}`);
}

export function openInput(path: string | undefined): Input {
  if (path === undefined || path === '-') {
    const name = 'standard input';
    const stats = fstatSync(0, { bigint: true });
    // Node would read a directory as an empty file.
    if (stats.isDirectory()) throw invalidOption('Standard input is a directory. Give a file.');
    const read = () => chunksOf(name, stats.isFile() ? readBlocking(0, Number.POSITIVE_INFINITY) : process.stdin);
    return { name, isTerminal: isatty(0), read };
  }
  const size = sizeOf(path);
  const read = () => chunksOf(path, size === undefined ? createReadStream(path) : readFile(path, size));
  return { name: path, isTerminal: false, size, read };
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
  for (let left = most; left > 0; ) {
    const chunk = Buffer.allocUnsafe(Math.min(left, chunkBytes));
    const length = readSync(fd, chunk);
    if (length === 0) return;
    left -= length;
    yield chunk.subarray(0, length);
  }
}

function sizeOf(path: string): number | undefined {
  try {
    // A bigint stat, for the reason that `hasReader` gives.
    const stats = statSync(path, { bigint: true });
    if (!stats.isDirectory()) return stats.isFile() ? Number(stats.size) : undefined;
  } catch (error) {
    throw readFailure(path, error);
  }
  throw invalidOption(`${path} is a directory. Give a file.`);
}

async function* chunksOf(name: string, stream: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* stream;
  } catch (error) {
    throw readFailure(name, error);
  }
}

function readFailure(name: string, error: unknown): Error {
  return new Error(`Cannot read ${name}: ${causeOf(error)}.`, { cause: error });
}

/** The first bytes of files that are no data until another program has unpacked them. */
const containers: [start: string, problem: string][] = [
  ['\x1f\x8b\x08', 'is compressed with gzip. Pipe it through zcat.'],
  ['\x28\xb5\x2f\xfd', 'is compressed with zstd. Pipe it through zstd -dc.'],
  ['\xfd7zXZ', 'is compressed with xz. Pipe it through xz -dc.'],
  ['BZh91AY', 'is compressed with bzip2. Pipe it through bzip2 -dc.'],
  ['PK\x03\x04', 'is a zip archive or a spreadsheet. Unpack it, or save it as CSV.'],
  ['PAR1\x15', 'is a Parquet file. Export it as CSV.'],
];

export const longestSignature = Math.max(...containers.map(([start]) => start.length));

export function refuseContainer(firstBytes: Buffer): void {
  const text = firstBytes.toString('latin1', 0, longestSignature);
  const found = containers.find(([start]) => text.startsWith(start));
  if (found) throw new InputError(`The input ${found[1]}`);
}

import { type BigIntStats, closeSync, createReadStream, fstatSync, openSync, readSync, statSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { isatty } from 'node:tty';
import { invalidOption } from '../../checks.js';
import { InputError } from '../messages.js';
import { type Access, causeOf } from './output.js';

/** Where a command's data comes from. */
export interface Input {
  name: string;
  isTerminal?: boolean;
  /** In bytes. Only a named regular file has one. It can be read twice, and reading ahead in it never waits. */
  size?: number;
  /** Who may read the input, if it is a regular file. */
  access?: Access;
  /** A chunk may be overwritten by the next. Reading a regular file gives the event loop no turn. */
  read(): Readable | Generator<Buffer>;
}

// From 128 KiB on, each string made of a chunk is fresh pages from the system.
const chunkBytes = 112 * 1024;

export const standardInput = 'standard input';

/** With no path, or -, this is standard input. */
export function openInput(path = '-'): Input {
  const name = path === '-' ? standardInput : path;
  let stats: BigIntStats;
  try {
    // A bigint stat, for the reason that `outputTo` gives.
    stats = path === '-' ? fstatSync(0, { bigint: true }) : statSync(path, { bigint: true });
  } catch (error) {
    throw readFailure(name, error);
  }
  if (stats.isDirectory()) throw invalidOption(`${name} is a directory. Give a file.`);
  const access = stats.isFile() ? { mode: Number(stats.mode), gid: Number(stats.gid) } : undefined;
  if (path === '-') return { name, access, isTerminal: isatty(0), read: () => (access ? readFile() : process.stdin) };
  const size = access && Number(stats.size);
  return { name, access, size, read: () => (access ? readFile(path, size) : createReadStream(path)) };
}

/** In lower case, and from before a `.gz`: `csv` for `Rows.CSV.gz`. */
export function extensionOf(path: string): string {
  return /\.(\w+)$/.exec(path.replace(/\.gz$/i, ''))?.[1].toLowerCase() ?? '';
}

/**
 * A regular file cannot stall, and handing each read to a thread would cost more than the read. Stopping at the size
 * keeps two readings alike, and ends `stamp rows.csv >> rows.csv`.
 */
function* readFile(path?: string, size = Number.POSITIVE_INFINITY): Generator<Buffer> {
  const fd = path ? openSync(path, 'r') : 0;
  const chunk = Buffer.allocUnsafe(chunkBytes);
  try {
    for (let left = size; left > 0; ) {
      const length = readSync(fd, chunk, 0, Math.min(left, chunkBytes), null);
      if (length === 0) return;
      left -= length;
      yield chunk.subarray(0, length);
    }
  } finally {
    if (path) closeSync(fd);
  }
}

export function readFailure(name: string, error: unknown): Error {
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

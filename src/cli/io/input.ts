import { createReadStream, fstatSync, statSync } from 'node:fs';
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
  read(): AsyncIterable<Buffer>;
}

/** What is wrong with an input's content. Unlike wrong usage, it exits 1. */
export class InputError extends Error {}

export function atLine(line: number, problem: unknown): InputError {
  return new InputError(`line ${line}: ${messageOf(problem)}`);
}

export function openInput(path: string | undefined): Input {
  if (path === undefined || path === '-') {
    // Node would read a directory as an empty file.
    if (fstatSync(0, { bigint: true }).isDirectory())
      throw invalidOption('Standard input is a directory. Give a file.');
    const name = 'standard input';
    return { name, isTerminal: isatty(0), read: () => chunksOf(name, process.stdin) };
  }
  const size = sizeOf(path);
  // Stopping at the size keeps two readings alike, and ends `stamp rows.csv >> rows.csv`.
  const end = size ? size - 1 : undefined;
  return { name: path, isTerminal: false, size, read: () => chunksOf(path, createReadStream(path, { end })) };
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

async function* chunksOf(name: string, stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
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

import { fstatSync, write } from 'node:fs';
import { isatty } from 'node:tty';
import { getSystemErrorMap, promisify } from 'node:util';
import { messageOf } from '../errors.js';

/** Where a command's data goes. One write at a time; its bytes may be reused once it settles. */
export interface Output {
  readonly isTerminal: boolean;
  write(bytes: Uint8Array): Promise<void>;
  /** Says that the data is whole. */
  finish(): Promise<void>;
  /** Takes back what can be taken back. It does nothing after `finish`. */
  discard(): void;
}

/** The other end of a pipe has closed. That ends a command, and is no failure. */
export class ReaderGone extends Error {}

const writeSome = promisify(write);

export function writeFailure(name: string, error: unknown): Error {
  const { code, errno = 0 } = error as NodeJS.ErrnoException;
  if (code === 'EPIPE' || code === 'ECONNRESET') return new ReaderGone();
  const description = getSystemErrorMap().get(errno)?.[1];
  const cause = description ? `${description} (${code})` : messageOf(error);
  return new Error(`Cannot write to ${name}: ${cause}.`, { cause: error });
}

/** A nearly full disk takes part of a write, and reports the trouble only on the next. */
export async function writeAll(fd: number, bytes: Uint8Array, name: string): Promise<void> {
  try {
    for (let at = 0; at < bytes.length; ) at += (await writeSome(fd, bytes, at, bytes.length - at)).bytesWritten;
  } catch (error) {
    throw writeFailure(name, error);
  }
}

export function standardOutput(): Output {
  const name = 'standard output';
  const isTerminal = isatty(1);
  const stats = fstatSync(1);
  const output = { isTerminal, finish: async () => {}, discard() {} };
  // For files, `process.stdout` drops the rest of a partial write without a word.
  if (stats.isFile() || (stats.isCharacterDevice() && !isTerminal)) {
    return { ...output, write: (bytes) => writeAll(1, bytes, name) };
  }
  // The write's callback gets the same error.
  process.stdout.on('error', () => {});
  return {
    ...output,
    write: (bytes) =>
      new Promise((resolve, reject) => {
        process.stdout.write(bytes, (error) => (error ? reject(writeFailure(name, error)) : resolve()));
      }),
  };
}

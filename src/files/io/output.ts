import { fstatSync, type Stats, write, writeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { getSystemErrorMap, promisify } from 'node:util';
import { messageOf, withoutPasswords } from '../../errors.js';

/** Where a command's data goes. One write at a time; its bytes may be reused once it settles. */
export interface Output {
  readonly isTerminal: boolean;
  /** A terminal or a pipe, as against a file. A write to one may wait for ever. */
  readonly hasReader: boolean;
  write(bytes: Uint8Array): Promise<void>;
  /** Says that the data is whole. */
  finish(): Promise<void>;
  /** Only where nobody gets the data before `finish`. It takes the data back, so a backfill's IDs were never used. */
  discard?(): void;
}

/** Who may read a file. */
export type Access = Pick<Stats, 'mode' | 'gid'>;

/** The other end of a pipe has closed. That ends a command, and is no failure. */
export class ReaderGone extends Error {}

const writeSome = promisify(write);

/** A system error in words, without the call and the path that Node adds. */
export function causeOf(error: unknown): string {
  const { code, errno = 0 } = error as NodeJS.ErrnoException;
  const description = getSystemErrorMap().get(errno)?.[1];
  return description ? `${description} (${code})` : messageOf(error);
}

export function writeFailure(name: string, error: unknown): Error {
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'EPIPE' || code === 'ECONNRESET') return new ReaderGone();
  return new Error(`Cannot write to ${name}: ${causeOf(error)}.`, { cause: error });
}

/** Writes lines to standard error. Whoever has many waits for them, so that they cannot pile up behind a slow reader. */
export async function tell(...messages: string[]): Promise<void> {
  // On a terminal, the cursor may be at the end of a progress line.
  const start = `${process.stderr.isTTY ? '\r\x1b[K' : ''}flakepool: `;
  const text = messages.map((message) => `${start}${withoutPasswords(message)}\n`).join('');
  if (text) await new Promise((resolve) => process.stderr.write(text, resolve));
}

export const print = (text: string) => standardOutput().write(Buffer.from(text));

/** Its writes block unless the descriptor has a reader: on a busy machine, handing each to a thread costs more. */
export function outputTo(fd: number, name: string): Output {
  // After a plain stat of a pipe, Node's loader follows no symbolic link, such as pnpm's. A bigint one is kept apart.
  const stats = fstatSync(fd, { bigint: true });
  const hasReader = isatty(fd) || !(stats.isFile() || stats.isCharacterDevice());
  async function write(bytes: Uint8Array): Promise<void> {
    try {
      // A nearly full disk takes part of a write, and reports the trouble only on the next.
      for (let rest = bytes; rest.length > 0; ) {
        rest = rest.subarray(hasReader ? (await writeSome(fd, rest)).bytesWritten : writeSync(fd, rest));
      }
    } catch (error) {
      throw writeFailure(name, error);
    }
  }
  return { isTerminal: isatty(fd), hasReader, write, finish: async () => {} };
}

export function standardOutput(): Output {
  const name = 'standard output';
  const output = outputTo(1, name);
  // For files, `process.stdout` drops the rest of a partial write without a word.
  if (!output.hasReader) return output;
  // The write's callback gets the same error.
  process.stdout.on('error', () => {});
  const write = promisify<Uint8Array, void>(process.stdout.write).bind(process.stdout);
  return { ...output, write: (bytes) => write(bytes).catch((error) => Promise.reject(writeFailure(name, error))) };
}

// Output to a path. A regular file is written under another name and renamed once it is whole, so that a failure
// leaves neither a short file nor a damaged old one. A device or a FIFO cannot be replaced, and is written directly.
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';
import { promisify } from 'node:util';
import { onAbort, orAbort } from '../../abort.js';
import { invalidOption } from '../../checks.js';
import { extensionOf } from './input.js';
import { type Access, type Output, outputTo, standardOutput, writeFailure } from './output.js';

const open = promisify(fs.open);
const fsync = promisify(fs.fsync);

// These name a file that is open already, and whoever opened it expects the data there.
const descriptorPath = /^\/(dev\/(fd\/|stderr$)|proc\/\w+\/fd\/)/;
// Leaves room for the rest of a partial file's name within the usual 255 bytes.
const longestStem = 50;

// Names that promise what no command writes.
const otherFormats =
  /^(?:parquet|orc|avro|arrow|feather|xls[xmb]?|ods|sqlite3?|duckdb|pq|zip|gzip|zstd?|xz|lzma|bz2|lz4|lzo|snappy|deflate|br|7z|rar|tar|tgz)$/;

/** Refuses a name that would mislead whoever opens the file. */
export function checkOutputName(path: string): void {
  const extension = extensionOf(path);
  if (!otherFormats.test(extension)) return;
  const wayOut =
    extension === 'parquet'
      ? "DuckDB can write Parquet: see docs/examples/parquet.js in flakepool's package."
      : 'Choose another name, and convert the file afterwards.';
  throw invalidOption(
    `${path} would not be a .${extension} file: the output is plain, or gzip for a name in .gz. ${wayOut}`,
  );
}

/**
 * Runs `work` on an output, and takes back what it has not finished, also when the signal aborts. That also ends
 * the wait for a write. A new file is no more readable than `source`.
 */
export async function withOutput<Result>(
  path: string | undefined,
  signal: AbortSignal,
  work: (output: Output) => Promise<Result>,
  source?: Access,
): Promise<Result> {
  checkOutputName(path ?? '');
  const compress = /\.gz$/i.test(path ?? '') ? (await import('./gzip.js')).gzipping : undefined;
  // Nothing would remove a partial file that was opened after the abort.
  signal.throwIfAborted();
  const plain = await orAbort(openOutput(path, source), signal);
  const output = compress?.(plain) ?? plain;
  const { discard = () => {} } = output;
  // At once, since the process may end before a silent store lets the pool close.
  const stopListening = onAbort(signal, discard);
  const write = (bytes: Uint8Array) => orAbort(output.write(bytes), signal);
  const finish = () => orAbort(output.finish(), signal);
  return work({ ...output, write, finish })
    .finally(discard)
    .finally(stopListening);
}

async function openOutput(path: string | undefined, source?: Access): Promise<Output> {
  if (path === undefined || path === '-' || path === '/dev/stdout') return standardOutput();
  try {
    const existing = fs.statSync(path, { throwIfNoEntry: false });
    if (existing?.isDirectory() || path.endsWith('/') || path.endsWith(sep)) {
      throw invalidOption(`-o takes a file's name, and ${path} is a directory.`);
    }
    if (!existing || (existing.isFile() && !descriptorPath.test(path))) return replacement(path, existing, source);
    // Opening a FIFO waits for its reader, so it must not block the event loop.
    const fd = await open(path, 'a');
    return { ...outputTo(fd, path), finish: async () => fs.closeSync(fd) };
  } catch (error) {
    throw (error as NodeJS.ErrnoException).syscall ? writeFailure(path, error) : error;
  }
}

function replacement(path: string, existing?: fs.Stats, source?: Access): Output {
  // A rename would replace even a read-only file.
  if (existing) fs.accessSync(path, fs.constants.W_OK);
  const target = followLinks(path);
  const name = `.${basename(target).slice(0, longestStem)}.${randomBytes(4).toString('hex')}.partial`;
  const partial = join(dirname(target), name);
  const fd = fs.openSync(partial, 'wx', existing?.mode ?? (source && (source.mode & 0o066) | 0o600));
  if (existing) copyAccess(fd, existing);
  else if (source) limitGroup(fd, source);
  return {
    ...outputTo(fd, path),
    async finish() {
      try {
        // Otherwise a power cut could keep the rename and lose the data.
        await fsync(fd);
        fs.closeSync(fd);
        fs.renameSync(partial, target);
      } catch (error) {
        throw writeFailure(path, error);
      }
    },
    discard: () => fs.rmSync(partial, { force: true }),
  };
}

/** Unlike `realpath`, this also follows a link to a file that does not exist yet. The stat before it refused a loop. */
function followLinks(path: string): string {
  const dir = fs.realpathSync.native(dirname(path));
  const target = join(dir, basename(path));
  if (!fs.lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink()) return target;
  const link = fs.readlinkSync(target);
  // Not `join`, which would cancel a `..` against a directory that is itself a link.
  return followLinks(isAbsolute(link) ? link : dir + sep + link);
}

function copyAccess(fd: number, { mode, uid, gid }: Access & { uid: number }): void {
  try {
    fs.fchmodSync(fd, mode & 0o777);
    fs.fchownSync(fd, uid, gid);
  } catch {
    // Only root may give a file away, and some file systems have no modes. The data is good either way.
  }
}

/** Another group than the source's may do only what everyone may. */
function limitGroup(fd: number, source: Access): void {
  const { mode, gid } = fs.fstatSync(fd);
  const limited = mode & (0o707 | ((mode & 0o7) << 3));
  if (gid !== source.gid && limited !== (mode & 0o777)) copyAccess(fd, { mode: limited, uid: -1, gid: -1 });
}

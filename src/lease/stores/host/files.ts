// The file operations that the host store rests on, and how systems differ in them.
import { dirname } from 'node:path';
import { FlakepoolError, messageOf } from '../../../errors.js';
import { PassingFailure } from '../../protocol/store-errors.js';
import { type Advice, adviceFor } from '../advice.js';

/** An `import` of it would load Node's streams too, which takes longer than a first lease does. */
export const fs = process.getBuiltinModule('node:fs');

const isWindows = process.platform === 'win32';
/** libuv's `UV_FS_O_EXLOCK`: Windows lets nobody else open the file until it is closed or its process dies. */
const exclusiveOnWindows = 0x1000_0000;
/** Anything else means that the directory cannot be used. */
const passingFaults: readonly Advice[] = [
  [/^EMFILE /, 'This process has used up its file descriptors. Close some, or raise its limit (ulimit -n).'],
  [/^ENFILE /, 'The system has used up its file descriptors. Close some, or raise its limit (fs.file-max on Linux).'],
  [/^(EAGAIN|EBUSY) /, 'Another process is using its files. Resume or end any that is paused.'],
  [/^(ENOENT|ESTALE) /, 'Check that it is mounted, and that nothing removes it.'],
  ...(isWindows
    ? [[/^EPERM /, 'Check that this user may write to it, and that no scanner holds its files.'] as const]
    : []),
];
/** From Node's permission model, and from file systems that have no such operation for a directory. */
const cannotFlushCodes = ['ERR_ACCESS_DENIED', 'EINVAL', 'ENOTSUP', 'ENOSYS', 'EBADF', 'EISDIR', 'EPERM', 'EACCES'];

const codeOf = (error: unknown) => String(Object(error).code ?? '');

/** False if `operation` failed with one of `codes`. */
export function succeeds(operation: () => void, ...codes: string[]): boolean {
  try {
    operation();
    return true;
  } catch (error) {
    if (codes.includes(codeOf(error))) return false;
    throw error;
  }
}

export function unlessMissing<Result>(read: () => Result): Result | undefined {
  let result: Result | undefined;
  succeeds(() => (result = read()), 'ENOENT');
  return result;
}

/**
 * Of all who rename the same file, one gets true. Windows opens the source and then renames the handle, so there two
 * could both succeed, and they take turns at `lockFile`. False also means that another has its turn.
 */
export function renameIfFirst(from: string, to: string, lockFile: string): boolean {
  const rename = () => fs.renameSync(from, to);
  if (!isWindows) return succeeds(rename, 'ENOENT');
  const flags = fs.constants.O_CREAT | fs.constants.O_RDWR | exclusiveOnWindows;
  return succeeds(() => withOpen(lockFile, flags, rename), 'ENOENT', 'EBUSY');
}

/** Sets the time by which cleaners judge a file, which a rename leaves alone. False if the file is missing. */
export function touch(path: string, timeMs: number): boolean {
  try {
    fs.utimesSync(path, timeMs / 1000, timeMs / 1000);
    return true;
  } catch (error) {
    // Only a file's owner may set its time, and a lease does not depend on it.
    return codeOf(error) !== 'ENOENT';
  }
}

/** Node's own recursive `mkdir` never returns under a parent that refuses with ENOENT, as /proc does. */
export function makeDirectory(path: string): void {
  const parent = dirname(path);
  const make = () => succeeds(() => fs.mkdirSync(path), 'EEXIST');
  if (succeeds(make, 'ENOENT')) return;
  if (parent !== path) makeDirectory(parent);
  if (!succeeds(make, 'ENOENT')) throw unusableDirectory(parent, `ENOENT: ${path} cannot be made`);
}

/** Makes a new file, and has it survive a power cut where that can be done. */
export function createFlushed(path: string, text: string): void {
  withOpen(path, 'wx', (descriptor) => {
    fs.writeFileSync(descriptor, text);
    succeeds(() => fs.fsyncSync(descriptor), ...cannotFlushCodes);
  });
}

/** Has the names in a directory survive a power cut where that can be done, which on Windows it cannot. */
export function flushDirectorySync(dir: string): void {
  if (!isWindows) succeeds(() => withOpen(dir, 'r', (descriptor) => fs.fsyncSync(descriptor)), ...cannotFlushCodes);
}

export async function flushDirectory(dir: string): Promise<void> {
  if (isWindows) return;
  try {
    const descriptor = fs.openSync(dir, 'r');
    await new Promise<void>((resolve, reject) => {
      fs.fsync(descriptor, (error) => (error ? reject(error) : resolve()));
    }).finally(() => fs.closeSync(descriptor));
  } catch (error) {
    if (!cannotFlushCodes.includes(codeOf(error))) throw error;
  }
}

function withOpen(path: string, flags: string | number, use: (descriptor: number) => void): void {
  const descriptor = fs.openSync(path, flags);
  try {
    use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** What a store throws for a failed operation in `dir`: a `FlakepoolError` only if asking again will not mend it. */
export function storeErrorOf(dir: string, error: unknown): unknown {
  if (error instanceof FlakepoolError) return error;
  const [, wayOut] = adviceFor(passingFaults, error) ?? [];
  return wayOut ? new PassingFailure(error, wayOut) : unusableDirectory(dir, error);
}

export function unusableDirectory(dir: string, cause: unknown): FlakepoolError {
  const wayOut =
    codeOf(cause) === 'ERR_ACCESS_DENIED'
      ? `Give Node --allow-fs-read and --allow-fs-write for ${dir}, and make the directory before Node starts.`
      : 'Replicas that share no directory need the URL of a store in FLAKEPOOL_STORE. On a single host, make the ' +
        'directory writable with space to spare, or name another with FLAKEPOOL_STORE=host:DIR or dir.';
  const reason = messageOf(cause).replace(/\.$/, '');
  return new FlakepoolError('ERR_LEASE_STORE', `The lease directory ${dir} cannot be used: ${reason}. ${wayOut}`, {
    cause,
  });
}

// What a limit on address space (`ulimit -v`) leaves. V8 aborts the process if a new thread finds too little.
import { FlakepoolError } from '../errors.js';

// Mostly the C library's arenas, which the runtime's own helper threads also make as they get busy.
const commonMb = 200;
// From V8 14 on, as in Node 26, each thread maps 256 MB more.
const threadMb = Number.parseInt(process.versions.v8, 10) >= 14 ? 440 : 140;

/** Threads, of any pool, that have been launched and may not have mapped their share yet. */
export const launching = new Set<object>();

export function checkRoomFor(threads: number): void {
  const neededMb = commonMb + (threads + launching.size) * threadMb;
  const leftMb = Math.floor(addressSpaceLeft() / 2 ** 20);
  if (leftMb >= neededMb) return;
  throw new FlakepoolError(
    'ERR_THREAD_START',
    `The pool's threads need ${neededMb} MB of address space, and the process's limit leaves ${leftMb} MB. Raise ` +
      'ulimit -v, or give threads: 0 to do without them.',
  );
}

/** In bytes. Infinite where there is no limit, or no way to read it, as outside Linux. */
export function addressSpaceLeft(): number {
  try {
    const { readFileSync } = process.getBuiltinModule('node:fs');
    const limit = /^Max address space +(\d+)/m.exec(readFileSync('/proc/self/limits', 'latin1'));
    const usedKb = limit && /^VmSize:\s+(\d+)/m.exec(readFileSync('/proc/self/status', 'latin1'));
    return usedKb ? Number(limit[1]) - 1024 * Number(usedKb[1]) : Number.POSITIVE_INFINITY;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}

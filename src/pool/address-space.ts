// What a limit on address space (`ulimit -v`) leaves. V8 aborts the process if a new thread finds too little.
import { FlakepoolError } from '../errors.js';

// Mostly the C library's arenas, which the runtime's own helper threads also make as they get busy.
const commonMb = 200;
const threadMb = 140;

export function checkRoomFor(threads: number): void {
  const [neededMb, leftMb] = [commonMb + threads * threadMb, Math.floor(addressSpaceLeft() / 2 ** 20)];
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

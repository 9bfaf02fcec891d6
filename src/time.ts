// Reading time, by means that a test runner's fake timers do not replace. A faked `Date` would leave lease bounds
// years ahead in a real store. Browsers and workerd load this file too, so it imports no Node built-in.
import { FlakepoolError } from './errors.js';

export interface TimeSource {
  /** Whole Unix milliseconds. */
  wallMs(): number;
  monotonicMs(): number;
}

// Taken now: a test may have stubbed the global by the first reading, whose source is kept.
const { process } = globalThis;

let source: TimeSource | undefined;

/** The system clock, in Unix milliseconds. */
export function wallMs(): number {
  source ??= nodeTime() ?? webTime;
  return source.wallMs();
}

/** Never steps, and reads the same on every thread of the process. */
export function monotonicMs(): number {
  source ??= nodeTime() ?? webTime;
  return source.monotonicMs();
}

/** Having `process` proves nothing: in workerd, `node:vm` throws and the uptime is always 0. */
function nodeTime(): TimeSource | undefined {
  try {
    const realDateNow = process.getBuiltinModule('node:vm').runInNewContext('Date.now') as () => number;
    // Bun and Deno count each thread's uptime from its own start.
    const threadStartMs = process.versions.bun || process.versions.deno ? performance.timeOrigin : 0;
    return { wallMs: realDateNow, monotonicMs: () => threadStartMs + process.uptime() * 1000 };
  } catch {
    return undefined;
  }
}

const webTime: TimeSource = {
  wallMs() {
    const nowMs = Date.now();
    if (nowMs !== 0) return nowMs;
    // A layout that counts from 1970 would give the same IDs at every start.
    throw new FlakepoolError(
      'ERR_TIME_RANGE',
      "The clock reads 0, as workerd's does outside a request. Take IDs in a handler, not at the top of a module.",
    );
  },
  monotonicMs: () => performance.timeOrigin + performance.now(),
};

let neverNotified: Int32Array | undefined;

export function sleepSync(ms: number): void {
  neverNotified ??= new Int32Array(new SharedArrayBuffer(4));
  Atomics.wait(neverNotified, 0, 0, ms);
}

let maySleep: boolean | undefined;

/** A page's main thread and workerd forbid `sleepSync`, and most web workers lack the shared memory for it. */
export function canSleep(): boolean {
  if (maySleep !== undefined) return maySleep;
  try {
    sleepSync(0);
    maySleep = true;
  } catch {
    maySleep = false;
  }
  return maySleep;
}

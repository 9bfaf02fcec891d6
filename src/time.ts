// Reading time, by means that a test runner's fake timers do not replace. A faked `Date` would leave lease bounds
// years ahead in a real store.
import { runInNewContext } from 'node:vm';

let realDateNow: (() => number) | undefined;

/** The system clock, in Unix milliseconds. */
export function wallMs(): number {
  realDateNow ??= runInNewContext('Date.now') as () => number;
  return realDateNow();
}

// Bun and Deno count each thread's uptime from its own start.
const threadStartMs = process.versions.bun || process.versions.deno ? performance.timeOrigin : 0;

/** Never steps, and reads the same on every thread of the process. */
export function monotonicMs(): number {
  return threadStartMs + process.uptime() * 1000;
}

const neverNotified = new Int32Array(new SharedArrayBuffer(4));

export function sleepSync(ms: number): void {
  Atomics.wait(neverNotified, 0, 0, ms);
}

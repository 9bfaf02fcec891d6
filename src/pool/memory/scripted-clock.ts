// The private clock through which tests drive all of a pool's threads at once.
import { systemTime } from '../../sequence/clock.js';
import type { TimeSource } from '../../time.js';

/** Three shared cells: the wall clock's offset, the time at which it is frozen or 0, and monotonic time's offset. */
export type ClockScript = BigInt64Array;

export function scriptedTime(clockScript: ClockScript): TimeSource {
  const load = (index: number) => Number(Atomics.load(clockScript, index));
  return {
    monotonicMs: () => systemTime.monotonicMs() + load(2),
    wallMs: () => (load(1) || systemTime.wallMs()) + load(0),
  };
}

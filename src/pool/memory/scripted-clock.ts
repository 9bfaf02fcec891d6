// The private clock through which tests drive all of a pool's threads at once.
import { loadNumber } from '../../atomics.js';
import { systemTime } from '../../sequence/clock.js';
import type { TimeSource } from '../../time.js';

/** Three shared cells: the wall clock's offset, the time at which it is frozen or 0, and monotonic time's offset. */
export type ClockScript = BigInt64Array;

export function scriptedTime(clockScript: ClockScript): TimeSource {
  return {
    monotonicMs: () => systemTime.monotonicMs() + loadNumber(clockScript, 2),
    wallMs: () => (loadNumber(clockScript, 1) || systemTime.wallMs()) + loadNumber(clockScript, 0),
  };
}

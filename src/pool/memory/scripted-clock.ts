// The private clock through which tests drive all of a pool's threads at once.
import { loadNumber } from '../../atomics.js';
import { systemTime, type TimeSource } from '../../sequence/clock.js';

/** Two shared cells: an offset in milliseconds, and a time at which the clock is frozen, or 0 if it runs. */
export type ClockScript = BigInt64Array;

export function scriptedTime(clockScript: ClockScript): TimeSource {
  return {
    ...systemTime,
    wallMs: () => (loadNumber(clockScript, 1) || systemTime.wallMs()) + loadNumber(clockScript, 0),
  };
}

// How `maxAgeMs` is shared out, so that threads and readers agree on when an ID is too old.
import type { Settings } from './memory/control.js';

export function ageLimitsOf({ maxAgeMs, timeoutMs, onExhausted }: Settings) {
  const beatMs = Math.min(maxAgeMs / 8, 25);
  return {
    /** The longest that a running thread goes without a beat. */
    beatMs,
    /** The oldest tick that a reader accepts. The rest of `maxAgeMs` is for its cache, which is checked each beat. */
    readableAgeMs: maxAgeMs - 2 * beatMs,
    /** The oldest missed tick that is minted near the ceiling, or for a large call. */
    mintableAgeMs: maxAgeMs - 4 * beatMs,
    /** The oldest that is minted otherwise. `'throw'` and `'borrow'` save these ticks for a burst. */
    savedAgeMs: onExhausted === 'wait' ? 0 : 0.4 * maxAgeMs,
    /** How long a reader waits for a running thread before it allots for itself. */
    patienceMs: Math.min(maxAgeMs / 4, timeoutMs / 8, 20),
  };
}

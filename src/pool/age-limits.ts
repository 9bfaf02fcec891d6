// How `maxAgeMs` is shared out, so that threads and readers agree on when an ID is too old.
import type { Settings } from './memory/control.js';

export interface AgeLimits {
  /** How often a thread that is awake has readers check their caches. */
  readonly beatMs: number;
  /** The oldest tick that a reader accepts. The rest of `maxAgeMs` is for its cache, which is checked each beat. */
  readonly readableAgeMs: number;
  /** The oldest that a thread leaves in its ring: it replaces IDs before a reader could find them all stale. */
  readonly keptAgeMs: number;
  /** The oldest missed tick that a thread still mints. */
  readonly mintableAgeMs: number;
  /** Where a thread starts after a lull. */
  readonly restartAgeMs: number;
  /** How long a reader waits for a ring that lags behind the others. */
  readonly lagMs: number;
}

export function ageLimitsOf({ maxAgeMs, onExhausted, timeoutMs }: Settings): AgeLimits {
  const beatMs = Math.min(maxAgeMs / 8, 25);
  return {
    beatMs,
    readableAgeMs: maxAgeMs - 2 * beatMs,
    keptAgeMs: maxAgeMs - 3.25 * beatMs,
    mintableAgeMs: maxAgeMs - 4 * beatMs,
    // Waiting loses nothing by starting at the present. The other policies keep some unused ticks for a burst, which
    // would otherwise be refused, or borrow, under light load.
    restartAgeMs: onExhausted === 'wait' ? 0 : maxAgeMs / 4,
    lagMs: Math.min(maxAgeMs / 4, timeoutMs / 2, 20),
  };
}

// How `maxAgeMs` is shared out, so that threads and readers agree on when an ID is too old.
import type { Settings } from './memory/control.js';

export interface AgeLimits {
  /** The longest that a running thread goes without a beat. */
  readonly beatMs: number;
  /** The oldest tick that a reader accepts. The rest of `maxAgeMs` is for its cache, which is checked each beat. */
  readonly readableAgeMs: number;
  /** The oldest missed tick that is still minted. */
  readonly mintableAgeMs: number;
  /** How long a reader waits for a running thread before it allots for itself. */
  readonly patienceMs: number;
}

export function ageLimitsOf({ maxAgeMs, timeoutMs }: Settings): AgeLimits {
  const beatMs = Math.min(maxAgeMs / 8, 25);
  const patienceMs = Math.min(maxAgeMs / 4, timeoutMs / 8, 20);
  return { beatMs, readableAgeMs: maxAgeMs - 2 * beatMs, mintableAgeMs: maxAgeMs - 4 * beatMs, patienceMs };
}

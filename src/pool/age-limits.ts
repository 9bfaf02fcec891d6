// How `maxAgeMs` is shared out, so that threads and readers agree on when an ID is too old.
import type { Control, Settings } from './memory/control.js';
import type { TickWindow } from './memory/reserver.js';

export interface AgeLimits {
  /** The longest that a running thread goes without a beat. */
  readonly beatMs: number;
  /** The oldest tick that a reader accepts. The rest of `maxAgeMs` is for its cache, which is checked each beat. */
  readonly readableAgeMs: number;
  /** The oldest missed tick that is still minted. */
  readonly mintableAgeMs: number;
}

export function ageLimitsOf({ maxAgeMs }: Settings): AgeLimits {
  const beatMs = Math.min(maxAgeMs / 8, 25);
  return { beatMs, readableAgeMs: maxAgeMs - 2 * beatMs, mintableAgeMs: maxAgeMs - 4 * beatMs };
}

export function tickWindowAt(control: Control, ages: AgeLimits, nowMs: number): TickWindow {
  const { timeline, settings } = control;
  const borrowTick = Math.min(control.borrowThroughTick(), timeline.tickAt(nowMs + settings.maxBorrowMs));
  return {
    oldest: timeline.tickAt(nowMs - ages.mintableAgeMs),
    // Only 'throw' and 'borrow' ask for ticks older than `oldest`. These ticks are their reserve for a burst.
    restart: timeline.tickAt(nowMs - settings.maxAgeMs / 4),
    newest: Math.min(Math.max(timeline.tickAt(nowMs), borrowTick), timeline.lastTick),
  };
}

/** How long a reader waits for a running thread before it reserves for itself. */
export function patienceMsOf({ maxAgeMs, timeoutMs }: Settings): number {
  return Math.min(maxAgeMs / 4, timeoutMs / 8, 20);
}

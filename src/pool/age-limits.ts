// How `maxAgeMs` is shared out, so that threads and readers agree on when an ID is too old.
import type { Control, Settings } from './memory/control.js';
import type { TickWindow } from './memory/reserver.js';

export interface AgeLimits {
  /** How often a running thread has readers check their caches. */
  readonly beatMs: number;
  /** The oldest tick that a reader accepts. The rest of `maxAgeMs` is for its cache, which is checked each beat. */
  readonly readableAgeMs: number;
  /** The oldest that a thread leaves in its ring: it replaces IDs before a reader could find them all stale. */
  readonly keptAgeMs: number;
  /** The oldest missed tick that is still minted. */
  readonly mintableAgeMs: number;
  /** Where minting starts after a lull. */
  readonly restartAgeMs: number;
  /** How long a reader waits for a running thread before it reserves for itself. */
  readonly lateMs: number;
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
    lateMs: Math.min(maxAgeMs / 4, timeoutMs / 8, 20),
  };
}

/** Threads are prefetching for heavy load, and have promised another beat. */
export function beatIsKept(control: Control, ages: AgeLimits, nowMs: number): boolean {
  return nowMs - control.beatAtMs() <= 2 * ages.beatMs;
}

export function tickWindowAt(control: Control, ages: AgeLimits, nowMs: number): TickWindow {
  const { timeline, settings } = control;
  const borrowTick = Math.min(control.borrowThroughTick(), timeline.tickAt(nowMs + settings.maxBorrowMs));
  return {
    oldest: timeline.tickAt(nowMs - ages.mintableAgeMs),
    restart: timeline.tickAt(nowMs - ages.restartAgeMs),
    newest: Math.min(Math.max(timeline.tickAt(nowMs), borrowTick), timeline.lastTick),
  };
}

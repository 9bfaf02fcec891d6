// The limit on one call's wait. It runs in real time, however busy the thread is. Only the longest freeze is excused:
// after it the call has one more try, for the time that it had left, since a lease may have to be renewed first.
import { monotonicMs } from '../time.js';

/** A waiting call looks again every few milliseconds, so a gap this long means that its thread did not run. */
export const shortestFreezeMs = 250;

export class TimeLimit {
  readonly #limitMs: number;
  #startMs = monotonicMs();
  #readAtMs = this.#startMs;
  #frozenMs = 0;

  constructor(limitMs: number) {
    this.#limitMs = limitMs;
  }

  restart(): void {
    this.#startMs = this.#readAtMs = monotonicMs();
    this.#frozenMs = 0;
  }

  /** For a limit that is not read at every wait, `ranAtMs` is when its thread was last seen to run. */
  leftMs(ranAtMs = 0): number {
    const nowMs = monotonicMs();
    const gapMs = nowMs - Math.max(this.#readAtMs, ranAtMs);
    if (gapMs >= shortestFreezeMs) this.#frozenMs = Math.max(this.#frozenMs, gapMs);
    this.#readAtMs = nowMs;
    return this.#startMs + this.#limitMs + this.#frozenMs - nowMs;
  }
}

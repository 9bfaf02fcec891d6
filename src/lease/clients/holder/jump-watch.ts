// Notices a clock that has jumped ahead, so that a holder checks it against the store's before it writes a bound.
//
// Only this machine's clocks are compared here. A store whose own clock goes wrong therefore stops no running pool.
import type { Clock } from '../../../sequence/clock.js';

/** More than clocks drift between renewals. A false alarm, as after a machine has slept, costs one request. */
export const smallestJumpMs = 2000;

export class JumpWatch {
  readonly #clock: Clock;
  /** The furthest ahead of monotonic time that ID time has been accepted. */
  #offsetMs = Number.NEGATIVE_INFINITY;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** True of any time until one has been accepted. */
  isAhead(idTimeMs: number): boolean {
    return idTimeMs - this.#clock.monotonicMs() > this.#offsetMs + smallestJumpMs;
  }

  accept(idTimeMs: number): void {
    this.#offsetMs = Math.max(this.#offsetMs, idTimeMs - this.#clock.monotonicMs());
  }

  /** For a store that has no clock to check against. */
  acceptAll(): void {
    this.#offsetMs = Number.POSITIVE_INFINITY;
  }
}

// Notices a clock that has jumped ahead, so that a holder checks it against the store's before it writes a bound.
//
// Between checks only this machine's clocks are compared. So a store whose own clock goes wrong stops no running pool.
import type { Clock } from '../../../sequence/clock.js';
import { type Survey, smallestJumpMs } from '../../protocol/survey.js';

interface ClockSetup {
  readonly clock: Clock;
  readonly clockToleranceMs: number;
  readonly mint: { frontMs(nowMs: number): number };
}

export class ClockWatch {
  readonly #setup: ClockSetup;
  /** The furthest ahead of monotonic time that ID time has been accepted. */
  #offsetMs = Number.NEGATIVE_INFINITY;

  constructor(setup: ClockSetup) {
    this.#setup = setup;
  }

  /** ID time. */
  nowMs(): number {
    return this.#setup.clock.read(this.#setup.clockToleranceMs);
  }

  /** The clock's own reading, which ID time leads while a step is ridden out. */
  wallMs(): number {
    this.nowMs();
    return this.#setup.clock.wallMs;
  }

  monotonicMs(): number {
    return this.#setup.clock.monotonicMs();
  }

  /** True of a time that the store's clock has yet to vouch for, and so of any time before the first survey. */
  hasJumped(timeMs: number): boolean {
    return timeMs - this.monotonicMs() > this.#offsetMs + smallestJumpMs;
  }

  /** Believes the clock as a survey found it. */
  accept({ localMs, storeTimeMs }: Survey): void {
    const { clock, mint } = this.#setup;
    this.#raise(storeTimeMs === undefined ? Number.POSITIVE_INFINITY : localMs);
    if (!this.hasJumped(this.nowMs())) return;
    // ID time never goes back by itself, so after a jump that was set right it is still ahead.
    const frontMs = mint.frontMs(localMs);
    clock.rewind(frontMs);
    this.#raise(frontMs);
  }

  #raise(timeMs: number): void {
    this.#offsetMs = Math.max(this.#offsetMs, timeMs - this.monotonicMs());
  }
}

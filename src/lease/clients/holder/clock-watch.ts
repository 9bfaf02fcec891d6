// Notices a clock that has jumped ahead, so that a holder checks it against the store's before it writes a bound.
//
// Between checks only this machine's clocks are compared. So a store whose own clock goes wrong stops no running pool.
// An offset is how far a time is ahead of monotonic time: it stays the same until the clock jumps.
import { type FlakepoolError, warningOf } from '../../../errors.js';
import { isoOf } from '../../../layout/time.js';
import type { Clock } from '../../../sequence/clock.js';
import { type Survey, smallestJumpMs } from '../../protocol/survey.js';
import type { Mint } from './mint.js';

interface ClockSetup {
  readonly clock: Clock;
  readonly clockToleranceMs: number;
  readonly mint: Mint;
  warn(warning: FlakepoolError): void;
}

/** Starting over makes IDs fall once, so a pool would rather fail for this long while the clock catches up. */
const bearableStallMs = 10_000;

export class ClockWatch {
  readonly #setup: ClockSetup;
  /** The highest offset that has been accepted. */
  #offsetMs = Number.NEGATIVE_INFINITY;
  /** The wall clock's offset when it was last seen not to have jumped. A step back leaves it below `#offsetMs`. */
  #wallOffsetMs = Number.NEGATIVE_INFINITY;
  #storeHasClock = false;
  /** The offsets before the last few jumps that were accepted only because the store has no clock to check them. */
  #offsetsBeforeJumps: number[] = [];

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

  /** True of a time that has yet to be accepted, and so of any time before the first survey. */
  hasJumped(timeMs: number): boolean {
    return timeMs - this.monotonicMs() > this.#offsetMs + smallestJumpMs;
  }

  /** Believes the clock as a survey found it. */
  accept({ localMs, storeTimeMs }: Survey): void {
    this.#storeHasClock = storeTimeMs !== undefined;
    if (this.#storeHasClock) {
      this.#raiseOffset(localMs);
      this.undoJump();
      return;
    }
    const nowMs = this.nowMs();
    const jumpMs = nowMs - this.monotonicMs() - this.#offsetMs;
    if (Number.isFinite(jumpMs) && jumpMs > this.#largestStepMs()) {
      this.#offsetsBeforeJumps = [...this.#offsetsBeforeJumps.slice(-15), this.#wallOffsetMs];
      this.#setup.warn(clockJumped(jumpMs, nowMs));
    }
    this.#raiseOffset(nowMs);
    this.#wallOffsetMs = localMs - this.monotonicMs();
  }

  /**
   * ID time never goes back by itself, so after a jump that was set right it is still ahead. This sets it back, if the
   * store's clock kept the jump out of IDs. It needs no request, and so works in an outage.
   */
  undoJump(): boolean {
    const { clock, mint } = this.#setup;
    const wallMs = this.wallMs();
    if (!this.#storeHasClock || this.hasJumped(wallMs) || !this.hasJumped(this.nowMs())) return false;
    const frontMs = mint.frontMs(wallMs);
    clock.rewind(frontMs);
    this.#raiseOffset(frontMs);
    return true;
  }

  /** The clock has come back from a jump that got into the bounds, and perhaps into IDs. Asked at every turn. */
  mustStartOver(): boolean {
    const { clock, clockToleranceMs } = this.#setup;
    const wallMs = this.wallMs();
    if (!this.hasJumped(wallMs)) this.#wallOffsetMs = wallMs - this.monotonicMs();
    if (clock.behindMs <= clockToleranceMs + bearableStallMs) return false;
    // Any other step back is a fault of its own, as after a jump that was only the machine's sleep.
    const marginMs = Math.max(this.#largestStepMs(), clock.behindMs / 10);
    return this.#offsetsBeforeJumps.some((offsetMs) => Math.abs(wallMs - this.monotonicMs() - offsetMs) <= marginMs);
  }

  /** Only while no lease is held. */
  startOver(): void {
    const { clock, clockToleranceMs, mint } = this.#setup;
    const wallMs = this.wallMs();
    if (mint.frontMs(wallMs) - wallMs > clockToleranceMs + bearableStallMs) mint.startOver();
    clock.rewind(mint.frontMs(wallMs));
    this.#offsetMs = Number.NEGATIVE_INFINITY;
    this.#offsetsBeforeJumps = [];
  }

  /** A pool rides out the correction of a jump up to this size. */
  #largestStepMs(): number {
    return Math.max(this.#setup.clockToleranceMs, smallestJumpMs);
  }

  #raiseOffset(timeMs: number): void {
    this.#offsetMs = Math.max(this.#offsetMs, timeMs - this.monotonicMs());
    this.#setup.mint.grant.trustClock(this.#offsetMs);
  }
}

function clockJumped(jumpMs: number, nowMs: number): FlakepoolError {
  return warningOf(
    'clock-skewed',
    `This machine's clock jumped ${Math.round(jumpMs / 1000)} s ahead, to ${isoOf(nowMs)}, and the lease store ` +
      'has no clock to check it against. New IDs carry that time. If the machine only slept, all is well. If the clock ' +
      'is wrong, set it right: the pool then goes on under other worker IDs.',
  );
}

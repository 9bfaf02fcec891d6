// What a pool's readers, all together, want: enough IDs to be worth threads, or so many that they need the ticks that
// they miss. Readers and threads each keep a meter, and read the same shared counts.
import type { Control } from './memory/control.js';

/** Below this, a thread would cost more than the readers' own minting, and throw away most of what it made. */
const heavyIdsPerMs = 250;
const windowMs = 50;
/** Threads start after this much heavy load, and rest after this long without it. */
const sustainedMs = 150;
/** A burst that the ceiling serves in less time than this is no reason to give the next call an old ID. */
const shortestBusyMs = 16;
/** Just below half the ceiling the excess leaks slowly, so this long below it clears the excess. */
const calmMs = 100;

export class LoadMeter {
  /** What the last window showed. */
  isHeavy: boolean;
  readonly #control: Control;
  /**
   * The IDs handed out, counted in the time that the ceiling takes to give them. The count leaks away at half that
   * rate, so it stays at 0 below half the ceiling.
   */
  #excessMs = 0;
  #excessAtMs = 0;
  #handedOut: number;
  #period = { startMs: 0, spentMs: 0 };
  #windowStartMs: number;
  #written: number;
  /** Since when `isHeavy` has been as it is. */
  #sinceMs: number;

  constructor(control: Control, isHeavy = false) {
    this.isHeavy = isHeavy;
    this.#control = control;
    this.#windowStartMs = this.#sinceMs = control.clock.monotonicMs();
    this.#written = control.counted('written');
    this.#handedOut = control.handedOut();
  }

  /** How far back missed ticks are wanted, which is 0 unless readers are near the ceiling. */
  busyMsAt(nowMs: number): number {
    const { mintableAgeMs } = this.#control.ages;
    const handedOut = this.#control.handedOut();
    const spentMs = (handedOut - this.#handedOut) / this.#control.ceilingPerMs();
    const leakedMs = Math.abs(nowMs - this.#excessAtMs) / 2;
    this.#excessMs = Math.max(Math.min(this.#excessMs + spentMs, mintableAgeMs) - leakedMs, 0);
    this.#period.spentMs += spentMs;
    const periodMs = Math.abs(nowMs - this.#period.startMs);
    if (periodMs >= calmMs) {
      if (this.#period.spentMs < periodMs / 2) this.#excessMs = 0;
      this.#period = { startMs: nowMs, spentMs: 0 };
    }
    this.#handedOut = handedOut;
    this.#excessAtMs = nowMs;
    return this.#excessMs < Math.min(shortestBusyMs, mintableAgeMs / 2) ? 0 : Math.floor(this.#excessMs);
  }

  /** True once in each window for as long as heavy load lasts. */
  wantsThreads(): boolean {
    return this.#hasLasted() && this.isHeavy;
  }

  hasEnded(): boolean {
    return this.#hasLasted() && !this.isHeavy;
  }

  /** Whether the load has long been as it is. False until the window is over. */
  #hasLasted(): boolean {
    const nowMs = this.#control.clock.monotonicMs();
    const elapsedMs = nowMs - this.#windowStartMs;
    if (elapsedMs < windowMs) return false;
    const written = this.#control.counted('written');
    const heavyPerMs = Math.min(heavyIdsPerMs, this.#control.ceilingPerMs() / 2);
    // A long window means that nobody drew for a while, so one burst a second is not sustained load.
    const isHeavy = elapsedMs <= sustainedMs && written - this.#written > elapsedMs * heavyPerMs;
    if (isHeavy !== this.isHeavy) this.#sinceMs = this.#windowStartMs;
    this.isHeavy = isHeavy;
    this.#windowStartMs = nowMs;
    this.#written = written;
    return nowMs - this.#sinceMs >= sustainedMs;
  }
}

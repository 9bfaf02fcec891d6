// Whether a pool's readers, all together, want enough IDs to be worth threads. Readers and threads each keep a meter.
import type { Control } from './memory/control.js';

/** Below this, a thread would cost more than the readers' own minting, and throw away most of what it made. */
const heavyIdsPerMs = 250;
const windowMs = 50;
/** Threads start after this much heavy load, and rest after this long without it. */
const sustainedMs = 150;

export class LoadMeter {
  /** What the last window showed. */
  isHeavy: boolean;
  readonly #control: Control;
  #windowStartMs: number;
  #written: number;
  #lastHeavyMs: number;
  #lastLightMs: number;

  constructor(control: Control, isHeavy = false) {
    this.isHeavy = isHeavy;
    this.#control = control;
    this.#windowStartMs = this.#lastHeavyMs = this.#lastLightMs = control.clock.monotonicMs();
    this.#written = control.counted('written');
  }

  /** True once in each window for as long as heavy load lasts. */
  wantsThreads(): boolean {
    return this.#sample() && this.#windowStartMs - this.#lastLightMs >= sustainedMs;
  }

  hasEnded(): boolean {
    return this.#sample() && this.#windowStartMs - this.#lastHeavyMs >= sustainedMs;
  }

  /** False until the window is over. */
  #sample(): boolean {
    const nowMs = this.#control.clock.monotonicMs();
    const elapsedMs = nowMs - this.#windowStartMs;
    if (elapsedMs < windowMs) return false;
    const written = this.#control.counted('written');
    const heavyPerMs = Math.min(heavyIdsPerMs, this.#control.ceilingPerMs() / 2);
    // A long window means that nobody drew for a while, so one burst a second is not sustained load.
    this.isHeavy = elapsedMs <= sustainedMs && written - this.#written > elapsedMs * heavyPerMs;
    if (this.isHeavy) this.#lastHeavyMs = nowMs;
    else this.#lastLightMs = nowMs;
    this.#windowStartMs = nowMs;
    this.#written = written;
    return true;
  }
}

// Whether a pool's readers, all together, want enough IDs to be worth threads. Readers and threads each keep a meter.
import { runLengthOf } from '../sequence/sequencer.js';
import type { Control } from './memory/control.js';

/** Below this, a thread would cost more than the readers' own minting, and throw away most of what it made. */
const heavyIdsPerMs = 250;
const windowMs = 50;
/** Threads start after this much heavy load, and rest after this long without it. */
const sustainedMs = 150;

export class LoadMeter {
  readonly #control: Control;
  #windowStartMs: number;
  #issued: number;
  #lastHeavyMs: number;
  #lastLightMs: number;

  constructor(control: Control) {
    this.#control = control;
    this.#windowStartMs = this.#lastHeavyMs = this.#lastLightMs = control.clock.monotonicMs();
    this.#issued = control.counted('issued');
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
    const { clock, grant, settings } = this.#control;
    const nowMs = clock.monotonicMs();
    const elapsedMs = nowMs - this.#windowStartMs;
    if (elapsedMs < windowMs) return false;
    const issued = this.#control.counted('issued');
    const ceilingPerMs = (grant.workerCount() * runLengthOf(settings.geometry)) / settings.geometry.tickMs;
    // A long window means that nobody drew for a while, so one burst a second is not sustained load.
    const heavy =
      elapsedMs <= sustainedMs && issued - this.#issued > elapsedMs * Math.min(heavyIdsPerMs, ceilingPerMs / 2);
    if (heavy) this.#lastHeavyMs = nowMs;
    else this.#lastLightMs = nowMs;
    this.#windowStartMs = nowMs;
    this.#issued = issued;
    return true;
  }
}

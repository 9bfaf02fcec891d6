// Whether a pool's readers are so near the ceiling that they need the ticks that they miss.
//
// IDs are counted in the time that the ceiling takes to give them, and the count leaks away at half that rate. So it
// stays at 0 below half the ceiling. At the ceiling it is full after 100 ms, and as long after that it is empty again.
import type { Control } from '../memory/control.js';

/** A burst that the ceiling serves in less time than this is no reason to give the next call an old ID. */
const shortestBusyMs = 8;

export class CeilingMeter {
  readonly #control: Control;
  readonly #counter: 'written' | 'inRuns';
  readonly #fullMs: number;
  #busyMs = 0;
  #readAtMs = 0;
  #handedOut: number;

  constructor(control: Control, counter: 'written' | 'inRuns', fullMs: number) {
    this.#control = control;
    this.#counter = counter;
    this.#fullMs = fullMs;
    this.#handedOut = control.counted(counter);
  }

  /** How far back missed ticks are wanted. */
  busyMsAt(nowMs: number): number {
    const handedOut = this.#control.counted(this.#counter);
    const spentMs = (handedOut - this.#handedOut) / this.#control.ceilingPerMs();
    const leakedMs = Math.abs(nowMs - this.#readAtMs) / 2;
    this.#busyMs = Math.max(Math.min(this.#busyMs + spentMs, this.#fullMs) - leakedMs, 0);
    this.#handedOut = handedOut;
    this.#readAtMs = nowMs;
    return this.#busyMs < Math.min(shortestBusyMs, this.#fullMs / 2) ? 0 : Math.floor(this.#busyMs);
  }
}

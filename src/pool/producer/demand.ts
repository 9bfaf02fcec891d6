// How many IDs a thread writes for each tick while readers are below half the ceiling.
import { furthestEntryOf, runLengthOf } from '../../sequence/sequencer.js';
import type { Control } from '../memory/control.js';

/** A peak counts for between one and two of these. */
const peakMemoryMs = 150;
const averageOverMs = 64;
/** Writing an ID costs a small part of what using one does, so for a bursty reader this much may be thrown away. */
const mostWaste = 8;

export class Demand {
  readonly #control: Control;
  /** A reader skips up to this many IDs to spread single ones. */
  readonly #skipped: number;
  #readAtMs: number;
  #written: number;
  #perMs = 0;
  /** The most IDs wanted at once, in this period and the one before. */
  #peak = 0;
  #lastPeak = 0;
  #period = 0;

  constructor(control: Control) {
    this.#control = control;
    this.#skipped = furthestEntryOf(runLengthOf(control.settings.geometry));
    this.#readAtMs = control.nowMs();
    this.#written = control.counted('written');
  }

  /** `excessMs` is the load meter's. It shows the size of a call that had to wait through several ticks. */
  read(nowMs: number, excessMs: number): void {
    const elapsedMs = Math.abs(nowMs - this.#readAtMs);
    if (elapsedMs === 0) return;
    const written = this.#control.counted('written');
    const perMs = (written - this.#written) / elapsedMs;
    this.#perMs += (perMs - this.#perMs) * Math.min(elapsedMs / averageOverMs, 1);
    const period = Math.floor(nowMs / peakMemoryMs);
    if (period !== this.#period) [this.#period, this.#lastPeak, this.#peak] = [period, this.#peak, 0];
    const burst = excessMs > 0 ? (excessMs + 0.5) * this.#control.ceilingPerMs() : perMs;
    this.#peak = Math.max(this.#peak, burst);
    this.#readAtMs = nowMs;
    this.#written = written;
  }

  /** How far back the largest recent call had to go to fit. The thread leaves it those ticks to mint. */
  reachMs(): number {
    const { timeline } = this.#control;
    return (
      Math.max(Math.ceil(Math.max(this.#peak, this.#lastPeak) / this.#control.idsPerTick()) - 1, 0) * timeline.tickMs
    );
  }

  /** How many IDs readers may want in one tick, if the peak grows by `margin`. */
  perTick(margin: number): number {
    const perMs = Math.min(margin * Math.max(this.#peak, this.#lastPeak), mostWaste * this.#perMs);
    return Math.ceil(perMs * this.#control.timeline.tickMs + this.#skipped);
  }
}

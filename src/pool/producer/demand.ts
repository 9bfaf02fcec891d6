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
  /** The most IDs wanted in a millisecond, in this period and the one before. */
  #peak = 0;
  #lastPeak = 0;
  #period = 0;

  constructor(control: Control) {
    this.#control = control;
    this.#skipped = furthestEntryOf(runLengthOf(control.settings.geometry));
    this.#readAtMs = control.nowMs();
    this.#written = control.counted('written');
  }

  read(nowMs: number): void {
    const elapsedMs = Math.abs(nowMs - this.#readAtMs);
    if (elapsedMs === 0) return;
    const written = this.#control.counted('written');
    const perMs = (written - this.#written) / elapsedMs;
    this.#perMs += (perMs - this.#perMs) * Math.min(elapsedMs / averageOverMs, 1);
    const period = Math.floor(nowMs / peakMemoryMs);
    if (period !== this.#period) [this.#period, this.#lastPeak, this.#peak] = [period, this.#peak, 0];
    this.#peak = Math.max(this.#peak, perMs);
    this.#readAtMs = nowMs;
    this.#written = written;
  }

  /** Enough for a tick in which readers want twice their recent peak. */
  lot(): number {
    const perMs = Math.min(2 * Math.max(this.#peak, this.#lastPeak), mostWaste * this.#perMs);
    return Math.ceil(perMs * this.#control.timeline.tickMs + this.#skipped);
  }
}

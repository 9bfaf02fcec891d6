// How many IDs a thread writes for each tick while readers are below half the ceiling.
import { furthestEntryOf, runLengthOf } from '../../sequence/sequencer.js';
import type { Control } from '../memory/control.js';

const averageOverMs = 64;
const peakFadesOverMs = 256;
/** Writing an ID costs a small part of what using one does, so for a bursty reader this much may be thrown away. */
const mostWaste = 16;

export class Demand {
  readonly #control: Control;
  #readAtMs: number;
  #written: number;
  #averagePerMs = 0;
  #peakPerMs = 0;

  constructor(control: Control) {
    this.#control = control;
    this.#readAtMs = control.nowMs();
    this.#written = control.counted('written');
  }

  /** Enough for twice the recent peak, and for the IDs that a reader skips to spread single ones. */
  lotAt(nowMs: number): number {
    const { timeline, settings } = this.#control;
    const elapsedMs = Math.abs(nowMs - this.#readAtMs);
    if (elapsedMs > 0) {
      const written = this.#control.counted('written');
      const perMs = (written - this.#written) / elapsedMs;
      this.#averagePerMs += (perMs - this.#averagePerMs) * Math.min(elapsedMs / averageOverMs, 1);
      this.#peakPerMs = Math.max(perMs, this.#peakPerMs * (1 - elapsedMs / peakFadesOverMs));
      this.#readAtMs = nowMs;
      this.#written = written;
    }
    const perMs = Math.min(2 * this.#peakPerMs, mostWaste * this.#averagePerMs);
    return Math.ceil(perMs * timeline.tickMs + furthestEntryOf(runLengthOf(settings.geometry)));
  }
}

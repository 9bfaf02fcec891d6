// What a pool's readers, all together, want: enough IDs to be worth threads, how many in each tick, and whether so many
// that they need the ticks that they miss. Readers and threads each keep a meter, and read the same shared counts.
import type { Control } from './memory/control.js';

/** Below this, a thread would cost more than the readers' own minting, and throw away most of what it made. */
const heavyIdsPerMs = 250;
const windowMs = 50;
/** Threads start after this much heavy load, and rest after this long without it. */
export const sustainedMs = 150;
const averageOverMs = 64;
const peakFadesOverMs = 256;
/** Writing an ID costs a small part of what using one does, so for a bursty reader this much may be thrown away. */
const mostWaste = 16;
/** A little over half, so that an average which falls to just below half is there within 150 ms. */
const nearCeilingShare = 0.55;
/** A reader at the ceiling that is paused for this long still gets the ticks that it missed. */
const nearCeilingLastsMs = 50;

export class LoadMeter {
  readonly #control: Control;
  #readAtMs = 0;
  #handedOut: number;
  #averagePerMs = 0;
  #peakPerMs = 0;

  constructor(control: Control) {
    this.#control = control;
    this.#handedOut = control.handedOut();
  }

  /**
   * Takes a reading, and says how far back missed ticks are minted. IDs count as handed out at the last reading, so a
   * meter that is seldom read errs on the low side.
   */
  mintAgeAt(nowMs: number): number {
    const control = this.#control;
    const elapsedMs = Math.abs(nowMs - this.#readAtMs);
    if (elapsedMs > 0) {
      const count = control.handedOut() - this.#handedOut;
      const ceilingPerMs = control.ceilingPerMs();
      const averagePerMs = Math.min(this.#averagePerMs + count / averageOverMs, ceilingPerMs);
      this.#averagePerMs = averagePerMs * Math.exp(-elapsedMs / averageOverMs);
      this.#peakPerMs = Math.max(count / elapsedMs, this.#peakPerMs * (1 - elapsedMs / peakFadesOverMs));
      this.#handedOut += count;
      this.#readAtMs = nowMs;
      if (this.#averagePerMs > nearCeilingShare * ceilingPerMs) control.nearCeilingAtMs.store(nowMs);
    }
    const isNearCeiling = Math.abs(nowMs - control.nearCeilingAtMs.load()) <= nearCeilingLastsMs;
    return isNearCeiling ? control.ages.mintableAgeMs : control.ages.savedAgeMs;
  }

  /** By the last reading: how many IDs a thread should have ready for each millisecond. */
  wantedPerMs(): number {
    return Math.min(2 * this.#peakPerMs, mostWaste * this.#averagePerMs);
  }
}

/** Whether a reader has lately found the load heavy. */
export function isHeavy({ clock, heavyAtMs }: Control): boolean {
  const atMs = heavyAtMs.load();
  return atMs > 0 && clock.monotonicMs() - atMs < sustainedMs;
}

/**
 * For a reader: true once in each window for as long as heavy load lasts, which also keeps the threads at work. The
 * window is shared, since no reader may live as long. Two that end it at once only misjudge that one window.
 */
export function wantsThreads(control: Control): boolean {
  const nowMs = Math.floor(control.clock.monotonicMs());
  const elapsedMs = nowMs - control.windowStartMs.load();
  if (elapsedMs < windowMs) return false;
  control.windowStartMs.store(nowMs);
  const written = control.written.load();
  const perMs = (written - control.writtenBeforeWindow.load()) / elapsedMs;
  control.writtenBeforeWindow.store(written);
  // A long window means that nobody drew for a while, so one burst a second is not sustained load.
  const wasHeavy = elapsedMs <= sustainedMs && perMs > Math.min(heavyIdsPerMs, control.ceilingPerMs() / 2);
  (wasHeavy ? control.heavyAtMs : control.lightAtMs).store(nowMs);
  return nowMs - control.lightAtMs.load() >= sustainedMs;
}

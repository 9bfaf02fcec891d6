// One reader's place among those that wait for IDs.
//
// At the ceiling, whoever wakes first takes each new tick, and a reader with a busy event loop would never be first.
// So the reader that has waited longest says so in shared memory, and the others leave it the end of the newest tick.
// That reader may be paused or killed, so they take that end once the next tick has come, or once they have gone
// without IDs on its account for as long as a freeze. Its place runs out after `timeoutMs`.
import { shortestFreezeMs } from '../../waiting.js';
import type { Control } from '../memory/control.js';

/** A blocking reader looks again at every tick, and an async one perhaps only after a long turn of its event loop. */
const asyncHeadStartMs = 25;

export class Turn {
  /** Other readers have had IDs since this one found none. */
  isPassedOver = false;
  readonly #control: Control;
  /** From the first miss since the reader was served. The earliest `untilMs` is first in line. */
  #place: { readonly untilMs: number; readonly handedOut: number } | undefined;
  /** The place for which the reader has left IDs since it was last served, and when it stops doing so. */
  #yielded: { readonly toMs: number; readonly untilMs: number } | undefined;
  /** The tick whose end the first in line did not come for. */
  #forfeitedTick = Number.NaN;

  constructor(control: Control) {
    this.#control = control;
  }

  mustYield(tick: number): boolean {
    const firstMs = this.#control.firstInLine.load();
    if (firstMs === 0) return false;
    const nowMs = this.#control.clock.monotonicMs();
    if (this.#yielded?.toMs === firstMs && this.#yielded.untilMs <= nowMs) this.#forfeitedTick = tick;
    return firstMs > nowMs && tick !== this.#forfeitedTick && (!this.#place || firstMs < this.#place.untilMs);
  }

  /** The only IDs on offer are left for the first in line. */
  noteYield(): void {
    const toMs = this.#control.firstInLine.load();
    if (this.#yielded?.toMs === toMs) return;
    this.#yielded = { toMs, untilMs: this.#control.clock.monotonicMs() + shortestFreezeMs };
  }

  noteMiss(blocking: boolean): void {
    const control = this.#control;
    const { timeoutMs, onExhausted } = control.settings;
    const [nowMs, handedOut] = [control.clock.monotonicMs(), control.handedOut()];
    if (!this.#place || this.#place.untilMs <= nowMs) {
      const untilMs = Math.ceil(nowMs) + timeoutMs + (blocking ? asyncHeadStartMs : 0);
      this.#place = { untilMs, handedOut };
    }
    const place = this.#place;
    this.isPassedOver = handedOut > place.handedOut;
    // Under 'throw' nobody waits for the next tick, so IDs that were left for one reader would fail another's call.
    if (onExhausted === 'throw') return;
    const firstMs = control.firstInLine.load();
    if (firstMs <= nowMs || firstMs > place.untilMs) control.firstInLine.swap(firstMs, place.untilMs);
  }

  /** The reader has been served, or wants no IDs any more. */
  leave(): void {
    if (this.#place) this.#control.firstInLine.swap(this.#place.untilMs, 0);
    this.#place = this.#yielded = undefined;
    this.isPassedOver = false;
  }
}

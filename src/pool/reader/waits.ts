// How a reader sleeps when it has found no IDs. Each wait gives the time that counts against `timeoutMs`: no more than
// was asked for, since the rest is time for which the thread was frozen or busy.
import { monotonicMs, sleepSync } from '../../time.js';
import { gaveUp } from '../errors.js';
import type { Control } from '../memory/control.js';
import { longestWaitMs, type Merger } from './merger.js';
import type { Turn } from './turn.js';

export class Waits {
  readonly #control: Control;
  readonly #merger: Merger;
  readonly #turn: Turn;
  /** Shorter than a turn of the event loop that outlasts a tick and the default `maxAgeMs`. */
  readonly #longestHoldUpMs: number;

  constructor(control: Control, merger: Merger, turn: Turn) {
    this.#control = control;
    this.#merger = merger;
    this.#turn = turn;
    this.#longestHoldUpMs = Math.max(control.timeline.tickMs, 50);
  }

  /** Until there may be IDs, and for `limitMs` at most. */
  block(limitMs: number): number {
    const askedMs = this.#begin(limitMs);
    const startMs = monotonicMs();
    this.#control.waitForNewsSync(this.#merger.news, askedMs);
    return countedSince(startMs, askedMs);
  }

  async sleep(limitMs: number): Promise<number> {
    // Such an event loop would lose every booking, and starve.
    if (this.#turn.mayLoseBooking && this.#merger.waitMs <= this.#longestHoldUpMs) return this.#holdUp(limitMs);
    const askedMs = Math.ceil(this.#begin(limitMs));
    const startMs = monotonicMs();
    await this.#control.waitForNews(this.#merger.news, askedMs);
    return countedSince(startMs, askedMs);
  }

  timeout(): Error {
    return gaveUp(this.#control, this.#merger.awaitedTick, this.#control.settings.timeoutMs);
  }

  /** Once for each booking, in case the clock stands still. */
  #holdUp(limitMs: number): number {
    const askedMs = Math.ceil(this.#begin(limitMs, this.#longestHoldUpMs));
    this.#turn.noteHeldUp();
    sleepSync(askedMs);
    return askedMs;
  }

  #begin(limitMs: number, longestMs = longestWaitMs): number {
    this.#control.count('waits', 1);
    return Math.min(this.#merger.waitMs, limitMs, longestMs);
  }
}

const countedSince = (startMs: number, askedMs: number) => Math.min(monotonicMs() - startMs, askedMs + 1);

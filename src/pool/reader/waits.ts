// How a reader sleeps when it has found no IDs. Each wait gives the time that counts against `timeoutMs`: no more than
// was asked for, since the rest is time for which the thread was frozen or busy.
import { monotonicMs } from '../../time.js';
import { gaveUp } from '../errors.js';
import type { Control } from '../memory/control.js';
import type { Merger } from './merger.js';

export class Waits {
  readonly #control: Control;
  readonly #merger: Merger;

  constructor(control: Control, merger: Merger) {
    this.#control = control;
    this.#merger = merger;
  }

  /** Until there may be IDs, and for `limitMs` at most. */
  block(limitMs: number): number {
    const askedMs = this.#begin(limitMs);
    const startMs = monotonicMs();
    this.#control.waitForNewsSync(this.#merger.news, askedMs);
    return countedSince(startMs, askedMs);
  }

  async sleep(limitMs: number): Promise<number> {
    const askedMs = Math.ceil(this.#begin(limitMs));
    const startMs = monotonicMs();
    await this.#control.waitForNews(this.#merger.news, askedMs);
    return countedSince(startMs, askedMs);
  }

  timeout(): Error {
    return gaveUp(this.#control, this.#merger.awaitedTick, this.#control.settings.timeoutMs);
  }

  #begin(limitMs: number): number {
    this.#control.count('waits', 1);
    return Math.min(this.#merger.waitMs, limitMs);
  }
}

const countedSince = (startMs: number, askedMs: number) => Math.min(monotonicMs() - startMs, askedMs + 1);

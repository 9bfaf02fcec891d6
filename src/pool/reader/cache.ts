// Where one reader's IDs come out, in increasing order: from a small private cache, or straight from the rings.
import { DecimalReader } from '../../layout/decimal.js';
import { Stopwatch } from '../../time.js';
import { gaveUp, poolClosed } from '../errors.js';
import type { Control } from '../memory/control.js';
import { type LocalDispatcher, Merger, type Need } from './merger.js';

/** Up to this many IDs at a time are spread as single ones are. */
const handful = 16;
const largestRefill = 4096;
// Half a megabyte: a fraction of a millisecond's work, and little to lose to another reader.
export const largestDraw = 65_536;

const oneSync: Need = { blocking: true, backlog: 1 };
const oneAsync: Need = { blocking: false, backlog: 1 };

export class IdCache {
  readonly #control: Control;
  readonly #merger: Merger;
  readonly #beatWord: Int32Array;
  readonly #cache = new BigUint64Array(largestRefill);
  readonly #decimals = new DecimalReader(this.#cache);
  #position = 0;
  #end = 0;
  /** The cache was fresh at this beat. */
  #beat = 0;
  #countedTo = 0;
  #refillSize = 1;
  #news = 0;

  constructor(control: Control, dispatcher: LocalDispatcher | undefined) {
    this.#control = control;
    this.#merger = new Merger(control, dispatcher);
    this.#beatWord = control.beatWord;
  }

  next(): bigint {
    return this.#cache[this.#nextIndex()];
  }

  nextString(): string {
    return this.#decimals.textAt(this.#nextIndex());
  }

  /** `next()` without the wait. */
  tryNext(): bigint | undefined {
    return this.#stock(oneAsync) ? this.#cache[this.#position++] : undefined;
  }

  /** For calls that may need no IDs, and so would not find out by drawing. */
  checkOpen(): void {
    if (this.#control.isClosed()) throw poolClosed();
  }

  fillSync(target: BigUint64Array): void {
    this.checkOpen();
    let stopwatch: Stopwatch | undefined;
    for (let filled = 0; filled < target.length; ) {
      const backlog = target.length - filled;
      const count = this.draw(target, filled, backlog, { blocking: true, backlog });
      filled += count;
      stopwatch = count > 0 ? undefined : this.#waitSync(stopwatch);
    }
  }

  /** Moves up to `wanted` IDs into `target`, and says how many. After none, call `wait`. */
  draw(target: BigUint64Array, offset: number, wanted: number, need: Need): number {
    // Only a handful refills the cache. What a larger batch left there would be drawn singly without being spread.
    const isHandful = offset === 0 && wanted <= handful;
    if (isHandful) this.#refillSize = Math.max(this.#refillSize, wanted);
    if (isHandful ? this.#stock(need) : this.#hasFreshCache()) {
      const count = Math.min(wanted, this.#end - this.#position);
      target.set(this.#cache.subarray(this.#position, this.#position + count), offset);
      this.#position += count;
      return count;
    }
    if (isHandful) return 0;
    this.#news = this.#control.news();
    const count = this.#merger.claim(target, offset, Math.min(wanted, largestDraw), false, need);
    if (count > 0) this.#control.count('issued', count);
    return count;
  }

  /** Until there may be IDs, and for `limitMs` at most. */
  wait(limitMs: number): Promise<void> {
    this.#control.count('waits', 1);
    return this.#control.waitForNews(this.#news, Math.min(this.#merger.waitMs, limitMs));
  }

  timeout(): Error {
    return gaveUp(this.#control, this.#merger.nowTick, this.#control.settings.timeoutMs);
  }

  /** Adds the IDs that have left the cache to the pool's count, and says how many are still in it. */
  settle(): number {
    if (this.#position > this.#countedTo) this.#control.count('issued', this.#position - this.#countedTo);
    this.#countedTo = this.#position;
    return this.#end - this.#position;
  }

  /** The hot path. A clock reading would cost several times the rest of it, and even an atomic load would double it. */
  #nextIndex(): number {
    if (this.#position >= this.#end || this.#beatWord[0] !== this.#beat) this.#stockSync();
    return this.#position++;
  }

  #stockSync(): void {
    let stopwatch: Stopwatch | undefined;
    while (!this.#stock(oneSync)) stopwatch = this.#waitSync(stopwatch);
  }

  #waitSync(stopwatch = new Stopwatch()): Stopwatch {
    const leftMs = this.#control.settings.timeoutMs - stopwatch.elapsedMs();
    if (leftMs <= 0) throw this.timeout();
    this.#control.count('waits', 1);
    this.#control.waitForNewsSync(this.#news, Math.min(this.#merger.waitMs, leftMs));
    return stopwatch;
  }

  /** Makes sure that the cache has a fresh ID, unless the rings have none. */
  #stock(need: Need): boolean {
    if (this.#hasFreshCache()) return true;
    this.settle();
    this.#news = this.#control.news();
    // The beat is read before the clock, so that a beat in between is not missed.
    this.#beat = Atomics.load(this.#beatWord, 0);
    const count = this.#merger.claim(this.#cache, 0, this.#refillSize, true, need);
    if (count === 0) return false;
    [this.#position, this.#countedTo, this.#end] = [0, 0, count];
    this.#refillSize = Math.min(2 * this.#refillSize, largestRefill);
    return true;
  }

  #hasFreshCache(): boolean {
    if (this.#position >= this.#end) return false;
    const beat = Atomics.load(this.#beatWord, 0);
    if (beat === this.#beat) return true;
    const left = this.settle();
    if (this.#merger.isFresh(this.#cache[this.#position])) {
      this.#beat = beat;
      return true;
    }
    this.#control.count('discarded', left);
    this.#end = this.#position;
    this.#refillSize = 1;
    return false;
  }
}

// Where one reader's IDs come out, in increasing order: from a private cache, or for large batches past it.

import type { TimeSource } from '../../sequence/clock.js';
import { runLengthOf } from '../../sequence/sequencer.js';
import { Alarm, Stopwatch } from '../../waiting.js';
import { type AgeLimits, ageLimitsOf } from '../age-limits.js';
import { gaveUp, poolClosed } from '../errors.js';
import type { Control } from '../memory/control.js';
import { DecimalWriter, wordsOf } from './decimal.js';
import type { DispatcherLink } from './dispatcher-link.js';
import { type ChooseEntry, Merger, type Need } from './merger.js';
import { RefillSize } from './refill-size.js';
import { Spreader } from './spreader.js';

/** Up to this many IDs at a time start at a random point after a lull, as single ones do. */
const handful = 16;
/** Up to here, a second copy costs less than a claim of its own. */
const largestCachedDraw = 3072;
const cacheSize = 16_384;
// Half a megabyte: a fraction of a millisecond's work, and little to lose to another reader.
export const largestDraw = 65_536;
/** However long IDs stay fresh, a reader does its chores this often. */
const longestCheckedMs = 100;

const oneSync: Need = { blocking: true, backlog: 1 };
const oneAsync: Need = { blocking: false, backlog: 1 };
const timer = new Alarm();

export class IdCache {
  readonly #control: Control;
  readonly #dispatcher: DispatcherLink;
  readonly #merger: Merger;
  readonly #spreader: Spreader;
  readonly #time: TimeSource;
  readonly #beatWord: Int32Array;
  readonly #ages: AgeLimits;
  readonly #refillSize: RefillSize;
  readonly #ids = new BigUint64Array(cacheSize);
  readonly #words = wordsOf(this.#ids);
  readonly #decimals = new DecimalWriter();
  #position = 0;
  #end = 0;
  /** `#end`, or 0 after a batch, so that the next single ID takes the slow way and is spread. */
  #singlesEnd = 0;
  #afterBatch = false;
  /** The cache was fresh at this beat and this reading of the clock, and stays so for `#freshForMs`. */
  #beat = 0;
  #checkedMs = 0;
  #freshForMs = 0;
  /** `#beat` while a thread keeps the beat, and otherwise a value that it cannot have. */
  #trustedBeat = -1;
  #trustExpires = false;
  #prefetched = false;
  #countedTo = 0;
  #news = 0;
  #quickCalls = 0;

  constructor(control: Control, dispatcher: DispatcherLink) {
    this.#control = control;
    this.#dispatcher = dispatcher;
    this.#merger = new Merger(control, dispatcher);
    this.#spreader = new Spreader(control);
    this.#time = control.time;
    this.#beatWord = control.beatWord;
    this.#ages = ageLimitsOf(control.settings);
    this.#refillSize = new RefillSize(3 * this.#ages.beatMs, runLengthOf(control.settings.geometry));
  }

  /** The hot path. It is a closure so that V8 can take the two arrays for constants. */
  createNext(): () => bigint {
    const ids = this.#ids;
    const beatWord = this.#beatWord;
    return () => {
      let position = this.#position;
      if (position >= this.#singlesEnd || beatWord[0] !== this.#trustedBeat) {
        if (!this.hasSingle()) this.#stockSingleSync();
        position = this.#position;
      }
      this.#position = position + 1;
      return ids[position];
    };
  }

  nextString(): string {
    if (!this.hasSingle()) this.#stockSingleSync();
    return this.#decimals.textAt(this.#ids, this.#words, this.#position++, this.#end);
  }

  /** Whether `takeSingle` may be called. */
  hasSingle(): boolean {
    return this.#position < this.#singlesEnd && this.#isChecked();
  }

  takeSingle(): bigint {
    return this.#ids[this.#position++];
  }

  /** Whether an async call may be served without a thought for the event loop, as long as the cache can serve it. */
  isQuick(countsAs: number): boolean {
    this.#quickCalls -= countsAs;
    return this.#quickCalls > 0;
  }

  /** Holds until the next beat. With no beat to end it, a caller that slowed down would keep timers waiting. */
  allowQuickCalls(count: number): void {
    this.#quickCalls = this.#trustedBeat === this.#beat ? count : 0;
  }

  /** `next()` without the wait. */
  tryNext(): bigint | undefined {
    return this.#stockSingle(oneAsync) ? this.takeSingle() : undefined;
  }

  /** For calls that may need no IDs, and so would not find out by drawing. */
  checkOpen(): void {
    if (this.#control.isClosed()) throw poolClosed();
  }

  fillSync(target: BigUint64Array): void {
    if (this.hasBatch(target.length)) this.#copyBatch(target, 0, target.length);
    else this.#drawAllSync(target);
  }

  #drawAllSync(target: BigUint64Array): void {
    this.checkOpen();
    let stopwatch: Stopwatch | undefined;
    for (let filled = 0; filled < target.length; ) {
      const backlog = target.length - filled;
      const count = this.draw(target, filled, backlog, { blocking: true, backlog });
      filled += count;
      stopwatch = count > 0 ? undefined : this.#waitSync(stopwatch);
    }
  }

  /** Whether the cache holds a whole batch of this size. */
  hasBatch(count: number): boolean {
    return count > 1 && this.#position + count <= this.#end && this.#isChecked();
  }

  takeBatch(count: number): BigUint64Array {
    const start = this.#advanceBatch(count);
    return this.#ids.slice(start, start + count);
  }

  /** Moves up to `wanted` IDs into `target`, and says how many. After none, call `wait`. */
  draw(target: BigUint64Array, offset: number, wanted: number, need: Need): number {
    if (target.length === 1) {
      if (!this.#stockSingle(need)) return 0;
      target[0] = this.takeSingle();
      return 1;
    }
    if (!this.#hasFresh(need)) {
      if (wanted > largestCachedDraw) return this.#claimPastCache(target, offset, wanted, need);
      const spreads = offset === 0 && target.length <= handful;
      if (!this.#refill(wanted, need, spreads ? this.#entryForHandful : undefined)) return 0;
    }
    const count = Math.min(wanted, this.#end - this.#position);
    this.#copyBatch(target, offset, count);
    return count;
  }

  /** Until there may be IDs, and for `limitMs` at most. Gives the time for which the wait was asked. */
  async wait(limitMs: number): Promise<number> {
    const waitMs = Math.ceil(Math.min(this.#merger.waitMs, limitMs));
    this.#control.count('waits', 1);
    await this.#control.waitForNews(this.#news, waitMs);
    return waitMs;
  }

  /** A renewal that an async call should wait for before it draws. */
  overdueRenewal(): Promise<void> | undefined {
    return this.#isChecked() && !this.#merger.renewalOverdue ? undefined : this.#dispatcher.overdueRenewal();
  }

  timeout(): Error {
    return gaveUp(this.#control, this.#merger.awaitedTick, this.#control.settings.timeoutMs);
  }

  /** Adds the IDs that have left the cache to the pool's count, and says how many are still in it. */
  settle(): number {
    if (this.#position > this.#countedTo) this.#countIssued(this.#position - this.#countedTo, this.#prefetched);
    this.#countedTo = this.#position;
    return this.#end - this.#position;
  }

  /** A clock reading costs several times as much as the rest of a call, and even an atomic load would double it. */
  #isChecked(): boolean {
    const beat = this.#beatWord[0];
    if (beat === this.#trustedBeat) return true;
    const sinceMs = this.#time.wallMs() - this.#checkedMs;
    return beat === this.#beat && sinceMs >= 0 && sinceMs < this.#freshForMs;
  }

  #copyBatch(target: BigUint64Array, offset: number, count: number): void {
    const ids = this.#ids;
    const start = this.#advanceBatch(count);
    if (count <= 32) for (let index = 0; index < count; index++) target[offset + index] = ids[start + index];
    else target.set(ids.subarray(start, start + count), offset);
  }

  /** Gives the batch's place in the cache. */
  #advanceBatch(count: number): number {
    this.#position += count;
    this.#singlesEnd = 0;
    this.#afterBatch = true;
    return this.#position - count;
  }

  #claimPastCache(target: BigUint64Array, offset: number, wanted: number, need: Need): number {
    this.#afterBatch = true;
    const count = this.#claim(target, offset, Math.min(wanted, largestDraw), need);
    if (count > 0) this.#countIssued(count, this.#merger.prefetched);
    return count;
  }

  #stockSingleSync(): void {
    let stopwatch: Stopwatch | undefined;
    while (!this.#stockSingle(oneSync)) stopwatch = this.#waitSync(stopwatch);
  }

  #waitSync(stopwatch = new Stopwatch()): Stopwatch {
    const leftMs = this.#control.settings.timeoutMs - stopwatch.elapsedMs();
    if (leftMs <= 0) throw this.timeout();
    this.#control.count('waits', 1);
    this.#control.waitForNewsSync(this.#news, Math.min(this.#merger.waitMs, leftMs));
    return stopwatch;
  }

  /** Makes sure that the cache starts with an ID that is fresh and spread, unless there is none to be had. */
  #stockSingle(need: Need): boolean {
    if (this.#hasFresh(need) && this.#afterBatch) {
      // The spreader goes by the time, and the cache may have been serving calls for many ticks without a look at it.
      this.#merger.look(need.blocking);
      const front = this.#ids[this.#position];
      const entry = this.#entryForSingle(front);
      if (entry > front) this.#discard(Number(entry - front));
      if (entry > this.#merger.floor) this.#merger.floor = entry;
      // If that skipped to the end of a run, the next has to be entered at random too.
      if (entry > front && this.#position < this.#end) return this.#stockSingle(need);
    }
    if (this.#position === this.#end && !this.#refill(1, need, this.#entryForSingle)) return false;
    this.#afterBatch = false;
    this.#singlesEnd = this.#end;
    return true;
  }

  readonly #entryForSingle: ChooseEntry = (front) =>
    this.#spreader.entry(front, this.#merger.floor, this.#merger.nowTick, this.#afterBatch);

  readonly #entryForHandful: ChooseEntry = (front) =>
    this.#spreader.entry(front, this.#merger.floor, this.#merger.nowTick, false);

  #refill(wanted: number, need: Need, chooseEntry: ChooseEntry | undefined): boolean {
    this.#check(need);
    const size = Math.min(Math.max(wanted, this.#refillSize.at(this.#merger.nowMs)), cacheSize);
    const count = this.#claim(this.#ids, 0, size, need, chooseEntry);
    this.#refillSize.noteRefill(count);
    this.#prefetched = this.#merger.prefetched;
    this.#position = this.#countedTo = this.#singlesEnd = 0;
    this.#end = count;
    if (chooseEntry && count > 0) this.#spreader.noteSinglesThrough(this.#ids[count - 1]);
    return count > 0 && this.#keepIfFresh();
  }

  #claim(target: BigUint64Array, offset: number, most: number, need: Need, chooseEntry?: ChooseEntry): number {
    this.#news = this.#control.news();
    return this.#merger.claim(target, offset, most, need, chooseEntry);
  }

  #hasFresh(need: Need): boolean {
    if (this.#position === this.#end) return false;
    if (this.#isChecked()) return true;
    this.#check(need);
    return this.#keepIfFresh();
  }

  /** Looks at the beat and the clock. */
  #check({ blocking }: Need): void {
    const control = this.#control;
    this.settle();
    this.#quickCalls = this.#freshForMs = 0;
    // The beat is read before the clock, so that a beat in between is not missed.
    this.#beat = Atomics.load(this.#beatWord, 0);
    this.#trustedBeat = ~this.#beat;
    this.#merger.look(blocking);
    if (this.#merger.nowMs - control.beatAtMs() <= 2 * this.#ages.beatMs) this.#trustBeat();
  }

  /** After `#check`, for a cache that has IDs. They are within a beat of the first in age, and go stale with it. */
  #keepIfFresh(): boolean {
    const { timeline, clock, settings } = this.#control;
    const tick = timeline.tickOf(this.#ids[this.#position]);
    if (tick < this.#merger.freshTick) {
      this.#spreader.noteLull();
      this.#discard(this.#end - this.#position);
      return false;
    }
    const staleAtMs = timeline.startOf(tick + 1) + this.#ages.readableAgeMs + this.#ages.beatMs;
    this.#checkedMs = clock.wallMs;
    this.#freshForMs = Math.min(staleAtMs - this.#merger.nowMs, longestCheckedMs, settings.ttlMs / 4);
    return true;
  }

  /** Threads that are killed give no last beat, and their dispatcher may have been killed with them. */
  #trustBeat(): void {
    this.#trustedBeat = this.#beat;
    if (this.#trustExpires) return;
    this.#trustExpires = true;
    void timer.sleep(Math.ceil(2 * this.#ages.beatMs)).then(() => {
      this.#trustExpires = false;
      this.#trustedBeat = ~this.#beat;
      // The next call checks, and trusts the beat again if it is still kept.
      this.#freshForMs = 0;
    });
  }

  #discard(most: number): void {
    const count = Math.min(this.settle(), most);
    this.#control.count('discarded', count);
    this.#refillSize.noteDiscard(count);
    this.#position = this.#countedTo = this.#position + count;
  }

  #countIssued(count: number, prefetched: boolean): void {
    this.#control.count('issued', count);
    if (prefetched) this.#control.count('prefetched', count);
  }
}

// Where one reader's IDs come out, in increasing order: from its cache, or for large batches and runs past it.
// It never waits. A method that finds no IDs says so, and its caller waits with `waits` and asks again.
import { poolClosed } from '../errors.js';
import type { Control } from '../memory/control.js';
import { cacheSize, IdCache } from './cache.js';
import type { DispatcherLink } from './dispatcher-link.js';
import { Freshness } from './freshness.js';
import type { Lookout } from './lookout.js';
import { type ChooseEntry, Merger } from './merger.js';
import type { Need } from './need.js';
import { RefillSize } from './refill-size.js';
import type { Target } from './runs.js';
import { Spreader } from './spreader.js';
import { Turn } from './turn.js';
import { Waits } from './waits.js';

/** Up to this many IDs at a time start at a random point after a lull, as single ones do. */
const handful = 16;
/** Up to here, a second copy costs less than a claim of its own. */
const largestCachedDraw = 3072;
// Half a megabyte: a fraction of a millisecond's work, and little to lose to another reader.
export const largestDraw = 65_536;

export class Supply {
  readonly control: Control;
  readonly cache: IdCache;
  readonly freshness: Freshness;
  readonly waits: Waits;
  readonly #lookout: Lookout;
  readonly #merger: Merger;
  readonly #spreader: Spreader;
  readonly #turn: Turn;
  readonly #refillSize = new RefillSize();

  constructor(control: Control, dispatcher: DispatcherLink) {
    this.control = control;
    this.cache = new IdCache(control);
    this.#merger = new Merger(control, dispatcher);
    this.#lookout = this.#merger.lookout;
    this.freshness = new Freshness(this.#lookout);
    this.#spreader = new Spreader(this.#lookout);
    this.#turn = new Turn(control);
    this.waits = new Waits(control, this.#merger, this.#turn);
  }

  /** Whether `cache.takeSingle` may be called. */
  hasSingle(): boolean {
    return this.cache.position < this.cache.singlesEnd && this.freshness.holds();
  }

  /** Whether the cache holds a whole batch of this size. */
  hasBatch(count: number): boolean {
    return count > 1 && this.cache.position + count <= this.cache.end && this.freshness.holds();
  }

  /** For calls that may need no IDs, and so would not find out by drawing. */
  checkOpen(): void {
    if (this.control.isClosed()) throw poolClosed();
  }

  /** A renewal that an async call should wait for before it draws. */
  overdueRenewal(): Promise<void> | undefined {
    const { renewalOverdue, dispatcher } = this.#lookout;
    return this.freshness.holds() && !renewalOverdue ? undefined : dispatcher.overdueRenewal();
  }

  /** Makes sure that the cache starts with an ID that is fresh and spread, unless there is none to be had. */
  stockSingle(need: Need): boolean {
    const { cache } = this;
    while (this.#keepFresh(need) && cache.afterBatch && this.#skipToEntry(need));
    if (cache.size === 0) this.#refill(1, need, this.#entryForSingle);
    // Also for booked IDs, which a second skip would throw away.
    if (cache.size > 0) cache.afterBatch = false;
    if (!this.#isDue()) return false;
    cache.singlesEnd = cache.end;
    return true;
  }

  /** Moves up to `wanted` IDs into `target`, and says how many. */
  draw(target: Target, offset: number, wanted: number, need: Need): number {
    const { cache } = this;
    const asRuns = Array.isArray(target);
    if (!asRuns && target.length === 1) {
      if (!this.stockSingle(need)) return 0;
      target[0] = cache.takeSingle();
      return 1;
    }
    if (!this.#keepFresh(need)) {
      const passesCache = (asRuns || wanted > largestCachedDraw) && !this.#turn.wasPassedOver(need);
      if (passesCache) return this.#claimPastCache(target, offset, wanted, need);
      const spreads = !asRuns && offset === 0 && target.length <= handful;
      this.#refill(wanted, need, spreads ? this.#entryForHandful : undefined);
    }
    if (!this.#isDue()) return 0;
    const count = Math.min(wanted, cache.size);
    cache.moveBatch(target, offset, count);
    return count;
  }

  #claimPastCache(target: Target, offset: number, wanted: number, need: Need): number {
    const asRuns = Array.isArray(target);
    this.cache.afterBatch = true;
    this.cache.settle();
    const count = this.#merger.claim(target, offset, asRuns ? wanted : Math.min(wanted, largestDraw), need);
    if (count === 0) {
      this.#turn.noteMiss();
      return 0;
    }
    this.#turn.noteServed();
    this.control.countHandedOut(asRuns ? 'inRuns' : 'written', count, this.#merger.prefetched);
    return count;
  }

  /** Empties a cache that is too old for this call, and says whether it has IDs. */
  #keepFresh(need: Need): boolean {
    if (this.cache.size === 0) return false;
    if (this.freshness.holds()) return true;
    this.#look(need);
    if (this.#frontTick() >= this.#lookout.oldestTickFor(need)) return true;
    this.#spreader.noteLull();
    this.#turn.noteStale(need);
    this.#discard(cacheSize);
    return false;
  }

  #refill(wanted: number, need: Need, chooseEntry: ChooseEntry | undefined): void {
    const { cache } = this;
    this.#look(need);
    const { nowMs, allowedAgeMs } = this.#lookout;
    const passedOver = this.#turn.wasPassedOver(need);
    const usual = this.#refillSize.at(nowMs, allowedAgeMs / 2 + this.control.timeline.tickMs);
    const size = Math.min(Math.max(passedOver ? need.backlog : wanted, usual), cacheSize);
    const count = this.#merger.claim(cache.ids, 0, size, passedOver ? { ...need, passedOver } : need, chooseEntry);
    cache.restock(count, this.#merger.prefetched);
    this.#refillSize.noteRefill(count);
    if (count === 0) this.#turn.noteMiss();
    else if (chooseEntry) this.#spreader.noteSinglesThrough(cache.ids[count - 1]);
  }

  #look({ blocking }: Need): void {
    this.cache.settle();
    this.freshness.look(blocking);
  }

  /** Whether the cache has IDs that may leave now, which booked ones may not. If so, later calls need not ask. */
  #isDue(): boolean {
    if (this.cache.size === 0) return false;
    if (this.freshness.isVouched()) return true;
    const tick = this.#frontTick();
    if (!this.#merger.isDue(tick)) {
      this.#turn.noteBooked();
      return false;
    }
    this.#turn.noteServed();
    this.freshness.vouchFor(tick);
    return true;
  }

  /** Says whether it skipped any. If that reached the end of a run, the next has to be entered at random too. */
  #skipToEntry({ blocking }: Need): boolean {
    // The spreader goes by the time, and the cache may have been serving calls for many ticks without a look at it.
    this.#lookout.look(blocking);
    const { front } = this.cache;
    const entry = this.#entryForSingle(front);
    if (entry > this.#merger.floor) this.#merger.floor = entry;
    if (entry > front) this.#discard(Number(entry - front));
    return entry > front;
  }

  readonly #entryForSingle: ChooseEntry = (front) =>
    this.#spreader.entry(front, this.#merger.floor, this.cache.afterBatch);

  readonly #entryForHandful: ChooseEntry = (front) => this.#spreader.entry(front, this.#merger.floor, false);

  #frontTick(): number {
    return this.control.timeline.tickOf(this.cache.front);
  }

  #discard(most: number): void {
    this.#refillSize.noteDiscard(this.cache.discard(most));
  }
}

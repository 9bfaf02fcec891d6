// Where one reader's IDs come out, in increasing order: from its cache, or for large batches and runs past it.
// It never waits. A method that finds no IDs gives a `Wait`, and its caller sleeps and asks again.
import { higherId } from '../../sequence/runs.js';
import type { Control } from '../memory/control.js';
import { cacheSize, IdCache } from './cache.js';
import type { DispatcherLink } from './dispatcher-link.js';
import { Lookout } from './lookout.js';
import { type ChooseEntry, Merger, type Need, type Wait } from './merger.js';
import type { Target } from './slice-source.js';
import { Spreader } from './spreader.js';

/** Up to this many IDs at a time start at a random point after a lull, as single ones do. */
const handful = 16;
/** Up to here, a second copy costs less than a draw of its own. */
const largestCachedDraw = 3072;
// Half a megabyte: a fraction of a millisecond's work, and little to lose to another reader.
export const largestDraw = 65_536;

export class Supply {
  readonly control: Control;
  readonly cache: IdCache;
  readonly lookout: Lookout;
  readonly #merger: Merger;
  readonly #spreader: Spreader;
  #era = 0;

  constructor(control: Control, dispatcher: DispatcherLink) {
    this.control = control;
    this.cache = new IdCache(control);
    this.lookout = new Lookout(control, dispatcher);
    this.#merger = new Merger(this.lookout);
    this.#spreader = new Spreader(this.lookout);
  }

  /** Whether `cache.takeSingle` may be called. */
  hasSingle(): boolean {
    return this.cache.position < this.cache.singlesEnd && this.lookout.vouches();
  }

  /** Whether the cache holds a whole batch of this size. */
  hasBatch(count: number): boolean {
    return count > 1 && this.cache.position + count <= this.cache.end && this.lookout.vouches();
  }

  /** A renewal that an async call should wait for before it draws. */
  overdueRenewal(): Promise<void> | undefined {
    const { lookout } = this;
    return lookout.vouches() && !lookout.renewalOverdue ? undefined : lookout.dispatcher.overdueRenewal();
  }

  /** For a reader whose calls have stopped waiting, so that other readers leave it no more IDs. */
  leaveLine(): void {
    this.#merger.turn.leave();
  }

  /** Makes sure that the cache starts with an ID that is fresh and spread, unless there is none to be had. */
  stockSingle(need: Need): Wait | undefined {
    const { cache } = this;
    if (this.hasSingle()) return undefined;
    this.#look(need);
    while (cache.size > 0 && cache.afterBatch && this.#skipToEntry());
    const wait = this.#stock(1, need, this.#entryForSingle);
    if (wait) return wait;
    cache.afterBatch = false;
    cache.singlesEnd = cache.end;
    return undefined;
  }

  /** Moves up to `wanted` IDs into `target`, and says how many. */
  draw(target: Target, offset: number, wanted: number, need: Need): number | Wait {
    const { cache } = this;
    const asRuns = Array.isArray(target);
    if (!asRuns && target.length === 1) {
      const wait = this.stockSingle(need);
      if (!wait) target[0] = cache.takeSingle();
      return wait ?? 1;
    }
    if (asRuns) this.#discard(cacheSize);
    if (cache.size === 0 || !this.lookout.vouches()) this.#look(need);
    if (asRuns || (cache.size === 0 && wanted > largestCachedDraw))
      return this.#drawPastCache(target, offset, wanted, need);
    const spreads = offset === 0 && target.length <= handful;
    const wait = this.#stock(wanted, need, spreads ? this.#entryForHandful : undefined);
    if (wait) return wait;
    const count = Math.min(wanted, cache.size);
    cache.copyBatch(target, offset, count);
    return count;
  }

  /** The cache must be empty. */
  #drawPastCache(target: Target, offset: number, wanted: number, need: Need): number | Wait {
    const asRuns = Array.isArray(target);
    this.cache.afterBatch = true;
    const drawn = this.#merger.draw(target, offset, asRuns ? wanted : Math.min(wanted, largestDraw), need);
    if ('news' in drawn) return drawn;
    (asRuns ? this.control.inRuns : this.control.written).add(drawn.count);
    if (drawn.prefetched) this.control.prefetched.add(drawn.count);
    return drawn.count;
  }

  /** Reads the clock, and empties a cache that is too old for this call. */
  #look({ blocking, backlog }: Need): void {
    this.cache.settle();
    this.lookout.look(blocking);
    const era = this.control.era.load();
    if (era !== this.#era) {
      this.#discard(cacheSize);
      // A reader that was paused in mid-draw may have had IDs of the new era already.
      if (this.control.timeline.tickOf(this.#merger.floor) > this.control.highestTick()) this.#merger.floor = 0n;
      this.#era = era;
    }
    const { lookout } = this;
    // Where missed ticks are minted, a cache is as good as a ring's stock of the same age.
    const oldest =
      lookout.oldestTick < lookout.nowTick ? lookout.oldestInStock(backlog) : lookout.oldestToMint(backlog);
    if (this.cache.size > 0 && this.#frontTick() < oldest) this.#discard(cacheSize);
  }

  /** After a look: refills the cache if it is empty, and has the lookout vouch for it. */
  #stock(wanted: number, need: Need, chooseEntry: ChooseEntry | undefined): Wait | undefined {
    const { cache, lookout } = this;
    if (cache.size === 0) {
      const usual = cache.refillSize(lookout.nowMs, lookout.refillWindowMs(need.blocking));
      // A reader that was passed over has one chance to serve all its calls.
      const size = Math.min(Math.max(this.#merger.turn.isPassedOver ? need.backlog : wanted, usual), cacheSize);
      const drawn = this.#merger.draw(cache.ids, 0, size, need, chooseEntry);
      if ('news' in drawn) return drawn;
      cache.restock(drawn.count, drawn.prefetched);
      // A refill from a ring may span several ticks, and that is no lull.
      if (drawn.prefetched && chooseEntry) this.#spreader.singlesTick = this.control.timeline.tickOf(drawn.end - 1n);
    }
    lookout.vouchFor(this.#frontTick());
    return undefined;
  }

  /** Says whether it skipped any. If that reached the end of a run, the next has to be entered at random too. */
  #skipToEntry(): boolean {
    const { front } = this.cache;
    const entry = this.#entryForSingle(front);
    if (entry > front) this.#discard(Number(entry - front));
    this.#merger.floor = higherId(this.#merger.floor, entry);
    return entry > front;
  }

  readonly #entryForSingle: ChooseEntry = (front) =>
    this.#spreader.entry(front, this.#merger.floor, this.cache.afterBatch);

  readonly #entryForHandful: ChooseEntry = (front) => this.#spreader.entry(front, this.#merger.floor, false);

  #frontTick(): number {
    return this.control.timeline.tickOf(this.cache.front);
  }

  #discard(most: number): void {
    const { cache } = this;
    if (cache.size === 0) return;
    // The spreader has to know where the reader's IDs left off.
    this.#spreader.singlesTick = Math.min(this.#spreader.singlesTick, this.#frontTick());
    if (most >= cache.size) this.#merger.floor = cache.front;
    cache.discard(most);
  }
}

// One reader's view of all the slices: it claims their IDs lowest first, and works out why when there are none.
// It never waits. Its callers do, each in its own way.
import { higherId } from '../../sequence/identity-set.js';
import { sequenceExhausted } from '../../sequence/options.js';
import { tickWindowAt } from '../age-limits.js';
import { leaseNeedsEventLoop } from '../errors.js';
import type { Control } from '../memory/control.js';
import { type DispatcherLink, leaseIsOverdue } from './dispatcher-link.js';
import { Lookout } from './lookout.js';
import type { Need } from './need.js';
import type { Target } from './runs.js';
import { SliceSource } from './slice-source.js';

/** Given the lowest ID on offer, names the one to start with. */
export type ChooseEntry = (front: bigint) => bigint;

/** No wait for news is longer, so that a waiting reader notices its time limit, a dead thread and a due lease. */
export const longestWaitMs = 25;

const isIdle = ({ slice }: SliceSource) => slice.state() !== 'running' && slice.ring.size() === 0;
const isLateWithIds = (source: SliceSource) => source.hasUnpublished && source.supplier === 'reader';

interface LowestRing {
  readonly source: SliceSource;
  /** Its IDs below this need no other search, while the clock stands at `nowMs` and the call takes `oldestTick`. */
  readonly limit: bigint;
  readonly nowMs: number;
  readonly oldestTick: number;
}

export class Merger {
  /** Nothing below this is claimed. It is above every earlier claim. */
  floor = 0n;
  /** After a claim of some: whether they came through a ring. */
  prefetched = false;
  /** After a claim of none: the news last seen, how long to wait for more, and which tick it is waiting for. */
  news = 0;
  waitMs = 0;
  awaitedTick = 0;
  readonly lookout: Lookout;
  readonly #control: Control;
  readonly #sources: readonly SliceSource[];
  /** IDs so close in age can go stale together. */
  readonly #ticksPerBeat: number;
  /** The last tick in which we went on without IDs that a late thread had reserved. */
  #leftLateIdsAtTick = Number.NaN;
  #lowestRing: LowestRing | undefined;

  constructor(control: Control, dispatcher: DispatcherLink) {
    this.#control = control;
    this.lookout = new Lookout(control, dispatcher);
    const { ages } = this.lookout;
    this.#sources = control.slices.map((slice) => new SliceSource(control, slice, ages.lateMs));
    this.#ticksPerBeat = Math.max(Math.floor(ages.beatMs / control.timeline.tickMs), 1);
  }

  /** Moves up to `most` IDs into `target`, in order and all from one slice, and says how many. */
  claim(target: Target, offset: number, most: number, need: Need, chooseEntry?: ChooseEntry): number {
    this.news = this.#control.news();
    this.lookout.look(need.blocking);
    return (
      this.#mintInNewTick(target, offset, most, need, chooseEntry) ||
      (chooseEntry ? 0 : this.#claimFromLowestRing(target, offset, most, need)) ||
      this.#search(target, offset, most, need, chooseEntry)
    );
  }

  /** For booked IDs. If they are not due, the caller waits as after a claim of none. */
  isDue(tick: number): boolean {
    const { nowTick, ages } = this.lookout;
    // A thread may have read the clock since we did.
    if (tick <= nowTick || tick <= tickWindowAt(this.#control, ages, this.#control.nowMs()).newest) return true;
    this.news = this.#control.news();
    this.#waitForClock(this.#untilDueMs(tick));
    return false;
  }

  /** Nearly every call of a quiet pool, whose code is too cold for a search: a new tick starts with the first slice. */
  #mintInNewTick(target: Target, offset: number, most: number, need: Need, chooseEntry?: ChooseEntry): number {
    const { lookout } = this;
    const source = this.#sources[0];
    if (lookout.allowedAgeMs > 0 || lookout.oldestTickFor(need) < lookout.nowTick) return 0;
    const front = this.#sources.every(isIdle) ? source.untouchedFront(this.floor, lookout.nowTick) : undefined;
    if (front === undefined) return 0;
    this.floor = chooseEntry?.(front) ?? front;
    return this.#noteClaim(source, source.mint(target, offset, most, this.floor, lookout.nowTick));
  }

  /** A large copy flushes the processor's cache, which makes a search slow. */
  #claimFromLowestRing(target: Target, offset: number, most: number, need: Need): number {
    const ring = this.#lowestRing;
    if (ring?.nowMs !== this.lookout.nowMs || ring.oldestTick < this.lookout.oldestTickFor(need)) return 0;
    return this.#noteClaim(ring.source, ring.source.claim(target, offset, most, ring.limit));
  }

  #noteClaim(source: SliceSource, count: number): number {
    if (count === 0) return 0;
    this.floor = source.lastClaimed + 1n;
    this.prefetched = source.supplier === 'ring';
    return count;
  }

  #search(target: Target, offset: number, wanted: number, need: Need, chooseEntry?: ChooseEntry): number {
    const control = this.#control;
    const { lookout } = this;
    const { timeline, grant } = control;
    // Runs would be held to the speed at which a thread writes IDs out.
    const awaits = Array.isArray(target) ? 'none' : need.passedOver ? 'reserved' : 'all';
    for (; ; lookout.look(need.blocking)) {
      this.#lowestRing = undefined;
      const { nowMs, nowTick } = lookout;
      const ticks = tickWindowAt(control, lookout.ages, nowMs);
      // Not kept in `floor`, since the clock may have jumped ahead and be set right again.
      const oldestTick = lookout.oldestTickFor(need);
      const floor = higherId(this.floor, timeline.bitsOf(oldestTick));
      let lowest: SliceSource | undefined;
      let front = 0n;
      let offers = 0;
      for (const source of this.#sources) {
        const id = source.locate(floor, ticks, awaits);
        if (id === undefined) continue;
        offers++;
        if (!lowest || id < front) {
          lowest = source;
          front = id;
        }
      }
      if (!lowest) return this.#awaitLease(nowTick, need);

      const tick = timeline.tickOf(front);
      let most = wanted;
      if (lowest.supplier !== 'ring') {
        if (tick > ticks.newest && grant.covers(nowTick)) {
          if (this.#exhaust(lowest, tick, need)) continue;
          if (!this.#mayBook(lowest, tick, need)) return 0;
          most = Math.min(wanted, Math.ceil(control.idsPerTick() / 2));
        }
        if (!grant.covers(tick)) return this.#awaitLease(tick > ticks.newest ? nowTick : tick, need);
        // A blocking caller at the ceiling gets its IDs no sooner for waking a thread at every tick.
        const sitsOutNap = need.blocking && control.settings.onExhausted === 'wait';
        if (lowest.supplier === 'thread') return this.#wait(lowest.awaitThread(sitsOutNap));
      }
      const entry = chooseEntry?.(front) ?? front;
      if (entry > front) {
        this.floor = entry;
        continue;
      }
      let count: number;
      if (lowest.supplier === 'ring') {
        // Slices take turns within each tick. One that is alone can give several ticks at once.
        const limit = timeline.bitsOf(tick + (offers > 1 ? 1 : this.#ticksPerBeat));
        this.#lowestRing = { source: lowest, limit, nowMs, oldestTick };
        count = lowest.claim(target, offset, most, limit);
      } else {
        count = lowest.mint(target, offset, most, front, tick);
      }
      if (this.#noteClaim(lowest, count) === 0) continue;
      if (this.#sources.some(isLateWithIds)) this.#leftLateIdsAtTick = nowTick;
      return count;
    }
  }

  #mayBook(source: SliceSource, tick: number, { passedOver = false }: Need): boolean {
    const { grant, timeline, settings } = this.#control;
    const waits = passedOver && settings.onExhausted !== 'throw';
    return waits && source.supplier === 'reader' && tick <= timeline.lastTick && grant.covers(tick);
  }

  #wait(ms: number, tick = this.lookout.nowTick): 0 {
    this.waitMs = ms;
    this.awaitedTick = tick;
    return 0;
  }

  /** The clock shows whole milliseconds. Where a tick that is slept through is lost, the last one is slept in parts. */
  #waitForClock(untilDueMs: number): void {
    this.#wait(Math.max(untilDueMs - 1, 0) + (this.#control.settings.maxAgeMs === 0 ? 0.25 : 1));
  }

  #untilDueMs(tick: number): number {
    const { timeline, settings } = this.#control;
    return timeline.startOf(tick) - (settings.onExhausted === 'borrow' ? settings.maxBorrowMs : 0) - this.lookout.nowMs;
  }

  /** Throws if waiting is not the answer. */
  #awaitLease(tick: number, { blocking }: Need): 0 {
    const control = this.#control;
    const { dispatcher, nowMs, nowTick } = this.lookout;
    const canWait = dispatcher.tendLease(blocking);
    // A new lease is announced, which ends the caller's wait at once.
    if (control.grant.covers(tick)) return this.#wait(longestWaitMs);
    const lapsed = !control.grant.covers(nowTick);
    // Under a lease shorter than a tick, a tick cannot be borrowed until the clock comes near it.
    if (!lapsed && !leaseIsOverdue(control, nowMs)) return this.#wait(longestWaitMs);
    if (lapsed) control.grant.noteLapseFelt();
    const trouble = control.leaseError.read();
    if (trouble?.outlook === 'lasting') throw trouble.error;
    if (!canWait) throw leaseNeedsEventLoop(control);
    return this.#wait(longestWaitMs, tick);
  }

  /** The lowest ID on offer is of `nextTick`, which is not due. Applies the policy, and says whether to look again. */
  #exhaust(lowest: SliceSource, nextTick: number, { backlog }: Need): boolean {
    const control = this.#control;
    const { nowTick, ages } = this.lookout;
    const { timeline } = control;
    const { onExhausted, ringSize } = control.settings;
    const idsPerTick = control.idsPerTick();
    // We may have been paused while other readers moved on.
    if (timeline.tickAt(control.nowMs()) !== nowTick) return true;
    // IDs that a thread has reserved are not spent by any call. They come, or the next tick does.
    if (this.#leftLateIdsAtTick !== nowTick && !this.#sources.some((source) => source.hasUnpublished)) {
      control.noteExhausted(nowTick);
      if (onExhausted === 'throw') throw sequenceExhausted(idsPerTick, timeline.tickMs, 'lease more worker IDs');
    }
    // Only as many ticks as the calls need, and no more than a ring holds: they may yet be aborted.
    const lastTick = nextTick + Math.ceil(Math.min(backlog, ringSize) / idsPerTick) - 1;
    if (onExhausted === 'borrow' && control.askToBorrowThrough(lastTick)) {
      for (const slice of control.slices) slice.wake();
      return true;
    }
    const untilDueMs = this.#untilDueMs(nextTick);
    // Another reader may have asked to borrow since we looked.
    if (untilDueMs <= 0 && nextTick <= timeline.lastTick) return true;
    lowest.slice.wakeIfLow();
    // A thread announces the tick, and at the ceiling it does better to bring several at once.
    if (lowest.supplier === 'thread') this.#wait(Math.max(untilDueMs, 0) + ages.lateMs);
    else this.#waitForClock(untilDueMs);
    return false;
  }
}

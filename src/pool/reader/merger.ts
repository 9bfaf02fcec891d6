// One reader's view of all the slices: it claims their IDs lowest first, and works out why when there are none.
// It never waits. Its callers do, each in its own way.
import { higherId } from '../../sequence/identity-set.js';
import { sequenceExhausted } from '../../sequence/options.js';
import { runLengthOf } from '../../sequence/sequencer.js';
import { type AgeLimits, ageLimitsOf, tickWindowAt } from '../age-limits.js';
import { leaseNeedsEventLoop, poolClosed } from '../errors.js';
import { LoadMeter } from '../load-meter.js';
import type { Control } from '../memory/control.js';
import { type DispatcherLink, leaseIsOverdue } from './dispatcher-link.js';
import { SliceSource } from './slice-source.js';

/** What decides the answer when there are no IDs. */
export interface Need {
  /** The caller would wait by blocking its thread. */
  readonly blocking: boolean;
  /** How many IDs the reader's calls still want in all. */
  readonly backlog: number;
}

/** Given the lowest ID on offer, names the one to start with. */
export type ChooseEntry = (front: bigint) => bigint;

/** No wait for news is longer, so that a waiting reader notices its time limit, a dead thread and a due lease. */
export const longestWaitMs = 25;

const isLateWithIds = (source: SliceSource) => source.hasUnpublished && source.supplier === 'reader';

export class Merger {
  /** Nothing below this is claimed. It is above every earlier claim. */
  floor = 0n;
  /** After a claim of some: whether they came through a ring. */
  prefetched = false;
  /** After a claim of none: how long to wait for news before the next, and which tick it is waiting for. */
  waitMs = 0;
  awaitedTick = 0;
  // What the last look at the clock found.
  nowMs = Number.NaN;
  nowTick = 0;
  freshTick = 0;
  renewalOverdue = false;
  readonly #control: Control;
  readonly #dispatcher: DispatcherLink;
  readonly #ages: AgeLimits;
  readonly #sources: readonly SliceSource[];
  readonly #load: LoadMeter;
  /** IDs so close in age can go stale together. */
  readonly #ticksPerBeat: number;
  /** The last tick in which we went on without IDs that a late thread had reserved. */
  #passedOverTick = Number.NaN;
  /** The ring that the last search chose. Its IDs below `limit` need no other search, until the clock moves. */
  #lowestRing: { readonly source: SliceSource; readonly limit: bigint } | undefined;

  constructor(control: Control, dispatcher: DispatcherLink) {
    this.#control = control;
    this.#dispatcher = dispatcher;
    this.#ages = ageLimitsOf(control.settings);
    this.#sources = control.slices.map((slice) => new SliceSource(control, slice, this.#ages.lateMs));
    this.#load = new LoadMeter(control);
    this.#ticksPerBeat = Math.max(Math.floor(this.#ages.beatMs / control.timeline.tickMs), 1);
  }

  /** Reads the clock, or throws the reason why no ID may be handed out. Once a millisecond it also does the chores. */
  look(blocking: boolean): void {
    const control = this.#control;
    const { clock, timeline, settings } = control;
    if (control.isClosed()) throw poolClosed();
    if (control.nowMs() === this.nowMs && clock.behindMs <= settings.clockToleranceMs) return;
    this.#lowestRing = undefined;
    this.#dispatcher.start();
    this.renewalOverdue = leaseIsOverdue(control, control.nowMs());
    if (this.renewalOverdue) this.#dispatcher.tendLease(blocking);
    if (this.#load.wantsThreads() && control.slices.some((slice) => slice.state() === 'resting')) {
      this.#dispatcher.startThreads();
    }
    // Read again, as the chores may have taken a while.
    const nowMs = clock.now(settings.clockToleranceMs);
    this.nowTick = timeline.mintableTickAt(nowMs);
    this.freshTick = timeline.tickAt(nowMs - this.#ages.readableAgeMs);
    this.nowMs = nowMs;
  }

  /** Moves up to `most` IDs into `target`, in order and all from one slice, and says how many. */
  claim(target: BigUint64Array, offset: number, most: number, need: Need, chooseEntry?: ChooseEntry): number {
    this.look(need.blocking);
    // A large copy flushes the processor's cache, which makes a search slow. But only a search finds `front`.
    const count = chooseEntry ? 0 : this.#claimFromLowestRing(target, offset, most);
    return count > 0 ? count : this.#search(target, offset, most, need, chooseEntry);
  }

  #claimFromLowestRing(target: BigUint64Array, offset: number, most: number): number {
    if (!this.#lowestRing) return 0;
    const { source, limit } = this.#lowestRing;
    return this.#noteClaim(source, source.claim(target, offset, most, limit));
  }

  #noteClaim(source: SliceSource, count: number): number {
    if (count === 0) return 0;
    this.floor = source.lastClaimed + 1n;
    this.prefetched = source.supplier === 'ring';
    return count;
  }

  #search(target: BigUint64Array, offset: number, most: number, need: Need, chooseEntry?: ChooseEntry): number {
    const { timeline, grant } = this.#control;
    for (; ; this.look(need.blocking)) {
      this.#lowestRing = undefined;
      const ticks = tickWindowAt(this.#control, this.#ages, this.nowMs);
      // Not kept in `floor`, since the clock may have jumped ahead and be set right again.
      const freshFloor = timeline.bitsOf(this.freshTick);
      const floor = higherId(this.floor, freshFloor);
      let lowest: SliceSource | undefined;
      let front = 0n;
      let offers = 0;
      for (const source of this.#sources) {
        const id = source.locate(floor, ticks);
        if (id === undefined) continue;
        offers++;
        if (!lowest || id < front) {
          lowest = source;
          front = id;
        }
      }
      if (!lowest) return this.#awaitLease(this.nowTick, need);

      if (lowest.supplier !== 'ring') {
        const tick = timeline.tickOf(front);
        if (tick > ticks.newest && grant.covers(this.nowTick)) {
          if (this.#exhaust(lowest, tick, need)) continue;
          return 0;
        }
        if (!grant.covers(tick)) return this.#awaitLease(tick > ticks.newest ? this.nowTick : tick, need);
        // A blocking caller at the ceiling gets its IDs no sooner for waking a thread at every tick.
        const sitsOutNap = need.blocking && this.#control.settings.onExhausted === 'wait';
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
        const limit = timeline.bitsOf(timeline.tickOf(front) + (offers > 1 ? 1 : this.#ticksPerBeat));
        this.#lowestRing = { source: lowest, limit };
        count = this.#claimFromLowestRing(target, offset, most);
      } else {
        count = this.#noteClaim(lowest, lowest.mint(target, offset, most, front, ticks));
      }
      if (count === 0) continue;
      if (this.#sources.some(isLateWithIds)) this.#passedOverTick = this.nowTick;
      return count;
    }
  }

  #wait(ms: number, tick = this.nowTick): 0 {
    this.waitMs = Math.min(ms, longestWaitMs);
    this.awaitedTick = tick;
    return 0;
  }

  /** Throws if waiting is not the answer. */
  #awaitLease(tick: number, { blocking }: Need): 0 {
    const control = this.#control;
    const canWait = this.#dispatcher.tendLease(blocking);
    // A new lease is announced, which ends the caller's wait at once.
    if (control.grant.covers(tick)) return this.#wait(longestWaitMs);
    const lapsed = !control.grant.covers(this.nowTick);
    // Under a lease shorter than a tick, a tick cannot be borrowed until the clock comes near it.
    if (!lapsed && !leaseIsOverdue(control, this.nowMs)) return this.#wait(longestWaitMs);
    if (lapsed) control.grant.noteLapseFelt();
    const trouble = control.leaseError.read();
    if (trouble?.outlook === 'lasting') throw trouble.error;
    if (!canWait) throw leaseNeedsEventLoop(control);
    return this.#wait(longestWaitMs, tick);
  }

  /** The lowest ID on offer is of `nextTick`, which is not due. Applies the policy, and says whether to look again. */
  #exhaust(lowest: SliceSource, nextTick: number, { backlog }: Need): boolean {
    const control = this.#control;
    const { timeline, settings } = control;
    const { onExhausted, ringSize, geometry } = settings;
    const idsPerTick = control.grant.workerCount() * runLengthOf(geometry);
    // We may have been paused while other readers moved on.
    if (timeline.tickAt(control.nowMs()) !== this.nowTick) return true;
    // IDs that a thread has reserved are not spent by any call. They come, or the next tick does.
    if (this.#passedOverTick !== this.nowTick && !this.#sources.some((source) => source.hasUnpublished)) {
      control.noteExhausted(this.nowTick);
      if (onExhausted === 'throw') throw sequenceExhausted(idsPerTick, geometry.tickMs, 'lease more worker IDs');
    }
    // Only as many ticks as the calls need, and no more than a ring holds: they may yet be aborted.
    const lastTick = nextTick + Math.ceil(Math.min(backlog, ringSize) / idsPerTick) - 1;
    if (onExhausted === 'borrow' && control.askToBorrowThrough(lastTick)) {
      for (const slice of control.slices) slice.wake();
      return true;
    }
    const dueMs = timeline.startOf(nextTick) - (onExhausted === 'borrow' ? settings.maxBorrowMs : 0) - this.nowMs;
    // Another reader may have asked to borrow since we looked.
    if (dueMs <= 0 && nextTick <= timeline.lastTick) return true;
    lowest.slice.wakeIfLow();
    // A thread announces the tick, and at the ceiling it does better to bring several at once.
    this.#wait(lowest.supplier === 'thread' ? Math.max(dueMs, 0) + this.#ages.lateMs : Math.max(dueMs, 1));
    return false;
  }
}

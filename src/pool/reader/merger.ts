// One reader's view of all the slices: it draws their IDs lowest first, and works out why when there are none.
// It never waits. Its callers do, each in its own way.
import { sequenceExhausted } from '../../sequence/options.js';
import { higherId } from '../../sequence/runs.js';
import { runLengthOf } from '../../sequence/sequencer.js';
import { leaseNeedsEventLoop } from '../errors.js';
import type { Control } from '../memory/control.js';
import { aboveAllIds } from '../memory/slice.js';
import { leaseIsOverdue } from './dispatcher-link.js';
import type { Lookout } from './lookout.js';
import { type DrawnIds, type Offer, type Search, SliceSource, type Target } from './slice-source.js';
import { Turn } from './turn.js';

/** What a call wants, as far as that decides which IDs it may have, and the answer when there are none. */
export interface Need {
  /** The caller would wait by blocking its thread. */
  readonly blocking: boolean;
  /** How many IDs the reader's calls still want in all. */
  readonly backlog: number;
}

/** The answer when there are no IDs: sleep until the news has moved on from `news`, or for `ms`, and ask again. */
export interface Wait {
  readonly news: number;
  readonly ms: number;
  /** The tick that is waited for. */
  readonly tick: number;
}

/** Given the lowest ID on offer, names the one to start with. */
export type ChooseEntry = (front: bigint) => bigint;

/** No wait for news is longer, so that a waiting reader notices its time limit, a dead thread and a due lease. */
export const longestWaitMs = 25;

const waitFor = (news: number, ms: number, tick: number): Wait => ({ news, ms: Math.min(ms, longestWaitMs), tick });

export class Merger {
  /** Nothing below this is drawn. It is above every ID that the reader has handed out or cached. */
  floor = 0n;
  readonly turn: Turn;
  readonly #control: Control;
  readonly #lookout: Lookout;
  readonly #sources: readonly SliceSource[];
  readonly #runLength: bigint;
  /** The last tick in which the reader went on without IDs that a late thread had allotted. */
  #leftLateIdsAtTick = Number.NaN;

  constructor(lookout: Lookout) {
    const { control } = lookout;
    this.#control = control;
    this.#lookout = lookout;
    this.#sources = control.slices.map((slice) => new SliceSource(control, slice));
    this.#runLength = BigInt(runLengthOf(control.settings.geometry));
    this.turn = new Turn(control);
  }

  /** After a look, moves up to `most` IDs into `target`, in order and all of one slice. */
  draw(target: Target, offset: number, most: number, need: Need, chooseEntry?: ChooseEntry): DrawnIds | Wait {
    for (; ; this.#lookout.look(need.blocking)) {
      const opening = most === 1 ? this.#openTick(target, offset, need, chooseEntry) : undefined;
      const answer = opening ?? this.#tryDraw(target, offset, most, need, chooseEntry);
      if (answer === undefined) continue;
      if ('news' in answer) this.turn.noteMiss(need.blocking);
      else this.turn.leave();
      return answer;
    }
  }

  /** A quiet pool's calls are too rare to be compiled, so they skip the search: a new tick starts with the first slice. */
  #openTick(target: Target, offset: number, { backlog }: Need, chooseEntry?: ChooseEntry): DrawnIds | undefined {
    const { nowTick, oldestTick } = this.#lookout;
    const source = this.#sources[0];
    const start = this.#control.timeline.bitsOf(nowTick);
    if (backlog > 1 || oldestTick < nowTick || source.slice.rounds.load() !== 0) return undefined;
    const front = this.floor <= start && source.slice.position() <= start ? source.peek(start) : undefined;
    if (front === undefined || this.#control.timeline.tickOf(front) > nowTick) return undefined;
    const drawn = source.mint(target, offset, 1, chooseEntry?.(front) ?? front, aboveAllIds);
    if (drawn.count === 0) return undefined;
    this.floor = drawn.end;
    return drawn;
  }

  /** `undefined` if things have changed meanwhile, and call for another look. */
  #tryDraw(target: Target, offset: number, most: number, need: Need, chooseEntry?: ChooseEntry) {
    const { timeline, grant, settings } = this.#control;
    const { nowMs, nowTick } = this.#lookout;
    const news = this.#control.news.load();
    const search = this.#searchFor(target, need);
    const newest = this.#control.newestTickAt(nowMs);
    const offer = this.#lowestOffer(search);
    if (!offer) return this.#awaitLease(news, nowTick, need);
    const { source, supplier, id } = offer;
    const tick = timeline.tickOf(id);
    // Slices take turns in each tick. A lone one's ring can give several ticks at once.
    const isOnlyRing = supplier === 'ring' && this.#sources.length === 1;
    const limit = this.#limitIn(isOnlyRing ? Math.max(tick, newest) : tick, newest);
    if (id >= limit) this.turn.noteYield();
    if (id >= limit || (tick > newest && supplier !== 'ring')) {
      if (!grant.covers(nowTick)) return this.#awaitLease(news, nowTick, need);
      return this.#exhaust(news, offer, Math.max(tick, newest + 1), need);
    }
    if (supplier !== 'ring' && !grant.covers(tick)) return this.#awaitLease(news, tick, need);
    if (supplier === 'thread') {
      // A blocking caller at the ceiling gets its IDs no sooner for waking a thread at every tick.
      if (need.blocking && settings.onExhausted === 'wait') source.slice.wakeIfLow();
      else source.slice.bell.signal();
      return waitFor(news, source.patienceLeftMs(), nowTick);
    }

    const entry = chooseEntry?.(id) ?? id;
    if (entry > id) this.floor = entry;
    // The start of another run has to be entered at random too.
    if (entry > id && entry % this.#runLength === 0n) return undefined;
    if (entry > id && supplier === 'ring') source.slice.ring.seek(entry);
    const drawn =
      supplier === 'ring'
        ? source.consume(target, offset, most, limit)
        : source.mint(target, offset, most, entry, limit);
    source.slice.wakeIfLow();
    if (drawn.count === 0) return undefined;
    this.floor = drawn.end;
    if (offer.leavesLateIds) this.#leftLateIdsAtTick = nowTick;
    return drawn;
  }

  #searchFor(target: Target, { backlog }: Need): Search {
    const lookout = this.#lookout;
    const { control } = lookout;
    const { timeline } = control;
    const oldestTick = lookout.oldestToMint(backlog);
    const reachMs = (lookout.nowTick - oldestTick) * timeline.tickMs;
    const recentMs = control.recentReachMs(lookout.nowMs);
    if (oldestTick < lookout.oldestTick && reachMs >= recentMs) {
      control.reachMs.store(reachMs);
      control.reachAtMs.store(lookout.nowMs);
    }
    return {
      // Not kept in `floor`, since the clock may have jumped ahead and be set right again.
      stockFloor: higherId(this.floor, timeline.bitsOf(lookout.oldestInStock(backlog))),
      mintFloor: higherId(this.floor, timeline.bitsOf(oldestTick)),
      threadFloor: timeline.bitsOf(Math.min(oldestTick, timeline.tickAt(lookout.nowMs - recentMs))),
      // Runs would be held to the speed at which a thread writes IDs out.
      awaits: Array.isArray(target) ? 'none' : this.turn.isPassedOver ? 'allotted' : 'all',
    };
  }

  #lowestOffer(search: Search): Offer | undefined {
    const { timeline } = this.#control;
    let lowest: Offer | undefined;
    let leavesLateIds = false;
    for (const source of this.#sources) {
      const offer = source.offer(search);
      leavesLateIds ||= offer?.leavesLateIds === true;
      if (offer && (!lowest || offer.id < lowest.id)) lowest = offer;
      // Within a tick, each slice's IDs lie below the next one's.
      if (lowest && timeline.tickOf(lowest.id) <= timeline.tickOf(search.stockFloor)) break;
    }
    return lowest && leavesLateIds ? { ...lowest, leavesLateIds } : lowest;
  }

  /** A draw that ends in `tick` stays below this ID. */
  #limitIn(tick: number, newest: number): bigint {
    const endOfTick = this.#control.timeline.bitsOf(tick + 1);
    if (tick < newest || !this.turn.mustYield(tick)) return endOfTick;
    const lastSource = this.#sources.findLast((source) => source.idsPerTick() > 0);
    return lastSource?.threeQuartersThrough(tick) ?? endOfTick;
  }

  /** Throws if waiting is not the answer. */
  #awaitLease(news: number, tick: number, { blocking }: Need): Wait {
    const control = this.#control;
    const { dispatcher, nowMs, nowTick } = this.#lookout;
    const canWait = dispatcher.tendLease(blocking);
    // A new lease is announced, which ends the caller's wait at once.
    if (control.grant.covers(tick)) return waitFor(news, longestWaitMs, nowTick);
    const lapsed = !control.grant.covers(nowTick);
    // Under a lease shorter than a tick, a tick cannot be borrowed until the clock comes near it.
    if (!lapsed && !leaseIsOverdue(control, nowMs)) return waitFor(news, longestWaitMs, nowTick);
    if (lapsed) control.grant.noteLapseFelt();
    const trouble = control.leaseError.read();
    if (trouble?.outlook === 'lasting') throw trouble.error;
    if (!canWait) throw leaseNeedsEventLoop(control);
    return waitFor(news, longestWaitMs, tick);
  }

  /** The reader can have no ID before `nextTick`, which is not due. Applies the policy. */
  #exhaust(news: number, offer: Offer, nextTick: number, { backlog }: Need): Wait | undefined {
    const control = this.#control;
    const { source, supplier, leavesLateIds } = offer;
    const { nowMs, nowTick } = this.#lookout;
    const { timeline, settings } = control;
    const { onExhausted, ringSize, maxBorrowMs, maxAgeMs } = settings;
    const idsPerTick = control.idsPerTick();
    // This reader may have been paused while others moved on.
    if (timeline.tickAt(control.nowMs()) !== nowTick) return undefined;
    // IDs that a thread has allotted are not spent by any call. They come, or the next tick does.
    if (!leavesLateIds && this.#leftLateIdsAtTick !== nowTick) {
      if (control.exhaustedBefore.raise(nowTick + 1)) control.exhaustedTicks.add(1);
      if (onExhausted === 'throw') throw sequenceExhausted(idsPerTick, timeline.tickMs, 'lease more worker IDs');
    }
    // Only as many ticks as the calls need, and no more than a ring holds: they may yet be aborted.
    const lastTick = nextTick + Math.ceil(Math.min(backlog, ringSize) / idsPerTick) - 1;
    if (onExhausted === 'borrow' && control.borrowThroughTick.raise(lastTick)) {
      for (const slice of control.slices) slice.bell.signal();
      return undefined;
    }
    const untilDueMs = timeline.startOf(nextTick) - (onExhausted === 'borrow' ? maxBorrowMs : 0) - nowMs;
    // Another reader may have asked to borrow since this one looked.
    if (untilDueMs <= 0 && nextTick <= timeline.lastTick) return undefined;
    source.slice.wakeIfLow();
    // A thread announces the tick, and at the ceiling it does better to bring several at once.
    if (supplier === 'thread') return waitFor(news, Math.max(untilDueMs, 0) + control.ages.patienceMs, nowTick);
    // The clock shows whole milliseconds. Where a tick that is slept through is lost, the last one is slept in parts.
    return waitFor(news, Math.max(untilDueMs - 1, 0) + (maxAgeMs === 0 ? 0.25 : 1), nowTick);
  }
}

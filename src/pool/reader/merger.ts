// One reader's view of all the rings: it claims their IDs lowest first, and works out why when there are none.
// It never waits. Its callers do, each in its own way.
import { sequenceExhausted } from '../../sequence/options.js';
import { randomEntry, runLengthOf } from '../../sequence/sequencer.js';
import { monotonicMs } from '../../time.js';
import { type AgeLimits, ageLimitsOf } from '../age-limits.js';
import { leaseNeedsEventLoop, poolClosed, threadsNeedEventLoop, threadTrouble } from '../errors.js';
import type { Control, Slice } from '../memory/control.js';

/** What a reader on the dispatcher's own thread can ask of it. */
export interface LocalDispatcher {
  start(): void;
  /** Gets on with taking or renewing the lease. False if a blocking caller would stand in the way of that. */
  tendLease(blocking: boolean): boolean;
  /** Renews a lease that a blocking loop has kept from being renewed. */
  rescueLease(nowMs: number): void;
}

/** What decides the answer when the rings are empty. */
export interface Need {
  /** The caller would wait by blocking its thread. */
  readonly blocking: boolean;
  /** How many IDs the reader's calls still want in all. */
  readonly backlog: number;
}

/** No wait for news is longer, so that a waiting reader keeps the threads awake and notices its time limit. */
export const longestWaitMs = 25;

// Skipping IDs any more often than this would eat into the ceiling.
const shortestGapMs = 4;
// A slice that is stuck this long is not merely behind, and must not keep the others from borrowing or throwing.
const stoppedAfterMs = 500;

export class Merger {
  /** After a claim of none: how long to wait for news before the next. */
  waitMs = 0;
  /** The tick at the last look at the clock. */
  nowTick = 0;
  readonly #control: Control;
  readonly #dispatcher: LocalDispatcher | undefined;
  readonly #ages: AgeLimits;
  readonly #runLength: number;
  readonly #sequenceMask: bigint;
  /** For each slice: its next tick if its ring was empty at the last scan, else infinity. */
  readonly #owedTicks: number[];
  /** For each slice that is behind the others: the tick at which it stands, and since when. */
  readonly #lags: ({ readonly tick: number; readonly sinceMs: number } | undefined)[];
  /** Nothing below this is claimed: it is above every earlier claim, and fresh. */
  #floor = 0n;
  #freshTick = Number.NaN;
  /** Single IDs have just used a run to its end, so they are spread without skipping any of the next. */
  #rollingOver = false;
  #singlesTick = Number.NEGATIVE_INFINITY;

  constructor(control: Control, dispatcher: LocalDispatcher | undefined) {
    this.#control = control;
    this.#dispatcher = dispatcher;
    this.#ages = ageLimitsOf(control.settings);
    this.#runLength = runLengthOf(control.settings.geometry);
    this.#sequenceMask = BigInt(this.#runLength - 1);
    this.#owedTicks = control.slices.map(() => 0);
    this.#lags = control.slices.map(() => undefined);
  }

  /** Whether an ID claimed earlier may still be handed out, until the next beat. */
  isFresh(id: bigint): boolean {
    this.#look();
    const fresh = this.#control.timeline.tickOf(id) >= this.#freshTick;
    if (!fresh) this.#rollingOver = false;
    return fresh;
  }

  /** Moves up to `most` IDs into `target`, all of one tick, and says how many. Those to be drawn `singly` are spread. */
  claim(target: BigUint64Array, offset: number, most: number, singly: boolean, need: Need): number {
    const { timeline, slices } = this.#control;
    this.#look();
    for (;;) {
      let lowest: Slice | undefined;
      let front = 0n;
      for (const slice of slices) {
        const nextTick = slice.nextTick();
        const id = slice.ring.seek(this.#floor);
        this.#owedTicks[slice.index] = id === undefined ? nextTick : Number.POSITIVE_INFINITY;
        if (id !== undefined && (!lowest || id < front)) [lowest, front] = [slice, id];
      }
      if (!lowest) return this.#starve(need);
      const tick = timeline.tickOf(front);
      if (this.#awaitsLaggard(lowest, tick)) return 0;
      if (singly && this.#resumesSingles(tick)) {
        // The current tick may be all that there is, so all readers together skip only the start of each run of it.
        const from = tick < this.nowTick ? front : front & ~this.#sequenceMask;
        const entry = from + BigInt(randomEntry(this.#runLength));
        if (entry > front) this.#floor = entry;
        continue;
      }
      const count = lowest.ring.claim(target, offset, most, timeline.bitsOf(tick + 1));
      if (count === 0) continue;
      this.#floor = lowest.ring.lastClaimed + 1n;
      this.#rollingOver = singly && (this.#floor & this.#sequenceMask) === 0n;
      lowest.wakeIfLow();
      return count;
    }
  }

  /** Reads the clock, and keeps the threads awake. */
  #look(): void {
    const control = this.#control;
    const { clock, timeline, settings } = control;
    if (control.isClosed()) throw poolClosed();
    this.#dispatcher?.start();
    control.noteDemand();
    for (const slice of control.slices) slice.wakeIfIdle();
    this.#dispatcher?.rescueLease(clock.read(settings.clockToleranceMs));
    const nowMs = clock.now(settings.clockToleranceMs);
    this.nowTick = timeline.mintableTickAt(nowMs);
    const freshTick = timeline.tickAt(nowMs - this.#ages.readableAgeMs);
    if (freshTick === this.#freshTick) return;
    this.#freshTick = freshTick;
    const freshFloor = timeline.bitsOf(freshTick);
    if (freshFloor > this.#floor) {
      this.#floor = freshFloor;
      this.#rollingOver = false;
    }
  }

  /** Single IDs that resume after a gap would start at the same sequence value each time, and crowd one `id % n`. */
  #resumesSingles(tick: number): boolean {
    const gapMs = (tick - this.#singlesTick) * this.#control.timeline.tickMs;
    this.#singlesTick = tick;
    return gapMs >= shortestGapMs && !this.#rollingOver;
  }

  /** Whether to wait for an empty ring whose next IDs come before `lowest`'s. Going on would waste them. */
  #awaitsLaggard(lowest: Slice, tick: number): boolean {
    let waitMs = 0;
    for (const slice of this.#control.slices) {
      const { index } = slice;
      const owedTick = this.#owedTicks[index];
      if (owedTick > tick || (owedTick === tick && index > lowest.index)) {
        this.#lags[index] = undefined;
        continue;
      }
      if (this.#lags[index]?.tick !== owedTick) this.#lags[index] = { tick: owedTick, sinceMs: monotonicMs() };
      if (slice.state() === 'running') waitMs = Math.max(waitMs, this.#ages.lagMs - this.#stuckForMs(index));
      slice.wake();
    }
    this.waitMs = waitMs;
    return waitMs > 0;
  }

  #stuckForMs(index: number): number {
    const lag = this.#lags[index];
    return lag?.tick === this.#owedTicks[index] ? monotonicMs() - lag.sinceMs : 0;
  }

  /** Every ring is empty. Throws if waiting is not the answer, and otherwise prods whoever can help. */
  #starve({ blocking, backlog }: Need): 0 {
    const control = this.#control;
    const holdsUpDispatcher = blocking && this.#dispatcher !== undefined;
    this.waitMs = longestWaitMs;
    if (control.slices.every((slice) => slice.state() === 'failing' || slice.state() === 'stopped')) {
      const trouble = threadTrouble(control);
      if (trouble) throw trouble.error;
      if (holdsUpDispatcher) throw threadsNeedEventLoop();
    }
    if (!control.isLeased(this.nowTick)) {
      const canWait = this.#dispatcher?.tendLease(blocking) ?? true;
      // A new lease is announced, which ends the caller's wait at once.
      if (control.isLeased(this.nowTick)) return 0;
      const trouble = control.leaseError.read();
      if (trouble?.outlook === 'lasting') throw trouble.error;
      if (!canWait) throw leaseNeedsEventLoop(control);
      return 0;
    }
    let nextTick = Number.POSITIVE_INFINITY;
    for (const slice of control.slices) {
      const owedTick = this.#owedTicks[slice.index];
      if (owedTick <= this.nowTick) slice.wake();
      // The slice that gave the last IDs is never stuck, so one always counts.
      if (this.#stuckForMs(slice.index) < stoppedAfterMs) nextTick = Math.min(nextTick, owedTick);
    }
    if (nextTick > this.nowTick) this.#exhaust(nextTick, backlog);
    return 0;
  }

  #exhaust(nextTick: number, backlog: number): void {
    const control = this.#control;
    const { onExhausted, workerCount, ringSize, geometry } = control.settings;
    const idsPerTick = workerCount * this.#runLength;
    control.noteExhausted(this.nowTick);
    if (onExhausted === 'throw') throw sequenceExhausted(idsPerTick, geometry.tickMs, 'lease more worker IDs');
    // Only as many ticks as the calls need, and no more than a ring holds: they may yet be aborted.
    const lastTick = nextTick + Math.ceil(Math.min(backlog, ringSize) / idsPerTick) - 1;
    const borrows = onExhausted === 'borrow' && control.askToBorrowThrough(lastTick);
    for (const slice of control.slices) {
      if (borrows) slice.wake();
      else slice.wakeIfLow();
    }
  }
}

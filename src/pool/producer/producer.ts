// A thread's loop: when to mint, which ticks, and how to sleep in between.
import { runLengthOf } from '../../sequence/sequencer.js';
import { type AgeLimits, ageLimitsOf } from '../age-limits.js';
import type { Control, Slice } from '../memory/control.js';
import type { StandIn } from './lease-renewal.js';
import { Minter } from './minter.js';

// Waking a reader costs a system call, so IDs are announced in lots: this many take about 50 µs to write.
const idsPerRound = 65_536;
const longestNapMs = 4;
const idleAfterMs = 200;
const longestSleepMs = 60_000;

export class Producer {
  readonly #control: Control;
  readonly #slice: Slice;
  readonly #standIn: StandIn | undefined;
  readonly #minter: Minter;
  readonly #ages: AgeLimits;
  /** Below this many IDs in the ring, a reader at the ceiling would soon want the next tick. */
  readonly #lowSize: number;
  #demand = 0;
  #busyUntilMs: number;
  #nextBeatMs = 0;
  /** Set after a lull, when the ticks that went by unused are not worth minting. */
  #restarting = true;
  #restartTick = 0;
  /** When readers were last seen to want less than the ceiling. */
  #belowCeilingMs = 0;

  constructor(control: Control, slice: Slice, standIn: StandIn | undefined) {
    const { geometry, workerCount, threads } = control.settings;
    this.#control = control;
    this.#slice = slice;
    this.#standIn = standIn;
    this.#minter = new Minter(control, slice);
    this.#ages = ageLimitsOf(control.settings);
    this.#lowSize = 2 * Math.ceil(workerCount / threads) * runLengthOf(geometry);
    this.#busyUntilMs = control.clock.monotonicMs() + idleAfterMs;
  }

  /** Returns when the pool is closed. */
  run(): void {
    const control = this.#control;
    const slice = this.#slice;
    for (let first = true; ; first = false) {
      const wakes = slice.wakes();
      if (control.isClosed()) return;
      slice.askToWakeBelow(0);
      const standInMs = this.#standIn?.renewIfOverdue() ?? longestSleepMs;
      const sleepMs = this.#isWanted() ? this.#work() : this.#goIdle();
      if (first) {
        slice.setState('running');
        control.announce();
      }
      if (sleepMs > 0) slice.sleep(wakes, Math.min(sleepMs, standInMs));
    }
  }

  /** Also keeps the beat. */
  #isWanted(): boolean {
    const monotonicMs = this.#control.clock.monotonicMs();
    const demand = this.#control.demand();
    if (demand !== this.#demand) this.#busyUntilMs = monotonicMs + idleAfterMs;
    this.#demand = demand;
    if (monotonicMs >= this.#nextBeatMs) {
      this.#control.beat();
      this.#nextBeatMs = monotonicMs + this.#ages.beatMs;
    }
    return monotonicMs < this.#busyUntilMs;
  }

  /** The last beat makes every reader check its cache, and so wake us, before it hands out another ID. */
  #goIdle(): number {
    this.#restarting = true;
    this.#slice.askToWakeOnDemand();
    this.#control.beat();
    return this.#control.demand() === this.#demand ? longestSleepMs : 0;
  }

  /** Mints one lot, and says how long to sleep. */
  #work(): number {
    const { clock, timeline, settings } = this.#control;
    const { ring } = this.#slice;
    const ages = this.#ages;
    const nowMs = clock.read(settings.clockToleranceMs);
    const nowTick = timeline.tickAt(nowMs);
    if (clock.behindMs > settings.clockToleranceMs || nowTick < 0 || nowTick > timeline.lastTick) {
      // Readers find the fault in their own reading of the clock.
      this.#control.beat();
      return ages.beatMs;
    }

    const keptFloor = timeline.bitsOf(timeline.tickAt(nowMs - ages.keptAgeMs));
    if ((ring.seek(0n) ?? keptFloor) < keptFloor) {
      ring.seek(keptFloor);
      this.#restarting = true;
    }
    if (this.#restarting) this.#restartTick = timeline.tickAt(nowMs - ages.restartAgeMs);
    this.#restarting = false;

    const oldestTick = Math.max(this.#restartTick, timeline.tickAt(nowMs - ages.mintableAgeMs));
    const borrowTick = Math.min(this.#control.borrowThroughTick(), timeline.tickAt(nowMs + settings.maxBorrowMs));
    const room = ring.capacity - ring.size();
    const nextTick = this.#slice.nextTick();
    const minted = this.#minter.mint(oldestTick, Math.max(nowTick, borrowTick), Math.min(room, idsPerRound));
    if (minted > 0 || this.#slice.nextTick() !== nextTick) this.#control.announce();
    if (minted === idsPerRound && minted < room) return 0;

    const beatDueMs = Math.max(this.#nextBeatMs - clock.monotonicMs(), 0);
    const size = ring.size();
    const napMs = this.#napMs(nowMs);
    if (minted < room && (size < this.#lowSize || napMs > 0)) {
      if (!this.#control.isLeased(nowTick)) return beatDueMs;
      return Math.min(Math.max(timeline.startOf(nowTick + 1) - nowMs, napMs), beatDueMs);
    }
    // Well stocked: missed ticks can be minted later, so sleep until readers have made room.
    const wakeBelow = Math.ceil((minted === room ? ring.capacity : size) / 2);
    this.#slice.askToWakeBelow(wakeBelow);
    return ring.size() < wakeBelow ? 0 : beatDueMs;
  }

  /**
   * At the ceiling, waking is most of the cost. Once readers have been there a while, several ticks are minted at
   * each wake: the rate is the same, and a reader who arrives in between wakes us.
   */
  #napMs(nowMs: number): number {
    const exhaustedUntilMs = this.#control.timeline.startOf(this.#control.lastExhaustedTick() + 1);
    if (nowMs - exhaustedUntilMs > 2 * longestNapMs) this.#belowCeilingMs = nowMs;
    return Math.min(Math.floor((nowMs - this.#belowCeilingMs) / 16), longestNapMs);
  }
}

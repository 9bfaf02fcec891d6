// The memory that a pool's dispatcher, threads and readers share, and the map of its control words. The grant, the
// slices, the rings and the clock map their own parts. Each thread opens its own `Control` on it, and any answer may
// be stale by the time it is used.
import { loadNumber, raiseNumber, storeNumber } from '../../atomics.js';
import type { Geometry } from '../../layout/geometry.js';
import { allocateGrant, SharedGrant } from '../../lease/clients/holder/grant.js';
import { allocateRing, Ring, type RingMemory } from '../../ring/ring.js';
import { Clock, clockCellCount, systemTime, type TimeSource } from '../../sequence/clock.js';
import { higherId } from '../../sequence/identity-set.js';
import type { MintOptions } from '../../sequence/options.js';
import { noTick, runLengthOf } from '../../sequence/sequencer.js';
import { Timeline } from '../../sequence/timeline.js';
import { type AgeLimits, ageLimitsOf } from '../age-limits.js';
import type { TickWindow } from './allotter.js';
import { type ClockScript, scriptedTime } from './scripted-clock.js';
import { allocateSharedError, SharedError } from './shared-error.js';
import { Slice } from './slice.js';

export interface Settings extends Required<Omit<MintOptions, 'layout'>> {
  readonly geometry: Geometry;
  /** The most that a lease grants. */
  readonly workerCount: number;
  readonly ttlMs: number;
  readonly slices: number;
  readonly threadsStart: 'never' | 'under load' | 'with the pool';
  readonly ringSize: number;
  /** Whether the rings should be written with vector stores. */
  readonly vectors: boolean;
  readonly maxAgeMs: number;
}

/** Survives structured cloning. */
export interface PoolMemory {
  readonly settings: Settings;
  readonly control: SharedArrayBuffer;
  readonly grant: SharedArrayBuffer;
  readonly leaseError: SharedArrayBuffer;
  readonly rings: readonly RingMemory[];
  readonly clockScript: ClockScript | undefined;
}

// The control buffer is a row of blocks, each two cache lines long, grouped by who writes them and how often.
// A block is read as 32-bit words or 64-bit cells; where it has both, the cells come after the words.
const blockBytes = 128;

const QUIET_BLOCK = 0;
/** Word. Moves after each round of a running thread. A reader checks its cache whenever it has moved. */
const BEAT = 0;
const CLOSED = 1;
/** Word. Moves when a reader on another thread than the dispatcher's wants the threads started. */
const THREAD_REQUESTS = 2;
/** Word. How often the pool has started over at an earlier time. */
const ERA = 3;
/** Cell. The time of the last beat, or 0 if no other is promised. */
const BEAT_AT_MS = 2;

const NEWS_BLOCK = 1;
/** Word. Moves when there may be something new for a waiting reader, who sleeps on it. */
const NEWS = 0;

const READERS_BLOCK = 2;
/** Cells. */
const BORROW_THROUGH_TICK = 0;
const LAST_EXHAUSTED_TICK = 1;
/** `written` and `inRuns` are the IDs handed out, one by one or not. Only the first are load for threads. */
const counterCells = { written: 2, inRuns: 3, prefetched: 4, discarded: 5, exhaustedTicks: 6, waits: 7 } as const;
/** The monotonic time at which the reader that has waited longest gives up, or 0. */
const FIRST_IN_LINE = 8;
/** How many missed ticks the largest recent call needed, plus `mostReach` times the period in which it came. */
const REACH = 9;
const mostReach = 1024;
const reachPeriodMs = 200;

const CLOCK_BLOCK = 3;
const FIRST_SLICE_BLOCK = 4;

const wordsIn = (buffer: SharedArrayBuffer, block: number) => new Int32Array(buffer, block * blockBytes, 4);
const cellsIn = (buffer: SharedArrayBuffer, block: number, count = 10) =>
  new BigInt64Array(buffer, block * blockBytes, count);

export function allocatePool(settings: Settings, clockScript?: ClockScript): PoolMemory {
  const control = new SharedArrayBuffer((FIRST_SLICE_BLOCK + settings.slices) * blockBytes);
  cellsIn(control, READERS_BLOCK).fill(BigInt(noTick), BORROW_THROUGH_TICK, LAST_EXHAUSTED_TICK + 1);
  const { ringSize, vectors, threadsStart } = settings;
  const rings = Array.from({ length: settings.slices }, () =>
    threadsStart === 'never' ? allocateRing(1) : allocateRing(ringSize, { vectors }),
  );
  const grant = allocateGrant(settings.workerCount);
  return { settings, control, grant, leaseError: allocateSharedError(), rings, clockScript };
}

export class Control {
  readonly settings: Settings;
  readonly ages: AgeLimits;
  readonly timeline: Timeline;
  readonly time: TimeSource;
  readonly clock: Clock;
  readonly grant: SharedGrant;
  readonly leaseError: SharedError;
  /** In the order of their worker IDs. */
  readonly slices: readonly Slice[];
  /** The beat alone, so that `next()` can read it without a call. */
  readonly beatWord: Int32Array;
  readonly #runLength: number;
  readonly #quietWords: Int32Array;
  readonly #quietCells: BigInt64Array;
  readonly #newsWords: Int32Array;
  readonly #readerCells: BigInt64Array;

  constructor(memory: PoolMemory, time = memory.clockScript ? scriptedTime(memory.clockScript) : systemTime) {
    const { settings, control } = memory;
    this.settings = settings;
    this.ages = ageLimitsOf(settings);
    this.timeline = new Timeline(settings.geometry);
    this.time = time;
    this.clock = new Clock(time, cellsIn(control, CLOCK_BLOCK, clockCellCount));
    this.grant = new SharedGrant(memory.grant, this.timeline);
    this.leaseError = new SharedError(memory.leaseError);
    this.slices = memory.rings.map(
      (ring, index) => new Slice(control, (FIRST_SLICE_BLOCK + index) * blockBytes, index, new Ring(ring)),
    );
    this.#runLength = runLengthOf(settings.geometry);
    this.#quietWords = wordsIn(control, QUIET_BLOCK);
    this.#quietCells = cellsIn(control, QUIET_BLOCK);
    this.beatWord = this.#quietWords.subarray(BEAT, BEAT + 1);
    this.#newsWords = wordsIn(control, NEWS_BLOCK);
    this.#readerCells = cellsIn(control, READERS_BLOCK);
  }

  /** ID time. It never throws, and stands still while the clock is too far back. */
  nowMs(): number {
    return this.clock.read(this.settings.clockToleranceMs);
  }

  /** The current tick, or the coded error that says why there is none. */
  currentTick(): number {
    return this.timeline.mintableTickAt(this.clock.now(this.settings.clockToleranceMs));
  }

  /** With the worker IDs of the latest lease or, before the first, those asked for. */
  idsPerTick(): number {
    return (this.grant.workerCount() || this.settings.workerCount) * this.#runLength;
  }

  ceilingPerMs(): number {
    return this.idsPerTick() / this.timeline.tickMs;
  }

  /** The last tick of which any ID has been allotted. */
  highestTick(): number {
    return this.timeline.tickOf(this.slices.map((slice) => slice.position()).reduce(higherId) - 1n);
  }

  /** What a lease has to stay ahead of: the clock, or the last tick if that was borrowed. */
  frontMs(nowMs: number): number {
    return Math.max(nowMs, this.timeline.startOf(this.highestTick()));
  }

  /**
   * Only while the grant is sealed: forgets every tick, for a clock that had jumped ahead and has been set right. The
   * next grant alone then keeps IDs from repeating. Each reader drops its cache and old floor at its next look.
   */
  startOver(): void {
    const era = this.era() + 1;
    for (const slice of this.slices) slice.startOver(era);
    for (const cell of [BORROW_THROUGH_TICK, LAST_EXHAUSTED_TICK]) storeNumber(this.#readerCells, cell, noTick);
    Atomics.store(this.#quietWords, ERA, era);
    this.lastBeat();
  }

  era(): number {
    return Atomics.load(this.#quietWords, ERA);
  }

  close(): void {
    Atomics.store(this.#quietWords, CLOSED, 1);
    this.lastBeat();
    this.askForThreads();
    this.alertAll();
  }

  isClosed(): boolean {
    return Atomics.load(this.#quietWords, CLOSED) === 1;
  }

  /** Has every reader check its cache, and promises to do so again soon. */
  beat(nowMs: number): void {
    storeNumber(this.#quietCells, BEAT_AT_MS, nowMs);
    Atomics.add(this.#quietWords, BEAT, 1);
  }

  /** A beat that promises no other. */
  lastBeat(): void {
    this.beat(0);
  }

  /** Read after the beat itself. */
  beatAtMs(): number {
    return loadNumber(this.#quietCells, BEAT_AT_MS);
  }

  askForThreads(): void {
    Atomics.add(this.#quietWords, THREAD_REQUESTS, 1);
    Atomics.notify(this.#quietWords, THREAD_REQUESTS);
  }

  /** Resolves at the next `askForThreads`. One that it misses is soon repeated. */
  async threadRequest(): Promise<void> {
    await Atomics.waitAsync(this.#quietWords, THREAD_REQUESTS, Atomics.load(this.#quietWords, THREAD_REQUESTS)).value;
  }

  /** Has every thread and waiting reader look again. */
  alertAll(): void {
    for (const slice of this.slices) slice.wake();
    this.announce();
  }

  announce(): void {
    Atomics.add(this.#newsWords, NEWS, 1);
    Atomics.notify(this.#newsWords, NEWS);
  }

  /** Read before looking for IDs, and passed to a wait, which ends at once if there has been news since. */
  news(): number {
    return Atomics.load(this.#newsWords, NEWS);
  }

  waitForNewsSync(seen: number, ms: number): void {
    Atomics.wait(this.#newsWords, NEWS, seen, ms);
  }

  async waitForNews(seen: number, ms: number): Promise<void> {
    await Atomics.waitAsync(this.#newsWords, NEWS, seen, Math.ceil(ms)).value;
  }

  /** False if as much had been asked for already. */
  askToBorrowThrough(tick: number): boolean {
    return raiseNumber(this.#readerCells, BORROW_THROUGH_TICK, tick);
  }

  /** Which ticks may be minted at that time. */
  tickWindowAt(nowMs: number): TickWindow {
    const { timeline, settings } = this;
    const askedTick = loadNumber(this.#readerCells, BORROW_THROUGH_TICK);
    const borrowTick = Math.min(askedTick, timeline.tickAt(nowMs + settings.maxBorrowMs));
    return {
      oldest: timeline.tickAt(nowMs - this.ages.mintableAgeMs),
      // Only 'throw' and 'borrow' ask for ticks older than `oldest`. They save these ticks for a burst.
      restart: timeline.tickAt(nowMs - settings.maxAgeMs / 4),
      newest: Math.min(Math.max(timeline.tickAt(nowMs), borrowTick), timeline.lastTick),
    };
  }

  noteExhausted(tick: number): void {
    if (raiseNumber(this.#readerCells, LAST_EXHAUSTED_TICK, tick)) this.count('exhaustedTicks', 1);
  }

  lastExhaustedTick(): number {
    return loadNumber(this.#readerCells, LAST_EXHAUSTED_TICK);
  }

  /** Asks the threads to leave this many missed ticks unspent, in this period and the next. */
  askForReach(ticks: number): void {
    raiseNumber(this.#readerCells, REACH, this.#reachPeriod() * mostReach + Math.min(ticks, mostReach - 1));
  }

  reachTicks(): number {
    const asked = loadNumber(this.#readerCells, REACH);
    return asked > 0 && asked >= (this.#reachPeriod() - 1) * mostReach ? asked % mostReach : 0;
  }

  #reachPeriod(): number {
    return Math.floor(this.clock.monotonicMs() / reachPeriodMs);
  }

  firstInLine(): number {
    return loadNumber(this.#readerCells, FIRST_IN_LINE);
  }

  /** Does nothing unless the cell still holds `from`. */
  swapFirstInLine(from: number, to: number): void {
    Atomics.compareExchange(this.#readerCells, FIRST_IN_LINE, BigInt(from), BigInt(to));
  }

  count(counter: keyof typeof counterCells, amount: number): void {
    Atomics.add(this.#readerCells, counterCells[counter], BigInt(amount));
  }

  counted(counter: keyof typeof counterCells): number {
    return loadNumber(this.#readerCells, counterCells[counter]);
  }

  countHandedOut(how: 'written' | 'inRuns', amount: number, prefetched: boolean): void {
    this.count(how, amount);
    if (prefetched) this.count('prefetched', amount);
  }

  handedOut(): number {
    return this.counted('written') + this.counted('inRuns');
  }
}

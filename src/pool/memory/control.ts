// The memory that a pool's dispatcher, threads and readers share, and the map of its control words. The grant, the
// notices, the rings and the clock map their own parts. Each thread opens its own `Control` on it, and any answer
// may be stale by the time it is used.
import { loadNumber, raiseNumber, storeNumber } from '../../atomics.js';
import type { Geometry } from '../../layout/geometry.js';
import { allocateRing, Ring, type RingMemory } from '../../ring/ring.js';
import { Clock, clockCellCount, systemTime, type TimeSource } from '../../sequence/clock.js';
import type { MintOptions } from '../../sequence/options.js';
import { noTick } from '../../sequence/sequencer.js';
import { Timeline } from '../../sequence/timeline.js';
import { allocateGrant, SharedGrant } from './grant.js';
import { type ClockScript, scriptedTime } from './scripted-clock.js';
import { allocateSharedError, SharedError } from './shared-error.js';

export interface Settings extends Required<Omit<MintOptions, 'layout'>> {
  readonly geometry: Geometry;
  readonly workerCount: number;
  readonly threads: number;
  readonly ringSize: number;
  readonly maxAgeMs: number;
}

/** Survives structured cloning. */
export interface PoolMemory {
  readonly settings: Settings;
  readonly control: SharedArrayBuffer;
  readonly grant: SharedArrayBuffer;
  readonly leaseError: SharedArrayBuffer;
  readonly threadError: SharedArrayBuffer;
  readonly rings: readonly RingMemory[];
  readonly clockScript: ClockScript | undefined;
}

// The control buffer is a row of blocks, each two cache lines long, grouped by who writes them and how often.
// A block is read as 32-bit words or 64-bit cells; where it has both, the cells come after the words.
const blockBytes = 128;

const QUIET_BLOCK = 0;
/** Word. Moves every few milliseconds while a thread is awake. A reader trusts its cache until it does. */
const BEAT = 0;
const CLOSED = 1;

const NEWS_BLOCK = 1;
/** Word. Moves when there may be something new for a waiting reader, who sleeps on it. */
const NEWS = 0;

const READERS_BLOCK = 2;
/** Word. Moves whenever a reader looks for IDs. */
const DEMAND = 0;
/** Cells. */
const BORROW_THROUGH_TICK = 1;
const LAST_EXHAUSTED_TICK = 2;
const counterCells = { issued: 3, discarded: 4, exhaustedTicks: 5, waits: 6 } as const;

const CLOCK_BLOCK = 3;

const FIRST_SLICE_BLOCK = 4;
/** Word. The slice's thread sleeps on it. */
const WAKE = 0;
/** Word. The sleeping thread wants waking when its ring holds fewer IDs than this. */
const WAKE_BELOW = 1;
const THREAD_STATE = 2;
/** Cell. The highest tick that the slice may have published. */
const RECORDED_TICK = 2;
/** Cell. The lowest tick that it may still publish. */
const NEXT_TICK = 3;

/** `stopped`: dead, and the dispatcher has yet to learn of it. `failing`: its replacements die too. */
const threadStates = ['starting', 'running', 'stopped', 'failing'] as const;
type ThreadState = (typeof threadStates)[number];

const wordsOf = (buffer: SharedArrayBuffer, block: number) => new Int32Array(buffer, block * blockBytes, 4);
const cellsOf = (buffer: SharedArrayBuffer, block: number, count = 8) =>
  new BigInt64Array(buffer, block * blockBytes, count);

export function allocatePool(settings: Settings, clockScript?: ClockScript): PoolMemory {
  const control = new SharedArrayBuffer((FIRST_SLICE_BLOCK + settings.threads) * blockBytes);
  cellsOf(control, READERS_BLOCK).fill(BigInt(noTick), BORROW_THROUGH_TICK, LAST_EXHAUSTED_TICK + 1);
  const rings = Array.from({ length: settings.threads }, (_, index) => {
    storeNumber(cellsOf(control, FIRST_SLICE_BLOCK + index), RECORDED_TICK, noTick);
    return allocateRing(settings.ringSize);
  });
  const grant = allocateGrant(settings.workerCount);
  return {
    settings,
    control,
    grant,
    leaseError: allocateSharedError(),
    threadError: allocateSharedError(),
    rings,
    clockScript,
  };
}

export class Control {
  readonly settings: Settings;
  readonly timeline: Timeline;
  readonly clock: Clock;
  readonly grant: SharedGrant;
  readonly leaseError: SharedError;
  readonly threadError: SharedError;
  /** In the order of their worker IDs. */
  readonly slices: readonly Slice[];
  /** The beat alone, so that `next()` can read it without a call. */
  readonly beatWord: Int32Array;
  readonly #quietWords: Int32Array;
  readonly #newsWords: Int32Array;
  readonly #readerWords: Int32Array;
  readonly #readerCells: BigInt64Array;

  constructor(
    memory: PoolMemory,
    time: TimeSource = memory.clockScript ? scriptedTime(memory.clockScript) : systemTime,
  ) {
    const { settings, control } = memory;
    this.settings = settings;
    this.timeline = new Timeline(settings.geometry);
    this.clock = new Clock(time, cellsOf(control, CLOCK_BLOCK, clockCellCount));
    this.grant = new SharedGrant(memory.grant);
    this.leaseError = new SharedError(memory.leaseError);
    this.threadError = new SharedError(memory.threadError);
    this.slices = memory.rings.map((ring, index) => new Slice(control, index, new Ring(ring)));
    this.#quietWords = wordsOf(control, QUIET_BLOCK);
    this.beatWord = this.#quietWords.subarray(BEAT, BEAT + 1);
    this.#newsWords = wordsOf(control, NEWS_BLOCK);
    this.#readerWords = wordsOf(control, READERS_BLOCK);
    this.#readerCells = cellsOf(control, READERS_BLOCK);
  }

  /** The current tick, or the coded error that says why there is none. */
  currentTick(): number {
    return this.timeline.mintableTickAt(this.clock.now(this.settings.clockToleranceMs));
  }

  isLeased(tick: number): boolean {
    return this.timeline.startOf(tick) <= this.grant.boundMs();
  }

  /** Raises the bound of that generation's take to one that the store acknowledged. */
  extendLease(generation: number, boundMs: number): void {
    const nowMs = this.clock.read(this.settings.clockToleranceMs);
    const lapseMs = nowMs - this.grant.boundMs();
    if (this.grant.generation() !== generation) return;
    if (lapseMs > 0) this.grant.noteLapse(lapseMs, this.timeline.tickAt(nowMs));
    this.grant.extend(generation, boundMs);
    this.alertAll();
  }

  highestTick(): number {
    return Math.max(...this.slices.map((slice) => slice.recordedTick()));
  }

  /** What a lease has to stay ahead of: the clock, or the last tick if that was borrowed. */
  frontMs(nowMs: number): number {
    return Math.max(nowMs, this.timeline.startOf(this.highestTick()));
  }

  close(): void {
    Atomics.store(this.#quietWords, CLOSED, 1);
    this.beat();
    this.alertAll();
  }

  isClosed(): boolean {
    return Atomics.load(this.#quietWords, CLOSED) === 1;
  }

  beat(): void {
    Atomics.add(this.#quietWords, BEAT, 1);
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

  noteDemand(): void {
    Atomics.add(this.#readerWords, DEMAND, 1);
  }

  demand(): number {
    return Atomics.load(this.#readerWords, DEMAND);
  }

  /** False if as much had been asked for already. */
  askToBorrowThrough(tick: number): boolean {
    return raiseNumber(this.#readerCells, BORROW_THROUGH_TICK, tick);
  }

  borrowThroughTick(): number {
    return loadNumber(this.#readerCells, BORROW_THROUGH_TICK);
  }

  noteExhausted(tick: number): void {
    if (raiseNumber(this.#readerCells, LAST_EXHAUSTED_TICK, tick)) this.count('exhaustedTicks', 1);
  }

  lastExhaustedTick(): number {
    return loadNumber(this.#readerCells, LAST_EXHAUSTED_TICK);
  }

  count(counter: keyof typeof counterCells, amount: number): void {
    Atomics.add(this.#readerCells, counterCells[counter], BigInt(amount));
  }

  counted(counter: keyof typeof counterCells): number {
    return loadNumber(this.#readerCells, counterCells[counter]);
  }
}

/** One thread's ring and words. Only that thread records ticks and sleeps; anyone may wake it. */
export class Slice {
  readonly index: number;
  readonly ring: Ring;
  readonly #words: Int32Array;
  readonly #cells: BigInt64Array;

  constructor(control: SharedArrayBuffer, index: number, ring: Ring) {
    this.index = index;
    this.ring = ring;
    this.#words = wordsOf(control, FIRST_SLICE_BLOCK + index);
    this.#cells = cellsOf(control, FIRST_SLICE_BLOCK + index);
  }

  recordTick(tick: number): void {
    storeNumber(this.#cells, RECORDED_TICK, tick);
  }

  recordedTick(): number {
    return loadNumber(this.#cells, RECORDED_TICK);
  }

  /** Called after the IDs below `tick` are in the ring, so a reader reads this first and the ring second. */
  setNextTick(tick: number): void {
    storeNumber(this.#cells, NEXT_TICK, tick);
  }

  nextTick(): number {
    return loadNumber(this.#cells, NEXT_TICK);
  }

  setState(state: ThreadState): void {
    Atomics.store(this.#words, THREAD_STATE, threadStates.indexOf(state));
  }

  state(): ThreadState {
    return threadStates[Atomics.load(this.#words, THREAD_STATE)];
  }

  /** Read before looking for work, and passed to `sleep`, which ends at once if there has been a wake since. */
  wakes(): number {
    return Atomics.load(this.#words, WAKE);
  }

  /** Only the thread writes this, so a reader killed on its way to `wake` leaves the request standing for others. */
  askToWakeBelow(size: number): void {
    Atomics.store(this.#words, WAKE_BELOW, size);
  }

  askToWakeOnDemand(): void {
    this.askToWakeBelow(this.ring.capacity + 1);
  }

  sleep(seenWakes: number, ms: number): void {
    Atomics.wait(this.#words, WAKE, seenWakes, ms);
  }

  wake(): void {
    Atomics.add(this.#words, WAKE, 1);
    Atomics.notify(this.#words, WAKE);
  }

  wakeIfIdle(): void {
    if (Atomics.load(this.#words, WAKE_BELOW) > this.ring.capacity) this.wake();
  }

  wakeIfLow(): void {
    const below = Atomics.load(this.#words, WAKE_BELOW);
    if (below > 0 && this.ring.size() < below) this.wake();
  }
}

/** Slices are contiguous, so within a tick each ring's IDs lie wholly below the next ring's. */
export function sliceOf(workerIds: readonly number[], index: number, threads: number): number[] {
  const edge = (at: number) => Math.ceil((at * workerIds.length) / threads);
  return workerIds.slice(edge(index), edge(index + 1));
}

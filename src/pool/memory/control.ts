// The memory that a pool's dispatcher, threads and readers share. Each thread opens its own `Control` on it.
import { FlakepoolError } from '../../errors.js';
import type { Geometry } from '../../layout/geometry.js';
import { allocateGrant, SharedGrant } from '../../lease/clients/holder/grant.js';
import { allocateRing, type RingMemory } from '../../ring/ring.js';
import { Clock, clockCellCount, systemTime } from '../../sequence/clock.js';
import type { MintOptions } from '../../sequence/options.js';
import { higherId } from '../../sequence/runs.js';
import { runLengthOf } from '../../sequence/sequencer.js';
import { Timeline } from '../../sequence/timeline.js';
import { blockBytes, SharedFields } from '../../shared-fields.js';
import type { TimeSource } from '../../time.js';
import { ageLimitsOf } from '../age-limits.js';
import { type ClockScript, scriptedTime } from './scripted-clock.js';
import { SharedError } from './shared-error.js';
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
  readonly rings: readonly RingMemory[];
  readonly clockScript: ClockScript | undefined;
}

const reachLastsMs = 300;

export function allocatePool(settings: Settings, clockScript?: ClockScript): PoolMemory {
  // Eight blocks hold the fields of `Control`, and one those of each `Slice`.
  const control = new SharedArrayBuffer((8 + settings.slices) * blockBytes + SharedError.bytes);
  const { ringSize, vectors, threadsStart } = settings;
  const rings = Array.from({ length: settings.slices }, () =>
    threadsStart === 'never' ? allocateRing(1) : allocateRing(ringSize, vectors),
  );
  return { settings, control, grant: allocateGrant(settings.workerCount), rings, clockScript };
}

/** The fields are grouped by who writes them and how often, with two cache lines between the groups. */
export class Control extends SharedFields {
  /** Moves in each millisecond in which a thread works. A reader checks its cache whenever it has moved. */
  readonly beats = this.word();
  /** The time of the last beat, or 0 if no other is promised. Read it after `beats`. */
  readonly beatAtMs = this.cell();
  /** How often the pool has started over at an earlier time. */
  readonly era = this.word();
  /** The dispatcher sleeps on this word, which signals a step of the clock, heavy load, or the close. */
  readonly bell = this.word();
  readonly #closed = this.word(blockBytes);

  /** Signals that there may be something new for a waiting reader. */
  readonly news = this.word(blockBytes);

  /** `written` and `inRuns` are the IDs handed out, one by one or not. Only the first are load for threads. */
  readonly written = this.cell();
  readonly inRuns = this.cell();
  readonly prefetched = this.cell();
  readonly discarded = this.cell();
  readonly exhaustedTicks = this.cell();
  readonly waits = this.cell();
  /** One more than the last tick that a call found spent. */
  readonly exhaustedBefore = this.cell();
  readonly borrowThroughTick = this.cell();
  /** The monotonic time at which the reader that has waited longest gives up, or 0. */
  readonly firstInLine = this.cell();
  /** Load is measured in windows of monotonic time: the one that is open, and the end of the last of each kind. */
  readonly windowStartMs = this.cell();
  readonly writtenBeforeWindow = this.cell();
  readonly heavyAtMs = this.cell();
  readonly lightAtMs = this.cell();
  /** When anyone last found the readers to be near the ceiling. */
  readonly nearCeilingAtMs = this.cell();
  /** How far back the largest recent call needed missed ticks, and when. Threads leave those ticks unspent. */
  readonly reachMs = this.cell();
  readonly reachAtMs = this.cell(blockBytes);

  readonly #clockCells = new BigInt64Array(this.buffer, this.room(blockBytes), clockCellCount);
  readonly leaseError = new SharedError(this.buffer, this.room(SharedError.bytes));
  /** In the order of their worker IDs. */
  readonly slices: readonly Slice[];
  readonly settings: Settings;
  readonly ages: ReturnType<typeof ageLimitsOf>;
  readonly timeline: Timeline;
  readonly time: TimeSource;
  readonly clock: Clock;
  readonly grant: SharedGrant;
  readonly #runLength: number;

  constructor(memory: PoolMemory, time = memory.clockScript ? scriptedTime(memory.clockScript) : systemTime) {
    super(memory.control, 0);
    const { settings, rings } = memory;
    this.slices = rings.map((ring, index) => new Slice(this.buffer, this.room(blockBytes), index, ring));
    this.settings = settings;
    this.ages = ageLimitsOf(settings);
    this.timeline = new Timeline(settings.geometry);
    this.time = time;
    this.clock = new Clock(time, this.#clockCells, () => this.bell.signal());
    this.grant = new SharedGrant(memory.grant, this.timeline);
    this.#runLength = runLengthOf(settings.geometry);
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
    const era = this.era.load() + 1;
    for (const slice of this.slices) slice.startOver(era);
    for (const cell of [this.borrowThroughTick, this.exhaustedBefore]) cell.store(0);
    this.era.store(era);
    this.lastBeat();
  }

  close(): void {
    this.#closed.store(1);
    this.lastBeat();
    this.bell.signal();
    this.alertAll();
  }

  isClosed(): boolean {
    return this.#closed.load() === 1;
  }

  checkOpen(): void {
    if (!this.isClosed()) return;
    throw new FlakepoolError('ERR_CLOSED', 'The pool is closed. Create another, or close this one later.');
  }

  /** Has every reader check its cache, and promises to do so again soon. */
  beat(nowMs: number): void {
    this.beatAtMs.store(nowMs);
    this.beats.move();
  }

  /** Has every reader check its cache, and go by the clock from then on. */
  lastBeat(): void {
    this.beat(0);
  }

  /** Has every thread and waiting reader look again. */
  alertAll(): void {
    for (const slice of this.slices) slice.bell.signal();
    this.news.signal();
  }

  /** The last tick that may be minted at that time. */
  newestTickAt(nowMs: number): number {
    const { timeline, settings } = this;
    const borrowTick = Math.min(this.borrowThroughTick.load(), timeline.tickAt(nowMs + settings.maxBorrowMs));
    return Math.min(Math.max(timeline.tickAt(nowMs), borrowTick), timeline.lastTick);
  }

  recentReachMs(nowMs: number): number {
    return Math.abs(nowMs - this.reachAtMs.load()) <= reachLastsMs ? this.reachMs.load() : 0;
  }

  handedOut(): number {
    return this.written.load() + this.inRuns.load();
  }
}

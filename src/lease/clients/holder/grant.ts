// The lease as threads and readers see it. Only the dispatcher opens and seals; any thread reads, and may extend.
//
// Each take is one generation. The generation word is odd while the grant is open and even while it is sealed, and
// the rest is rewritten only while sealed. So whoever sees one odd value before and after reading has read one take.
import { loadNumber, raiseNumber, storeNumber } from '../../../atomics.js';
import type { Timeline } from '../../../sequence/timeline.js';
import { greatestSkewMs } from '../../protocol/records.js';

const GENERATION = 0;
const OWNER_LENGTH = 1;
const WORKER_COUNT = 2;
/** A call has gone without IDs since the lease lapsed. */
const LAPSE_FELT = 3;
const FIRST_TICK = 2;
/** The bound for minting, above the generation's low bits: a late extension must not reach the next take. */
const TAGGED_BOUND = 3;
const LAPSE_MS = 4;
/** The bound for minting as the last renewal left it. */
const RENEWED_BOUND = 5;
/** What the store last acknowledged to the holder. In a long lease it is far beyond the bound for minting. */
const STORED_BOUND = 6;
/** How far the right time is ahead of monotonic time. */
const CLOCK_OFFSET = 7;
const tagBits = 10n;
const ownerAt = 64;
const ownerBytes = 128;
const workerIdsAt = ownerAt + ownerBytes;

export function allocateGrant(workerCount: number): SharedArrayBuffer {
  return new SharedArrayBuffer(workerIdsAt + 8 * workerCount);
}

/** One take's right to mint. */
export interface Grant {
  readonly owner: string;
  /** In ascending order. */
  readonly workerIds: readonly number[];
  readonly firstTick: number;
  readonly boundMs: number;
}

export class SharedGrant {
  readonly #timeline: Timeline;
  readonly #words: Int32Array;
  readonly #cells: BigInt64Array;
  readonly #owner: Buffer;
  readonly #workerIds: Float64Array;

  constructor(buffer: SharedArrayBuffer, timeline: Timeline) {
    this.#timeline = timeline;
    this.#words = new Int32Array(buffer, 0, 4);
    this.#cells = new BigInt64Array(buffer, 0, 8);
    this.#owner = Buffer.from(buffer, ownerAt, ownerBytes);
    this.#workerIds = new Float64Array(buffer, workerIdsAt);
  }

  open({ owner, workerIds, firstTick, boundMs }: Grant): void {
    this.seal();
    const generation = this.generation() + 1;
    Atomics.store(this.#words, OWNER_LENGTH, this.#owner.write(owner, 'latin1'));
    this.#workerIds.set(workerIds);
    Atomics.store(this.#words, WORKER_COUNT, workerIds.length);
    Atomics.store(this.#words, LAPSE_FELT, 0);
    storeNumber(this.#cells, FIRST_TICK, firstTick);
    storeNumber(this.#cells, RENEWED_BOUND, boundMs);
    storeNumber(this.#cells, STORED_BOUND, boundMs);
    Atomics.store(this.#cells, TAGGED_BOUND, tagged(boundMs, generation));
    Atomics.store(this.#words, GENERATION, generation);
  }

  /** After this, no tick above the highest so far is published. */
  seal(): void {
    if (isOpen(this.generation())) Atomics.add(this.#words, GENERATION, 1);
  }

  generation(): number {
    return Atomics.load(this.#words, GENERATION);
  }

  /** `undefined` while sealed. */
  read(): (Grant & { readonly generation: number }) | undefined {
    const generation = this.generation();
    if (!isOpen(generation)) return undefined;
    const owner = this.#owner.toString('latin1', 0, Atomics.load(this.#words, OWNER_LENGTH));
    const workerIds = Array.from(this.#workerIds.subarray(0, this.workerCount()));
    const grant = { generation, owner, workerIds, boundMs: this.boundMs(), firstTick: this.firstTick() };
    return this.generation() === generation ? grant : undefined;
  }

  /** Of the latest take, or 0 before the first. */
  workerCount(): number {
    return Atomics.load(this.#words, WORKER_COUNT);
  }

  covers(tick: number): boolean {
    return this.#timeline.startOf(tick) <= this.boundMs();
  }

  /** Earlier than any time while sealed. Read it before `firstTick`, which is raised first. */
  boundMs(): number {
    if (!isOpen(this.generation())) return Number.NEGATIVE_INFINITY;
    return Number(Atomics.load(this.#cells, TAGGED_BOUND) >> tagBits);
  }

  renewedBoundMs(): number {
    return Math.min(this.boundMs(), loadNumber(this.#cells, RENEWED_BOUND));
  }

  /** Like `boundMs`, earlier than any time while sealed. */
  storedBoundMs(): number {
    const boundMs = this.boundMs();
    return Number.isFinite(boundMs) ? Math.max(boundMs, loadNumber(this.#cells, STORED_BOUND)) : boundMs;
  }

  /** Only the dispatcher, and only after `extend`, which first rules out the ticks of a lapse. */
  noteStoredBound(boundMs: number): void {
    raiseNumber(this.#cells, STORED_BOUND, boundMs);
  }

  /** Says how far the right time is ahead of monotonic time. While the clock agrees, readers use up a long lease. */
  trustClock(offsetMs: number): void {
    storeNumber(this.#cells, CLOCK_OFFSET, Math.floor(offsetMs));
  }

  /** Moves the bound for minting toward the stored bound, unless the clock has jumped ahead. True if it tried. */
  useLongLease(wantedMs: number, nowMs: number, monotonicMs: number): boolean {
    const generation = this.generation();
    const boundMs = Math.min(wantedMs, this.storedBoundMs());
    const hasJumped = nowMs - monotonicMs > loadNumber(this.#cells, CLOCK_OFFSET) + greatestSkewMs;
    if (hasJumped || boundMs <= this.boundMs()) return false;
    this.#raiseBound(generation, boundMs);
    return true;
  }

  firstTick(): number {
    return loadNumber(this.#cells, FIRST_TICK);
  }

  noteLapseFelt(): void {
    Atomics.store(this.#words, LAPSE_FELT, 1);
  }

  /** Whether a call has gone without IDs since this was last asked. */
  collectLapseFelt(): boolean {
    return Atomics.exchange(this.#words, LAPSE_FELT, 0) === 1;
  }

  /** The length of a lapse that has ended and that a call felt. Gives 0 the second time. */
  collectLapseMs(): number {
    return Number(Atomics.exchange(this.#cells, LAPSE_MS, 0n));
  }

  /** Raises the bound to one that the store acknowledged, unless the grant of that generation has been sealed. */
  extend(generation: number, boundMs: number, nowMs: number): void {
    // The clock may have jumped since the request, and nothing may be kept of a time that the lease does not cover.
    const resumesMs = Math.min(nowMs, boundMs + this.#timeline.tickMs);
    const lapseMs = resumesMs - this.boundMs();
    if (this.generation() !== generation) return;
    const felt = this.collectLapseFelt();
    if (lapseMs > 0) {
      // A store that lost writes may have lent the gap to someone else.
      raiseNumber(this.#cells, FIRST_TICK, this.#timeline.tickAt(resumesMs));
      if (felt) raiseNumber(this.#cells, LAPSE_MS, lapseMs);
    }
    raiseNumber(this.#cells, RENEWED_BOUND, boundMs);
    this.#raiseBound(generation, boundMs);
  }

  #raiseBound(generation: number, boundMs: number): void {
    const wanted = tagged(boundMs, generation);
    for (;;) {
      const seen = Atomics.load(this.#cells, TAGGED_BOUND);
      if (this.generation() !== generation || seen >= wanted) return;
      if (Atomics.compareExchange(this.#cells, TAGGED_BOUND, seen, wanted) === seen) return;
    }
  }
}

const isOpen = (generation: number) => (generation & 1) === 1;

function tagged(boundMs: number, generation: number): bigint {
  return (BigInt(boundMs) << tagBits) | BigInt.asUintN(Number(tagBits), BigInt(generation));
}

// The lease as threads and readers see it. Only the dispatcher opens and seals; any thread reads, and may extend.
//
// Each take is one generation. The generation word is odd while the grant is open and even while it is sealed, and
// the rest is rewritten only while sealed. So whoever sees one odd value before and after reading has read one take.
import type { Timeline } from '../../../sequence/timeline.js';
import { SharedFields } from '../../../shared-fields.js';
import { greatestSkewMs } from '../../protocol/records.js';

const tagBits = 10n;
const ownerBytes = 128;

export const allocateGrant = (workerCount: number) => new SharedArrayBuffer(80 + ownerBytes + 8 * workerCount);

/** One take's right to mint. */
export interface Grant {
  readonly owner: string;
  /** In ascending order. */
  readonly workerIds: readonly number[];
  readonly firstTick: number;
  readonly boundMs: number;
}

export class SharedGrant extends SharedFields {
  readonly #generation = this.word();
  readonly #ownerLength = this.word();
  readonly #workerCount = this.word();
  /** 1 if a call has gone without IDs since the lease lapsed. */
  readonly #lapseFelt = this.word();
  readonly #lapseMs = this.cell();
  readonly #firstTick = this.cell();
  /** The bound for minting, above the generation's low bits: a late extension must not reach the next take. */
  readonly #taggedBound = this.cell().view;
  /** The bound for minting as the last renewal left it. */
  readonly #renewedBound = this.cell();
  /** What the store last acknowledged to the holder. In a long lease it is far beyond the bound for minting. */
  readonly #storedBound = this.cell();
  readonly #clockOffset = this.cell();
  readonly #owner = Buffer.from(this.buffer, this.room(ownerBytes), ownerBytes);
  readonly #workerIds = new Float64Array(this.buffer, this.room(0));
  readonly #timeline: Timeline;

  constructor(buffer: SharedArrayBuffer, timeline: Timeline) {
    super(buffer, 0);
    this.#timeline = timeline;
  }

  open({ owner, workerIds, firstTick, boundMs }: Grant): void {
    this.seal();
    const generation = this.generation() + 1;
    this.#ownerLength.store(this.#owner.write(owner, 'latin1'));
    this.#workerIds.set(workerIds);
    this.#workerCount.store(workerIds.length);
    this.#lapseFelt.store(0);
    this.#firstTick.store(firstTick);
    this.#renewedBound.store(boundMs);
    this.#storedBound.store(boundMs);
    Atomics.store(this.#taggedBound, 0, tagged(boundMs, generation));
    this.#generation.store(generation);
  }

  /** Ends minting: no ID is handed out that had not been allotted by then. */
  seal(): void {
    if (isOpen(this.generation())) this.#generation.move();
  }

  generation(): number {
    return this.#generation.load();
  }

  /** `undefined` while sealed. */
  read(): (Grant & { readonly generation: number }) | undefined {
    const generation = this.generation();
    if (!isOpen(generation)) return undefined;
    const owner = this.#owner.toString('latin1', 0, this.#ownerLength.load());
    const workerIds = Array.from(this.#workerIds.subarray(0, this.workerCount()));
    const grant = { generation, owner, workerIds, boundMs: this.boundMs(), firstTick: this.firstTick() };
    return this.generation() === generation ? grant : undefined;
  }

  /** Of the latest take, or 0 before the first. */
  workerCount(): number {
    return this.#workerCount.load();
  }

  covers(tick: number): boolean {
    return this.#timeline.startOf(tick) <= this.boundMs();
  }

  /** Earlier than any time while sealed. Read it before `firstTick`, which is raised first. */
  boundMs(): number {
    if (!isOpen(this.generation())) return Number.NEGATIVE_INFINITY;
    return Number(Atomics.load(this.#taggedBound, 0) >> tagBits);
  }

  renewedBoundMs(): number {
    return Math.min(this.boundMs(), this.#renewedBound.load());
  }

  /** Like `boundMs`, earlier than any time while sealed. */
  storedBoundMs(): number {
    const boundMs = this.boundMs();
    return Number.isFinite(boundMs) ? Math.max(boundMs, this.#storedBound.load()) : boundMs;
  }

  /** Only the dispatcher, and only after `extend`, which first rules out the ticks of a lapse. */
  noteStoredBound(boundMs: number): void {
    this.#storedBound.raise(boundMs);
  }

  /** Says how far the right time is ahead of monotonic time. While the clock agrees, readers use up a long lease. */
  trustClock(offsetMs: number): void {
    this.#clockOffset.store(Math.floor(offsetMs));
  }

  /** Moves the bound for minting toward the stored bound, unless the clock has jumped ahead. True if it tried. */
  useLongLease(wantedMs: number, nowMs: number, monotonicMs: number): boolean {
    const generation = this.generation();
    const boundMs = Math.min(wantedMs, this.storedBoundMs());
    const hasJumped = nowMs - monotonicMs > this.#clockOffset.load() + greatestSkewMs;
    if (hasJumped || boundMs <= this.boundMs()) return false;
    this.#raiseBound(generation, boundMs);
    return true;
  }

  firstTick(): number {
    return this.#firstTick.load();
  }

  noteLapseFelt(): void {
    this.#lapseFelt.store(1);
  }

  /** Whether a call has gone without IDs since this was last asked. */
  collectLapseFelt(): boolean {
    return Atomics.exchange(this.#lapseFelt.view, 0, 0) === 1;
  }

  /** The length of a lapse that has ended and that a call felt. Gives 0 the second time. */
  collectLapseMs(): number {
    return Number(Atomics.exchange(this.#lapseMs.view, 0, 0n));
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
      this.#firstTick.raise(this.#timeline.tickAt(resumesMs));
      if (felt) this.#lapseMs.raise(lapseMs);
    }
    this.#renewedBound.raise(boundMs);
    this.#raiseBound(generation, boundMs);
  }

  #raiseBound(generation: number, boundMs: number): void {
    const wanted = tagged(boundMs, generation);
    for (;;) {
      const seen = Atomics.load(this.#taggedBound, 0);
      if (this.generation() !== generation || seen >= wanted) return;
      if (Atomics.compareExchange(this.#taggedBound, 0, seen, wanted) === seen) return;
    }
  }
}

const isOpen = (generation: number) => (generation & 1) === 1;

function tagged(boundMs: number, generation: number): bigint {
  return (BigInt(boundMs) << tagBits) | BigInt.asUintN(Number(tagBits), BigInt(generation));
}

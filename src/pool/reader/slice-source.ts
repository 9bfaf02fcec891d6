// One reader's way to one slice's IDs: out of its ring, or by allotting them where its thread is absent or late.
import { writeRun } from '../../ring/write-run.js';
import { appendRun, endOf, type IdRun, lowerId } from '../../sequence/runs.js';
import { Allotter } from '../memory/allotter.js';
import { aboveAllIds } from '../memory/slice.js';

/** Where a call's IDs go: written out from an offset, or appended as runs. */
export type Target = BigUint64Array | IdRun[];

/** What a reader looks for in each slice. */
export interface Search {
  /** The lowest ID that it takes from a ring, and the lowest that it mints. */
  readonly stockFloor: bigint;
  readonly mintFloor: bigint;
  /** The lowest ID that a thread mints. */
  readonly threadFloor: bigint;
  /** Which of a running thread's IDs it waits for, where it could allot later ones for itself. */
  readonly awaits: 'all' | 'allotted' | 'none';
}

/** A slice's next ID, which may not be due yet. */
export interface Offer {
  readonly source: SliceSource;
  /** While the thread is awaited in mid-allotment, the start of that allotment, even if below the floor. */
  readonly id: bigint;
  readonly supplier: 'ring' | 'thread' | 'reader';
  /** A thread has allotted IDs and not published them, and the reader is not waiting for it. */
  readonly leavesLateIds: boolean;
}

export interface DrawnIds {
  readonly count: number;
  /** Just above the last of them. */
  readonly end: bigint;
  /** The IDs came through a ring. */
  readonly prefetched: boolean;
}

export class SliceSource extends Allotter {
  readonly #oneTick = this.control.timeline.bitsOf(1);
  /** The thread's count of rounds when the reader began to wait for it, and the time at which it is late. */
  #awaited: { readonly rounds: number; readonly untilMs: number } | undefined;

  /** `undefined` if the slice has no worker IDs. */
  offer({ stockFloor, mintFloor, threadFloor, awaits }: Search): Offer | undefined {
    const { slice } = this;
    const inStock = this.#stockFrom(stockFloor);
    if (inStock !== undefined) return this.#offerOf(inStock, 'ring');
    // The position comes first, then what is unpublished, then the ring: a thread moves its IDs along in that order.
    const unallotted = this.peek(mintFloor);
    const unpublished = slice.firstUnpublished();
    const stocked = this.#stockFrom(stockFloor);
    if (stocked !== undefined) return this.#offerOf(stocked, 'ring');
    if (unallotted === undefined) return undefined;

    const { timeline } = this.control;
    const isAllotting = unpublished !== undefined && timeline.tickOf(unpublished) >= timeline.tickOf(stockFloor);
    const waits = isAllotting ? awaits !== 'none' : awaits === 'all' && this.#threadIsAt(unallotted, threadFloor);
    if (!waits || this.patienceLeftMs() <= 0) return this.#offerOf(unallotted, 'reader', isAllotting);
    return this.#offerOf(isAllotting ? lowerId(unpublished, unallotted) : unallotted, 'thread');
  }

  /** How much longer the thread is worth waiting for. A thread that is late stays so until it next goes round its loop. */
  patienceLeftMs(): number {
    const rounds = this.slice.rounds.load();
    const nowMs = this.control.clock.monotonicMs();
    if (this.#awaited?.rounds !== rounds) this.#awaited = { rounds, untilMs: nowMs + this.control.ages.patienceMs };
    return this.#awaited.untilMs - nowMs;
  }

  /** Moves up to `most` of the ring's IDs below `limit` into `target`. None if others got there first. */
  consume(target: Target, offset: number, most: number, limit: bigint): DrawnIds {
    const { ring } = this.slice;
    if (Array.isArray(target)) return deliver(ring.consumeRun(most, limit), target, offset, true);
    const count = ring.consume(target, offset, most, limit);
    return { count, end: ring.lastConsumed + 1n, prefetched: true };
  }

  /** Mints up to `most` IDs of one tick, from `front` on and below `limit`. None if others got there first. */
  mint(target: Target, offset: number, most: number, front: bigint, limit: bigint): DrawnIds {
    return deliver(this.allot(front, most, limit), target, offset, false);
  }

  /** The ring's first ID from `floor` on. IDs of a tick past the position were published late, after a `startOver`. */
  #stockFrom(floor: bigint): bigint | undefined {
    const { slice } = this;
    const first = slice.ring.seek(floor);
    return first === undefined || first < slice.position() + this.#oneTick ? first : slice.ring.seek(aboveAllIds);
  }

  #offerOf(id: bigint, supplier: Offer['supplier'], leavesLateIds = false): Offer {
    return { source: this, id, supplier, leavesLateIds };
  }

  /**
   * Not for a thread that writes one lot a tick, since minting takes less time than waking it. Nor if it would first
   * have to put IDs through its ring that the reader means to skip.
   */
  #threadIsAt(id: bigint, floor: bigint): boolean {
    return this.slice.topsUp.load() === 1 && this.slice.state() === 'running' && id <= (this.peek(floor) ?? 0n);
  }
}

function deliver(runs: readonly IdRun[], target: Target, offset: number, prefetched: boolean): DrawnIds {
  const drawn = { count: 0, end: 0n, prefetched };
  for (const run of runs) {
    if (Array.isArray(target)) appendRun(target, run);
    else writeRun(target, offset + drawn.count, run.count, run.first);
    drawn.count += run.count;
    drawn.end = endOf(run);
  }
  return drawn;
}

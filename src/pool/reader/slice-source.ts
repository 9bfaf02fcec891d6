// One reader's way to one slice's IDs: out of its ring, or by allotting them where its thread is absent or late.
import { writeRun } from '../../ring/write-run.js';
import { lowerId } from '../../sequence/identity-set.js';
import { Allotter, type TickWindow } from '../memory/allotter.js';
import type { Control } from '../memory/control.js';
import { aboveAllIds, type Slice } from '../memory/slice.js';
import { appendRun, type Target } from './runs.js';

/** What a reader looks for in each slice. */
export interface Search {
  /** The lowest ID that it takes from a ring, and the lowest that it mints. */
  readonly stockFloor: bigint;
  readonly mintFloor: bigint;
  readonly ticks: TickWindow;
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
  readonly last: bigint;
  /** The IDs came through a ring. */
  readonly prefetched: boolean;
}

export class SliceSource {
  readonly slice: Slice;
  readonly allotter: Allotter;
  readonly #control: Control;
  readonly #oneTick: bigint;
  /** The thread's count of rounds when the reader began to wait for it, and the time at which it is late. */
  #awaited: { readonly rounds: number; readonly untilMs: number } | undefined;

  constructor(control: Control, slice: Slice) {
    this.slice = slice;
    this.allotter = new Allotter(control, slice);
    this.#control = control;
    this.#oneTick = control.timeline.bitsOf(1);
  }

  /** `undefined` if the slice has no worker IDs. */
  offer({ stockFloor, mintFloor, ticks, awaits }: Search): Offer | undefined {
    const { slice } = this;
    const inStock = slice.rounds() !== 0 ? this.#stockFrom(stockFloor) : undefined;
    if (inStock !== undefined) return this.#offerOf(inStock, 'ring');
    // The position comes first, then what is unpublished, then the ring: a thread moves its IDs along in that order.
    const unallotted = this.allotter.peek(mintFloor, ticks);
    if (slice.rounds() === 0) return unallotted === undefined ? undefined : this.#offerOf(unallotted, 'reader');
    const unpublished = slice.firstUnpublished();
    const stocked = this.#stockFrom(stockFloor);
    if (stocked !== undefined) return this.#offerOf(stocked, 'ring');
    if (unallotted === undefined) return undefined;

    const { timeline } = this.#control;
    const isAllotting = unpublished !== undefined && timeline.tickOf(unpublished) >= timeline.tickOf(stockFloor);
    const waits = isAllotting ? awaits !== 'none' : awaits === 'all' && this.#threadIsAt(unallotted, ticks);
    if (!waits || this.#patienceLeftMs() <= 0) return this.#offerOf(unallotted, 'reader', isAllotting);
    return this.#offerOf(isAllotting ? lowerId(unpublished, unallotted) : unallotted, 'thread');
  }

  /** Says how long to wait for the thread, and wakes it unless its nap may run on. */
  awaitThread(sitsOutNap: boolean): number {
    const rounds = this.slice.rounds();
    if (this.#awaited?.rounds !== rounds) {
      this.#awaited = { rounds, untilMs: this.#control.clock.monotonicMs() + this.#control.ages.patienceMs };
    }
    if (sitsOutNap) this.slice.wakeIfLow();
    else this.slice.wake();
    return this.#patienceLeftMs();
  }

  /** Moves up to `most` of the ring's IDs, through `top`, into `target`. None if others got there first. */
  consume(target: Target, offset: number, most: number, top: bigint): DrawnIds | undefined {
    const { ring } = this.slice;
    const asRuns = Array.isArray(target);
    const count = asRuns ? ring.consumeRun(most, top + 1n) : ring.consume(target, offset, most, top + 1n);
    if (count === 0) return undefined;
    if (asRuns) appendRun(target, ring.lastConsumed + 1n - BigInt(count), count);
    return { count, last: ring.lastConsumed, prefetched: true };
  }

  /** Mints up to `most` IDs of one tick, from `front` through `top`, into `target`. None if others got there first. */
  mint(target: Target, offset: number, most: number, front: bigint, top: bigint): DrawnIds | undefined {
    let count = 0;
    const sink = (first: bigint, length: number) => {
      if (Array.isArray(target)) appendRun(target, first, length);
      else writeRun(target, offset + count, length, first);
      count += length;
    };
    const last = this.allotter.allot(front, most, sink, top);
    return last === undefined ? undefined : { count, last, prefetched: false };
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
  #threadIsAt(id: bigint, ticks: TickWindow): boolean {
    return this.slice.topsUp() && id <= (this.allotter.peek(0n, ticks) ?? 0n);
  }

  /** A thread that is late stays so until it next goes round its loop. */
  #patienceLeftMs(): number {
    if (this.#awaited?.rounds !== this.slice.rounds()) return this.#control.ages.patienceMs;
    return this.#awaited.untilMs - this.#control.clock.monotonicMs();
  }
}

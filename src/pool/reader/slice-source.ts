// One reader's way to one slice's IDs: out of its ring, or by reserving them where its thread is absent or late.
import { writeRun } from '../../ring/write-run.js';
import type { Control } from '../memory/control.js';
import { Reserver, type TickWindow } from '../memory/reserver.js';
import type { Slice } from '../memory/slice.js';
import { appendRun, type Target } from './runs.js';

/** Which of a running thread's IDs a reader waits for, where it could reserve later ones for itself. */
export type Awaits = 'all' | 'reserved' | 'none';

export class SliceSource {
  readonly slice: Slice;
  /** Who is to supply the ID that `locate` found. */
  supplier: 'ring' | 'thread' | 'reader' = 'reader';
  /** The thread had reserved IDs that were not in the ring yet. */
  hasUnpublished = false;
  /** After a claim of some, the last of them. */
  lastClaimed = 0n;
  readonly #control: Control;
  readonly #reserver: Reserver;
  readonly #lateMs: number;
  /** The thread's count of rounds when we began to wait for it, and the time at which it is late. */
  #awaited: { readonly rounds: number; readonly untilMs: number } | undefined;

  constructor(control: Control, slice: Slice, lateMs: number) {
    this.slice = slice;
    this.#control = control;
    this.#reserver = new Reserver(control, slice);
    this.#lateMs = lateMs;
  }

  /**
   * The slice's next ID from `floor` on, which may not be due yet, or `undefined` if it has no worker IDs. While its
   * thread is to be waited for in mid-reservation, this is the start of that reservation, even if below `floor`.
   */
  locate(floor: bigint, ticks: TickWindow, awaits: Awaits): bigint | undefined {
    const { slice } = this;
    const { timeline } = this.#control;
    this.supplier = 'ring';
    this.hasUnpublished = false;
    const stocked = slice.ring.seek(floor);
    if (stocked !== undefined) return stocked;
    const unreserved = this.#reserver.peek(floor, ticks);
    const unpublished = slice.unpublishedFrom(timeline.tickOf(floor));
    const published = slice.ring.seek(floor);
    if (published !== undefined) return published;

    this.hasUnpublished = unpublished !== undefined;
    const waits = this.hasUnpublished ? awaits !== 'none' : awaits === 'all' && this.#threadIsAt(unreserved, ticks);
    this.supplier = waits && this.#patienceMs() > 0 ? 'thread' : 'reader';
    return this.hasUnpublished && this.supplier === 'thread' ? unpublished : unreserved;
  }

  /** The slice's first ID in `tick`, if nobody has reserved any of that tick and it is not below `floor`. */
  untouchedFront(floor: bigint, tick: number): bigint | undefined {
    const start = this.#control.timeline.bitsOf(tick);
    if (floor > start || this.slice.position() > start) return undefined;
    this.supplier = 'reader';
    return this.#reserver.firstOf(tick);
  }

  /** Says how long to wait for the thread, and wakes it unless its nap may run on. */
  awaitThread(sitsOutNap: boolean): number {
    const rounds = this.slice.rounds();
    if (this.#awaited?.rounds !== rounds) {
      this.#awaited = { rounds, untilMs: this.#control.clock.monotonicMs() + this.#lateMs };
    }
    if (!sitsOutNap || !this.slice.isNapping()) this.slice.wake();
    return this.#patienceMs();
  }

  /** Moves up to `most` of the ring's IDs below `limit` into `target`. None if others got there first. */
  claim(target: Target, offset: number, most: number, limit: bigint): number {
    const { ring } = this.slice;
    const asRuns = Array.isArray(target);
    const count = asRuns ? ring.claimRun(most, limit) : ring.claim(target, offset, most, limit);
    this.lastClaimed = ring.lastClaimed;
    if (asRuns && count > 0) appendRun(target, ring.lastClaimed + 1n - BigInt(count), count);
    this.slice.wakeIfLow();
    return count;
  }

  /** Mints up to `most` IDs from `front` on into `target`, all of `tick`. None if others got there first. */
  mint(target: Target, offset: number, most: number, front: bigint, tick: number): number {
    let count = 0;
    this.#reserver.reserve(front, { oldest: tick, restart: tick, newest: tick }, most, (first, length) => {
      if (Array.isArray(target)) appendRun(target, first, length);
      else writeRun(target, offset + count, length, first);
      count += length;
    });
    this.lastClaimed = this.#reserver.lastReserved;
    return count;
  }

  /** Not if it would first have to put IDs through its ring that the reader means to skip. */
  #threadIsAt(id: bigint | undefined, ticks: TickWindow): boolean {
    return this.slice.state() === 'running' && (id ?? 0n) <= (this.#reserver.peek(0n, ticks) ?? 0n);
  }

  /** A thread that is late stays so until it next goes round its loop. */
  #patienceMs(): number {
    if (this.#awaited?.rounds !== this.slice.rounds()) return this.#lateMs;
    return this.#awaited.untilMs - this.#control.clock.monotonicMs();
  }
}

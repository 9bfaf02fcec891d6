// One reader's way to one slice's IDs: out of its ring, or by reserving them where its thread is absent or late.
import { writeRun } from '../../ring/write-run.js';
import type { Control } from '../memory/control.js';
import { Reserver, type TickWindow } from '../memory/reserver.js';
import type { Slice } from '../memory/slice.js';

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
  locate(floor: bigint, ticks: TickWindow): bigint | undefined {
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
    const atWork = this.hasUnpublished || slice.state() === 'running';
    this.supplier = atWork && this.#patienceMs() > 0 ? 'thread' : 'reader';
    return this.hasUnpublished && this.supplier === 'thread' ? unpublished : unreserved;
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
  claim(target: BigUint64Array, offset: number, most: number, limit: bigint): number {
    const { ring } = this.slice;
    const count = ring.claim(target, offset, most, limit);
    this.lastClaimed = ring.lastClaimed;
    this.slice.wakeIfLow();
    return count;
  }

  /** Mints up to `most` IDs from `front` on into `target`, all of its tick. None if others got there first. */
  mint(target: BigUint64Array, offset: number, most: number, front: bigint, ticks: TickWindow): number {
    const tick = this.#control.timeline.tickOf(front);
    const ownTick = { oldest: tick, restart: tick, newest: Math.min(tick, ticks.newest) };
    let count = 0;
    this.#reserver.reserve(front, ownTick, most, (first, length) => {
      writeRun(target, offset + count, length, first);
      count += length;
    });
    this.lastClaimed = this.#reserver.lastReserved;
    return count;
  }

  /** A thread that is late stays so until it next goes round its loop. */
  #patienceMs(): number {
    if (this.#awaited?.rounds !== this.slice.rounds()) return this.#lateMs;
    return this.#awaited.untilMs - this.#control.clock.monotonicMs();
  }
}

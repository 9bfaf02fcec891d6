// Allots a slice's IDs, for its thread and for readers alike. Any number may do so at once, and any may be paused
// or killed at any instruction: whoever wins the swap of the slice's position owns the IDs that it moved over.
import { identitiesOf } from '../../sequence/identity.js';
import { higherId, IdentitySet, lowerId, type RunSink } from '../../sequence/identity-set.js';
import type { Control } from './control.js';
import { aboveAllIds, type Slice, workerIdsOfSlice } from './slice.js';

/** Which ticks the clock allows. */
export interface TickWindow {
  /** A position in this tick or a later one goes on from where it is, so that ticks missed briefly are not lost. */
  readonly oldest: number;
  /** An older position moves up to this tick. */
  readonly restart: number;
  readonly newest: number;
}

export class Allotter {
  readonly #control: Control;
  readonly #slice: Slice;
  #generation = Number.NaN;
  /** `undefined` while that generation's grant gives the slice nothing. */
  #ids: IdentitySet | undefined;

  constructor(control: Control, slice: Slice) {
    this.#control = control;
    this.#slice = slice;
  }

  /** The ID with which an allotment would start, whether or not the clock and the lease allow it yet. */
  peek(floor: bigint, ticks: TickWindow): bigint | undefined {
    const { timeline } = this.#control;
    const ids = this.#grantedIds();
    const start = higherId(this.#slice.position(), floor);
    return ids && this.#firstFrom(ids, timeline.tickOf(start) < ticks.oldest ? timeline.bitsOf(ticks.restart) : start);
  }

  /** The ID that is three quarters of the way through the slice's part of `tick`. */
  threeQuartersThrough(tick: number): bigint | undefined {
    const ids = this.#grantedIds();
    return ids?.lastOf(ids.firstFrom(this.#control.timeline.bitsOf(tick)), Math.ceil(0.75 * this.idsPerTick()));
  }

  idsPerTick(): number {
    return this.#grantedIds()?.perTick ?? 0;
  }

  /** Allots up to `most` IDs of one tick, from `front` through `top`, and gives them to `sink`. Returns the last. */
  allot(front: bigint, most: number, sink: RunSink, top = aboveAllIds): bigint | undefined {
    const { grant, timeline } = this.#control;
    const ids = this.#grantedIds();
    const tick = timeline.tickOf(front);
    // The bound may already be the next take's. If so, the check of the seal fails before anything is handed out.
    if (!ids || !grant.covers(tick)) return undefined;
    for (;;) {
      const position = this.#slice.position();
      // After a `startOver`, even a void allotment would put the position back in the future.
      if (this.#generation !== grant.generation()) return undefined;
      const first = this.#firstFrom(ids, front);
      // If a thread got there first, going on from the position would skip the IDs that it is about to publish.
      if (position > front || timeline.tickOf(first) > tick || first > top) return undefined;
      const last = lowerId(ids.lastOf(first, most), top);
      if (!this.#slice.swapPosition(position, last + 1n)) continue;
      // Swap, then check. A release seals, then reads the positions: one of the two always sees the other.
      if (grant.generation() !== this.#generation) return undefined;
      ids.forEachRun(first, last, sink);
      return last;
    }
  }

  #firstFrom(ids: IdentitySet, floor: bigint): bigint {
    const { grant, timeline } = this.#control;
    return ids.firstFrom(higherId(floor, timeline.bitsOf(grant.firstTick())));
  }

  #grantedIds(): IdentitySet | undefined {
    const { grant, settings } = this.#control;
    if (grant.generation() === this.#generation) return this.#ids;
    const granted = grant.read();
    const workerIds = workerIdsOfSlice(granted?.workerIds ?? [], this.#slice.index, settings.slices);
    const identities = workerIds.map(identitiesOf(settings.geometry, settings.fields));
    this.#generation = granted?.generation ?? Number.NaN;
    this.#ids = identities.length > 0 ? new IdentitySet(settings.geometry, identities) : undefined;
    return this.#ids;
  }
}

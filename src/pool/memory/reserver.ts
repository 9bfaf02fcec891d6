// Reserves a slice's IDs, for its thread and for readers alike. Any number may do so at once, and any may be paused
// or killed at any instruction: whoever wins the swap of the slice's position owns the IDs that it moved over.
import { identitiesOf } from '../../sequence/identity.js';
import { higherId, IdentitySet, type RunSink } from '../../sequence/identity-set.js';
import type { Control } from './control.js';
import { type Slice, workerIdsOfSlice } from './slice.js';

/** Which ticks the clock allows. */
export interface TickWindow {
  /** A position in this tick or a later one goes on from where it is, so that ticks missed briefly are not lost. */
  readonly oldest: number;
  /** An older position moves up to this tick. */
  readonly restart: number;
  readonly newest: number;
}

export class Reserver {
  /** After a reservation, the last ID of it. */
  lastReserved = 0n;
  readonly #control: Control;
  readonly #slice: Slice;
  #generation = Number.NaN;
  /** `undefined` while that generation's grant gives the slice nothing. */
  #ids: IdentitySet | undefined;

  constructor(control: Control, slice: Slice) {
    this.#control = control;
    this.#slice = slice;
  }

  /** The ID with which a reservation would start, whether or not the clock and the lease allow it yet. */
  peek(floor: bigint, ticks: TickWindow): bigint | undefined {
    return this.#grantedIds()?.firstFrom(this.#startOf(this.#slice.position(), floor, ticks));
  }

  /** The slice's lowest ID in `tick`, reserved or not, if the lease covers it. */
  firstOf(tick: number): bigint | undefined {
    const { grant, timeline } = this.#control;
    return grant.covers(tick) ? this.#grantedIds()?.firstFrom(timeline.bitsOf(tick)) : undefined;
  }

  /** Reserves up to `most` IDs, none below `floor`, and gives them to `sink`. False if there are none. */
  reserve(floor: bigint, ticks: TickWindow, most: number, sink: RunSink): boolean {
    const { grant, timeline } = this.#control;
    const ids = this.#grantedIds();
    if (!ids) return false;
    // This may already be the next take's. If so, the check of the seal fails before anything is handed out.
    const boundTick = timeline.tickAt(grant.boundMs());
    const lastTick = Math.min(boundTick, ticks.newest);
    for (;;) {
      const position = this.#slice.position();
      const first = ids.firstFrom(this.#startOf(position, floor, ticks));
      const tick = timeline.tickOf(first);
      if (tick > lastTick) return false;
      const last = ids.lastOf(first, most, lastTick - tick + 1);
      if (!this.#slice.swapPosition(position, last + 1n)) continue;
      // Swap, then check. A release seals, then reads the positions: one of the two always sees the other.
      if (grant.generation() !== this.#generation) return false;
      this.lastReserved = last;
      ids.forEachRun(first, last, sink);
      return true;
    }
  }

  #startOf(position: bigint, floor: bigint, ticks: TickWindow): bigint {
    const { grant, timeline } = this.#control;
    const start = higherId(position, floor);
    const tick = timeline.tickOf(start);
    const startTick = Math.max(tick < ticks.oldest ? ticks.restart : tick, grant.firstTick());
    return startTick > tick ? timeline.bitsOf(startTick) : start;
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

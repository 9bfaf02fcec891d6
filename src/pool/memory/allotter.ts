// Allots a slice's IDs, for its thread and for readers alike. Any number may do so at once, and any may be paused
// or killed at any instruction: whoever wins the swap of the slice's position owns the IDs that it moved over.
import { identitiesOf } from '../../sequence/identity.js';
import { IdentitySet } from '../../sequence/identity-set.js';
import { endOf, higherId, type IdRun } from '../../sequence/runs.js';
import type { Control } from './control.js';
import { aboveAllIds, type Slice, workerIdsOfSlice } from './slice.js';

export class Allotter {
  readonly slice: Slice;
  protected readonly control: Control;
  #generation = Number.NaN;
  /** `undefined` while that generation's grant gives the slice nothing. */
  #ids: IdentitySet | undefined;

  constructor(control: Control, slice: Slice) {
    this.control = control;
    this.slice = slice;
  }

  /** The ID with which an allotment would start, whether or not the clock and the lease allow it yet. */
  peek(floor: bigint): bigint | undefined {
    const { timeline, grant } = this.control;
    const ids = this.#grantedIds();
    return ids?.firstFrom(higherId(higherId(this.slice.position(), floor), timeline.bitsOf(grant.firstTick())));
  }

  /** The ID that is three quarters of the way through the slice's part of `tick`, unless the slice has no part. */
  threeQuartersThrough(tick: number): bigint | undefined {
    const ids = this.#grantedIds();
    const last = ids?.runsFrom(this.control.timeline.bitsOf(tick), Math.ceil(0.75 * ids.perTick), aboveAllIds).at(-1);
    return last && endOf(last);
  }

  idsPerTick(): number {
    return this.#grantedIds()?.perTick ?? 0;
  }

  /** Allots up to `most` IDs of one tick, from `front` on and below `limit`. None if others got there first. */
  allot(front: bigint, most: number, limit = aboveAllIds): IdRun[] {
    const { grant, timeline } = this.control;
    const ids = this.#grantedIds();
    const tick = timeline.tickOf(front);
    // The bound may already be the next take's. If so, the check of the seal fails before anything is handed out.
    if (!ids || !grant.covers(tick) || tick < grant.firstTick()) return [];
    const runs = ids.runsFrom(front, most, limit);
    for (const last = runs.at(-1); last; ) {
      const position = this.slice.position();
      // After a `startOver`, even a void allotment would put the position back in the future.
      if (this.#generation !== grant.generation()) break;
      // If a thread got there first, going on from the position would skip the IDs that it is about to publish.
      if (position > front) break;
      if (!this.slice.swapPosition(position, endOf(last))) continue;
      // Swap, then check. A release seals, then reads the positions: one of the two always sees the other.
      if (grant.generation() !== this.#generation) break;
      return runs;
    }
    return [];
  }

  #grantedIds(): IdentitySet | undefined {
    const { grant, settings } = this.control;
    if (grant.generation() === this.#generation) return this.#ids;
    const granted = grant.read();
    const workerIds = workerIdsOfSlice(granted?.workerIds ?? [], this.slice.index, settings.slices);
    const identities = workerIds.map(identitiesOf(settings.geometry, settings.fields));
    this.#generation = granted?.generation ?? Number.NaN;
    this.#ids = identities.length > 0 ? new IdentitySet(settings.geometry, identities) : undefined;
    return this.#ids;
  }
}

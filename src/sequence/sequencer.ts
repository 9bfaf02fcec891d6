// The one place that decides which ID comes next, for the pool's threads and the classic generator alike.
// Its position (tick, identity, sequence) only moves forward, so it cannot repeat an ID whatever times it is given.
import { type Geometry, lastValueOf, shiftOf } from '../layout/geometry.js';
import { Timeline } from './timeline.js';

/** The tick before the first, for a sequencer that has spent none. */
export const noTick = -1;

export class Sequencer {
  /** The tick that `draw` mints. */
  tick: number;
  /** The last tick that a lease allows. */
  boundTick = Number.POSITIVE_INFINITY;
  /** The difference between consecutive IDs of a run. */
  readonly step: bigint;
  readonly #timeline: Timeline;
  readonly #identities: readonly bigint[];
  readonly #runLength: number;
  #identity: number;
  #sequence = 0;
  #runBits = 0n;

  /** `identities` are in ascending order. Nothing is minted at or below `spentTick`. */
  constructor(geometry: Geometry, identities: readonly bigint[], spentTick: number) {
    this.#timeline = new Timeline(geometry);
    this.#identities = identities;
    this.#runLength = runLengthOf(geometry);
    this.step = 1n << BigInt(shiftOf(geometry, 'sequence'));
    this.tick = spentTick;
    this.#identity = identities.length;
  }

  /** The lowest tick that may still be minted. */
  get nextTick(): number {
    return this.#identity < this.#identities.length ? this.tick : this.tick + 1;
  }

  /** How many IDs one `draw` can give, after a `seek` that succeeded. */
  get leftInRun(): number {
    return this.#runLength - this.#sequence;
  }

  /** Moves to the first tick from `oldestTick` to `newestTick` that has IDs left, and says whether there is one. */
  seek(oldestTick: number, newestTick: number): boolean {
    const tick = Math.max(this.nextTick, oldestTick);
    if (tick > this.boundTick) return false;
    if (tick > newestTick || tick > this.#timeline.lastTick) return false;
    if (tick !== this.tick) {
      this.tick = tick;
      this.#enterRun(0);
    }
    return true;
  }

  /** Gives up whatever is left at and below `tick`. */
  spendThrough(tick: number): void {
    if (tick < this.tick) return;
    this.tick = tick;
    this.#identity = this.#identities.length;
  }

  /** Spends `count` IDs, at most `leftInRun`, and gives the first. */
  draw(count: number): bigint {
    const first = this.#runBits + BigInt(this.#sequence) * this.step;
    this.#sequence += count;
    if (this.#sequence === this.#runLength) this.#enterRun(this.#identity + 1);
    return first;
  }

  #enterRun(identity: number): void {
    this.#identity = identity;
    this.#sequence = 0;
    if (identity < this.#identities.length) {
      this.#runBits = this.#timeline.bitsOf(this.tick) | this.#identities[identity];
    }
  }
}

/** How many sequence values one identity has in a tick. */
export function runLengthOf(geometry: Geometry): number {
  return lastValueOf(geometry, 'sequence') + 1;
}

// A pool has to mint the IDs that it skips, so a very wide sequence is entered near its start.
const furthestEntry = 16_384;

/** Where to enter a run so that sparse IDs spread over `id % n`: in its first quarter, to leave most of it usable. */
export function randomEntry(runLength: number): number {
  return Math.floor(Math.random() * Math.min(runLength / 4, furthestEntry));
}

// Decides which ID of the classic generator comes next. Its position (tick, sequence) only moves forward, so it
// cannot repeat an ID whatever times it is given. Other releases use its members too, through the roster.
import { type Geometry, lastValueOf, shiftOf } from '../layout/geometry.js';
import { Timeline } from './timeline.js';

/** The tick before the first, for a sequencer that has spent none. */
export const noTick = -1;

export class Sequencer {
  /** The tick that `draw` mints. */
  tick = noTick;
  /** The difference between consecutive IDs of a run. */
  readonly step: bigint;
  readonly #timeline: Timeline;
  readonly #identity: bigint;
  readonly #runLength: number;
  #sequence = 0;
  #spent = true;
  #runBits = 0n;

  constructor(geometry: Geometry, identity: bigint) {
    this.#timeline = new Timeline(geometry);
    this.#identity = identity;
    this.#runLength = runLengthOf(geometry);
    this.step = 1n << BigInt(shiftOf(geometry, 'sequence'));
  }

  /** The lowest tick that may still be minted. */
  get nextTick(): number {
    return this.#spent ? this.tick + 1 : this.tick;
  }

  /** How many IDs one `draw` can give, after a `seek` that succeeded. */
  get leftInRun(): number {
    return this.#runLength - this.#sequence;
  }

  /** Moves to the first tick from `oldestTick` to `newestTick` that has IDs left, and says whether there is one. */
  seek(oldestTick: number, newestTick: number): boolean {
    const tick = Math.max(this.nextTick, oldestTick);
    if (tick > newestTick || tick > this.#timeline.lastTick) return false;
    if (tick !== this.tick) {
      this.tick = tick;
      this.#sequence = 0;
      this.#spent = false;
      this.#runBits = this.#timeline.bitsOf(tick) | this.#identity;
    }
    return true;
  }

  /** Gives up whatever is left at and below `tick`. */
  spendThrough(tick: number): void {
    if (tick < this.tick) return;
    this.tick = tick;
    this.#spent = true;
  }

  /** Spends `count` IDs, at most `leftInRun`, and gives the first. */
  draw(count: number): bigint {
    const first = this.#runBits + BigInt(this.#sequence) * this.step;
    this.#sequence += count;
    this.#spent = this.#sequence === this.#runLength;
    return first;
  }
}

/** How many sequence values one identity has in a tick. */
export function runLengthOf(geometry: Geometry): number {
  return lastValueOf(geometry, 'sequence') + 1;
}

// A pool's thread has to mint the IDs that it skips, so a very wide sequence is entered near its start.
const furthestEntry = 16_384;
/** The most of a run that a random entry skips. */
export const entryShare = 1 / 4;

export const furthestEntryOf = (runLength: number) => Math.min(runLength * entryShare, furthestEntry);

/** Where to enter a run so that sparse IDs spread over `id % n`: near its start, to leave most of it usable. */
export function randomEntry(runLength: number): number {
  return Math.floor(Math.random() * furthestEntryOf(runLength));
}

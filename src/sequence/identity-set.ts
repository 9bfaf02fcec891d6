// The IDs of some identities, in ascending order, for layouts with timestamp highest and sequence lowest.
import { type Geometry, shiftOf } from '../layout/geometry.js';
import { runLengthOf } from './sequencer.js';

/** Told of `count` consecutive IDs. */
export type RunSink = (first: bigint, count: number) => void;

export const higherId = (one: bigint, other: bigint) => (one > other ? one : other);

export class IdentitySet {
  readonly #identities: readonly bigint[];
  readonly #runLength: number;
  readonly #sequenceMask: bigint;
  readonly #identityMask: bigint;
  readonly #tickStep: bigint;

  /** `identities` are in ascending order, and there is at least one. */
  constructor(geometry: Geometry, identities: readonly bigint[]) {
    this.#identities = identities;
    this.#runLength = runLengthOf(geometry);
    this.#sequenceMask = BigInt(this.#runLength - 1);
    this.#tickStep = 1n << BigInt(shiftOf(geometry, 'timestamp'));
    this.#identityMask = this.#tickStep - 1n - this.#sequenceMask;
  }

  /** The lowest of the IDs that is not below `floor`. */
  firstFrom(floor: bigint): bigint {
    const identity = floor & this.#identityMask;
    const found: bigint | undefined = this.#identities[this.#indexFrom(identity)];
    if (found === identity) return floor;
    return (floor & -this.#tickStep) + (found ?? this.#tickStep + this.#identities[0]);
  }

  /** The last of `most` IDs from `first` on, or the last of its tick if that comes sooner. */
  lastOf(first: bigint, most: number): bigint {
    const offset = Number(first & this.#sequenceMask) + most - 1;
    if (offset < this.#runLength) return first + BigInt(most - 1);
    const index = this.#indexFrom(first & this.#identityMask) + Math.floor(offset / this.#runLength);
    const lastIndex = Math.min(index, this.#identities.length - 1);
    const sequence = index > lastIndex ? this.#sequenceMask : BigInt(offset % this.#runLength);
    return (first & -this.#tickStep) | this.#identities[lastIndex] | sequence;
  }

  /** Gives `sink` the IDs from `first` to `last`, which share a tick. */
  forEachRun(first: bigint, last: bigint, sink: RunSink): void {
    let start = first;
    for (let index = this.#indexFrom(first & this.#identityMask); (start | this.#sequenceMask) < last; ) {
      sink(start, this.#runLength - Number(start & this.#sequenceMask));
      start = (first & -this.#tickStep) | this.#identities[++index];
    }
    sink(start, Number(last - start) + 1);
  }

  #indexFrom(identity: bigint): number {
    let index = 0;
    for (let end = this.#identities.length; index < end; ) {
      const middle = (index + end) >>> 1;
      if (this.#identities[middle] < identity) index = middle + 1;
      else end = middle;
    }
    return index;
  }
}

// The IDs of some identities, in ascending order, for layouts with timestamp highest and sequence lowest.
import { type Geometry, shiftOf } from '../layout/geometry.js';
import { runLengthOf } from './sequencer.js';

/** Told of `count` consecutive IDs. */
export type RunSink = (first: bigint, count: number) => void;

export const higherId = (one: bigint, other: bigint) => (one > other ? one : other);
export const lowerId = (one: bigint, other: bigint) => (one < other ? one : other);

export class IdentitySet {
  readonly perTick: number;
  readonly #identities: readonly bigint[];
  /** For each identity, the index of the last one whose IDs follow on from its own without a gap. */
  readonly #lastAdjoining: number[];
  readonly #runLength: number;
  readonly #sequenceMask: bigint;
  readonly #identityMask: bigint;
  readonly #tickStep: bigint;

  /** `identities` are in ascending order, and there is at least one. */
  constructor(geometry: Geometry, identities: readonly bigint[]) {
    this.#identities = identities;
    this.#runLength = runLengthOf(geometry);
    this.perTick = identities.length * this.#runLength;
    this.#sequenceMask = BigInt(this.#runLength - 1);
    this.#tickStep = 1n << BigInt(shiftOf(geometry, 'timestamp'));
    this.#identityMask = this.#tickStep - 1n - this.#sequenceMask;
    this.#lastAdjoining = identities.map((_, index) => index);
    for (let index = identities.length - 2; index >= 0; index--) {
      const adjoins = (identities[index] | this.#sequenceMask) + 1n === identities[index + 1];
      if (adjoins) this.#lastAdjoining[index] = this.#lastAdjoining[index + 1];
    }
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

  /** Gives `sink` the IDs from `first` to `last`, which are of one tick. Those of adjoining identities make one run. */
  forEachRun(first: bigint, last: bigint, sink: RunSink): void {
    const tickBits = first & -this.#tickStep;
    let start = first;
    for (let index = this.#indexFrom(first & this.#identityMask); ; start = tickBits | this.#identities[++index]) {
      index = this.#lastAdjoining[index];
      const end = tickBits | this.#identities[index] | this.#sequenceMask;
      if (end >= last) break;
      sink(start, Number(end - start) + 1);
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

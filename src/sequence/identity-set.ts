// The IDs of some identities, in ascending order, for layouts with timestamp highest and sequence lowest.
import { type Geometry, shiftOf } from '../layout/geometry.js';
import { appendRun, countWhile, endOf, higherId, type IdRun, lowerId } from './runs.js';
import { runLengthOf } from './sequencer.js';

export class IdentitySet {
  readonly perTick: number;
  /** The IDs of tick 0. Those of adjoining identities make one run. */
  readonly #runs: IdRun[] = [];
  readonly #ends: readonly bigint[];
  readonly #tickStep: bigint;

  /** `identities` are in ascending order, and there is at least one. */
  constructor(geometry: Geometry, identities: readonly bigint[]) {
    const count = runLengthOf(geometry);
    this.perTick = identities.length * count;
    for (const first of identities) appendRun(this.#runs, { first, count });
    this.#ends = this.#runs.map(endOf);
    this.#tickStep = 1n << BigInt(shiftOf(geometry, 'timestamp'));
  }

  /** The lowest of the IDs that is not below `floor`. */
  firstFrom(floor: bigint): bigint {
    const tickBits = floor & -this.#tickStep;
    const run: IdRun | undefined = this.#runs[this.#indexFrom(floor - tickBits)];
    return run ? higherId(floor, tickBits + run.first) : tickBits + this.#tickStep + this.#runs[0].first;
  }

  /** Up to `most` of the IDs from `floor` on that are in its tick and below `limit`. */
  runsFrom(floor: bigint, most: number, limit: bigint): IdRun[] {
    const tickBits = floor & -this.#tickStep;
    const runs: IdRun[] = [];
    for (let index = this.#indexFrom(floor - tickBits), left = most; index < this.#runs.length && left > 0; index++) {
      const first = higherId(floor, tickBits + this.#runs[index].first);
      if (first >= limit) break;
      const count = Math.min(left, Number(lowerId(tickBits + this.#ends[index], limit) - first));
      runs.push({ first, count });
      left -= count;
    }
    return runs;
  }

  /** Of the first run that ends above `id`. */
  #indexFrom(id: bigint): number {
    return countWhile(this.#ends.length, (index) => this.#ends[index] <= id);
  }
}

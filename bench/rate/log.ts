// Keeps IDs for checking afterwards. Checking between batches would pause the reader, and a pause earns it credit.
import { type Check, checkIds, leadOf } from '../check.js';
import type { Source } from './source.js';

/** A row that draws fewer keeps them all. */
const mostIds = 2 ** 23;
/** What faster rows keep: little enough that the copying does not show in the rate. */
const sampledIds = 2 ** 21;
/** Fewer, because live strings slow the garbage collector. */
const sampledStrings = 2 ** 16;

/** Keeps whole batches at even intervals, and the first and last ID of each of the others. */
export class Log {
  readonly #batch: Source['batch'];
  readonly #keepEvery: number;
  readonly #lastIds: (bigint | string)[] = [];
  readonly #clocksMs: number[] = [];
  readonly #texts: string[] = [];
  #ids: BigUint64Array;
  #size = 0;

  constructor(batch: Source['batch'], expectedIds: number) {
    const isText = Array.isArray(batch);
    const kept = isText ? sampledStrings : expectedIds <= mostIds ? expectedIds : sampledIds;
    this.#batch = batch;
    this.#keepEvery = Math.ceil(expectedIds / kept);
    // Written once now, so that no page is first touched while the clock is on.
    this.#ids = new BigUint64Array(isText ? 0 : 2 * Math.ceil(kept + expectedIds / batch.length)).fill(1n);
  }

  /** Call after each draw. */
  note(): void {
    const batch = this.#batch;
    const last = batch[batch.length - 1];
    const ids = this.#lastIds.length % this.#keepEvery === 0 ? batch : [batch[0], last];
    if (Array.isArray(batch)) this.#texts.push(...(ids as string[]));
    else this.#append(ids as ArrayLike<bigint>);
    this.#lastIds.push(last);
    this.#clocksMs.push(Date.now());
  }

  check(): Check {
    const ids = Array.isArray(this.#batch)
      ? BigUint64Array.from(this.#texts, BigInt)
      : this.#ids.subarray(0, this.#size);
    return { ...checkIds([ids]), leadMs: leadOf(this.#lastIds, this.#clocksMs) };
  }

  #append(ids: ArrayLike<bigint>): void {
    if (this.#size + ids.length > this.#ids.length) {
      const larger = new BigUint64Array(2 * this.#ids.length + ids.length);
      larger.set(this.#ids);
      this.#ids = larger;
    }
    this.#ids.set(ids, this.#size);
    this.#size += ids.length;
  }
}

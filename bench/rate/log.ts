// Keeps IDs for checking afterwards. Checking between batches would pause the reader, and a pause earns it credit.
import type { Source } from './source.js';

/** A row that draws fewer keeps them all: 128 MB. */
const mostIds = 2 ** 24;
/** What faster rows keep, in whole batches: little enough that the copying does not show in the rate. */
const sampledIds = 2 ** 21;
/** Fewer, because live strings slow the garbage collector. */
const sampledStrings = 2 ** 16;
/** A row may speed up by this much after its warm-up before the log fills. */
const headroom = 1.5;

export interface Kept {
  /** In the order drawn: some whole batches, and the first and last ID of each of the others. */
  ids: BigUint64Array | string[];
  /** For each batch, its last ID and the clock just after it. */
  lastIds: (bigint | string)[];
  clocksMs: number[];
}

export class Log {
  readonly #batch: Source['batch'];
  readonly #keepEvery: number;
  readonly #lastIds: Kept['lastIds'] = [];
  readonly #clocksMs: number[] = [];
  #ids: Kept['ids'];
  #size = 0;
  /** For whole batches. */
  #room: number;

  constructor(batch: Source['batch'], expectedIds: number) {
    const isText = Array.isArray(batch);
    const keepsAll = !isText && expectedIds * headroom <= mostIds;
    const sampled = isText ? sampledStrings : sampledIds;
    this.#batch = batch;
    this.#keepEvery = keepsAll ? 1 : Math.ceil(expectedIds / sampled);
    this.#room = keepsAll ? Math.min(Math.ceil(expectedIds * 4), mostIds) : sampled * headroom;
    const ends = Math.ceil((4 * expectedIds) / batch.length);
    // Written once now, so that no page is first touched while the clock is on.
    this.#ids = isText ? [] : new BigUint64Array(this.#room + ends).fill(1n);
  }

  /** Call after each draw. */
  note(): void {
    const batch = this.#batch;
    const last = batch[batch.length - 1];
    if (this.#lastIds.length % this.#keepEvery === 0 && this.#room >= batch.length) {
      this.#room -= batch.length;
      this.#append(batch);
    } else {
      this.#append([batch[0], last]);
    }
    this.#lastIds.push(last);
    this.#clocksMs.push(Date.now());
  }

  kept(): Kept {
    const ids = Array.isArray(this.#ids) ? this.#ids : this.#ids.subarray(0, this.#size);
    return { ids, lastIds: this.#lastIds, clocksMs: this.#clocksMs };
  }

  #append(ids: ArrayLike<bigint | string>): void {
    if (Array.isArray(this.#ids)) {
      this.#ids.push(...(ids as string[]));
      return;
    }
    if (this.#size + ids.length > this.#ids.length) {
      const larger = new BigUint64Array(2 * this.#ids.length + ids.length);
      larger.set(this.#ids);
      this.#ids = larger;
    }
    this.#ids.set(ids as ArrayLike<bigint>, this.#size);
    this.#size += ids.length;
  }
}

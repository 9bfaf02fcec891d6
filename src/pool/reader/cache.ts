// A reader's private stock of IDs, and the count of those that leave it. It knows nothing of their age.
import type { Control } from '../memory/control.js';

export const cacheSize = 16_384;

export class IdCache {
  readonly ids = new BigUint64Array(cacheSize);
  position = 0;
  end = 0;
  /** `end`, or 0 after a refill or a batch, so that the next single ID takes the slow way and is spread. */
  singlesEnd = 0;
  /** The reader's last IDs were a batch, from here or past here. */
  afterBatch = false;
  readonly #control: Control;
  #prefetched = false;
  #countedTo = 0;
  /** How many IDs have left lately. The count fades with time. */
  #drawn = 0;
  #drawnAtMs = 0;

  constructor(control: Control) {
    this.#control = control;
  }

  get size(): number {
    return this.end - this.position;
  }

  get front(): bigint {
    return this.ids[this.position];
  }

  /**
   * An eighth of what was drawn in about `windowMs`. That makes draws rare, leaves little to go stale, and keeps a
   * few readers from hoarding a small tick.
   */
  refillSize(nowMs: number, windowMs: number): number {
    this.#drawn *= Math.exp(-Math.abs(nowMs - this.#drawnAtMs) / windowMs);
    this.#drawnAtMs = nowMs;
    return Math.ceil(this.#drawn / 8);
  }

  /** For a cache that was empty, once `count` IDs have been written to `ids`. */
  restock(count: number, prefetched: boolean): void {
    this.settle();
    this.position = this.#countedTo = this.singlesEnd = 0;
    this.end = count;
    this.#prefetched = prefetched;
  }

  takeSingle(): bigint {
    return this.ids[this.position++];
  }

  takeBatch(count: number): BigUint64Array {
    const start = this.#advanceBatch(count);
    return this.ids.slice(start, start + count);
  }

  copyBatch(target: BigUint64Array, offset: number, count: number): void {
    const { ids } = this;
    const start = this.#advanceBatch(count);
    if (count <= 32) for (let index = 0; index < count; index++) target[offset + index] = ids[start + index];
    else target.set(ids.subarray(start, start + count), offset);
  }

  discard(most: number): void {
    const count = Math.min(this.settle(), most);
    this.#control.discarded.add(count);
    this.position = this.#countedTo = this.position + count;
  }

  /** Adds the IDs that have left to the pool's count, and says how many are still here. */
  settle(): number {
    const count = this.position - this.#countedTo;
    if (count > 0) this.#control.written.add(count);
    if (count > 0 && this.#prefetched) this.#control.prefetched.add(count);
    this.#drawn += count;
    this.#countedTo = this.position;
    return this.size;
  }

  /** Gives the batch's place in `ids`. */
  #advanceBatch(count: number): number {
    this.position += count;
    this.singlesEnd = 0;
    this.afterBatch = true;
    return this.position - count;
  }
}

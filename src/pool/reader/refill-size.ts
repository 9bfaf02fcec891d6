// How many IDs a reader's cache takes at a time: an eighth of what was drawn in as long as they will stay fresh. That
// makes claims rare, leaves little to go stale, and keeps a few readers from hoarding a small tick.

export class RefillSize {
  #drawn = 0;
  #atMs = 0;

  at(nowMs: number, freshForMs: number): number {
    this.#drawn *= Math.exp(-Math.abs(nowMs - this.#atMs) / freshForMs);
    this.#atMs = nowMs;
    return Math.ceil(this.#drawn / 8);
  }

  noteRefill(count: number): void {
    this.#drawn += count;
  }

  /** IDs that the cache threw away were not part of the demand. */
  noteDiscard(count: number): void {
    this.#drawn = Math.max(this.#drawn - count, 0);
  }
}

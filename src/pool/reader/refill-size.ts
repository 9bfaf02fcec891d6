// How many IDs a reader's cache takes at a time: enough to make claims rare, and so few that little goes stale.

/** Refills that come further apart than this belong to different bursts, unless the reader was kept waiting. */
const burstGapMs = 4;
/** A steady refill is larger than this only as far as the last one was used. */
const smallSize = 32;

export class RefillSize {
  readonly #lastsMs: number;
  /** A few readers must not hoard a small tick between them. */
  readonly #largestSteadySize: number;
  #burstStartMs = 0;
  #burstSize = 0;
  #refilledMs = 0;
  #steadySize = 1;
  #keptWaiting = false;

  /** `lastsMs` is how long cached IDs are sure to stay fresh. */
  constructor(lastsMs: number, runLength: number) {
    this.#lastsMs = lastsMs;
    this.#largestSteadySize = Math.min(runLength / 16, 256);
  }

  /** An eighth of the burst so far or, for a trickle, what will be drawn while it stays fresh. */
  at(nowMs: number): number {
    if (nowMs - this.#refilledMs > (this.#keptWaiting ? Math.max(this.#lastsMs, burstGapMs) : burstGapMs)) {
      const idsPerMs = this.#burstSize / (nowMs - this.#burstStartMs);
      const most = Math.max(Math.min(2 * this.#burstSize, this.#largestSteadySize), smallSize);
      this.#steadySize = Math.min(Math.floor(idsPerMs * this.#lastsMs), most);
      this.#burstStartMs = nowMs;
      this.#burstSize = 0;
    }
    this.#refilledMs = nowMs;
    return Math.max(this.#steadySize, Math.ceil(this.#burstSize / 8));
  }

  noteRefill(count: number): void {
    this.#burstSize += count;
    this.#keptWaiting = count === 0;
  }

  /** IDs that the cache threw away were not part of the demand. */
  noteDiscard(count: number): void {
    this.#burstSize = Math.max(this.#burstSize - count, 0);
  }
}

// Keeps single IDs from crowding one `id % n`. Left alone, they would resume at sequence 0 after every lull, and at
// the same value after every batch of the same size. Skipping a few IDs at those moments spreads them.
import { higherId } from '../../sequence/runs.js';
import { randomEntry, runLengthOf } from '../../sequence/sequencer.js';
import type { Timeline } from '../../sequence/timeline.js';
import type { Lookout } from './lookout.js';

const longestCheapWaitMs = 4;

export class Spreader {
  /** The tick that single IDs have reached. */
  singlesTick = Number.NEGATIVE_INFINITY;
  readonly #lookout: Lookout;
  readonly #timeline: Timeline;
  readonly #runLength: number;
  readonly #sequenceMask: bigint;
  readonly #waitsIfExhausted: boolean;
  /** If skipping spends the tick, that costs no more than a short wait. */
  readonly #exhaustionIsCheap: boolean;
  /** Skipping any more often would eat into the ceiling. A jump past stale IDs is never shorter. */
  readonly #shortestGapMs: number;
  #skippedAtTick = Number.NEGATIVE_INFINITY;

  constructor(lookout: Lookout) {
    const { timeline, settings } = lookout.control;
    this.#lookout = lookout;
    this.#timeline = timeline;
    this.#runLength = runLengthOf(settings.geometry);
    this.#sequenceMask = BigInt(this.#runLength - 1);
    this.#shortestGapMs = Math.min(4, settings.maxAgeMs / 4) || 4;
    this.#waitsIfExhausted = settings.onExhausted === 'wait';
    this.#exhaustionIsCheap = this.#waitsIfExhausted && timeline.tickMs <= longestCheapWaitMs;
  }

  /**
   * The ID with which to go on: `front`, or a later one. `floor` is just above the reader's last. If the answer is the
   * start of another run, ask again there.
   */
  entry(front: bigint, floor: bigint, afterBatch: boolean): bigint {
    const { nowTick, oldestTick } = this.#lookout;
    const { tickMs } = this.#timeline;
    const tick = this.#timeline.tickOf(front);
    // Singles that use up whole runs are spread already.
    const rollsOver = tick === this.singlesTick + 1 && (floor & this.#sequenceMask) === 0n;
    // Below half the ceiling, each new tick is reached by leaving the rest of the last one.
    const movedOn = tick > this.singlesTick && tick <= oldestTick;
    const afterLull = (movedOn || (tick - this.singlesTick) * tickMs >= this.#shortestGapMs) && !rollsOver;
    const due = afterLull || (afterBatch && (nowTick - this.#skippedAtTick) * tickMs >= this.#shortestGapMs);
    let entry = front;
    if (due) {
      // The current tick may be all that there is, so all readers together skip only the start of each run of it.
      const mayWaste = tick < nowTick || (afterBatch && this.#exhaustionIsCheap);
      entry = (mayWaste ? front : front & ~this.#sequenceMask) + BigInt(randomEntry(this.#runLength));
      if (entry < front && this.#maySkipOn(front, afterBatch)) entry = front + BigInt(randomEntry(this.#runLength / 4));
      if (entry > (front | this.#sequenceMask)) return (front | this.#sequenceMask) + 1n;
      this.#skippedAtTick = nowTick;
    }
    this.singlesTick = tick;
    return higherId(entry, front);
  }

  /** A shorter skip, once others have passed a run's start. All readers' skips add up, and must not spend a long tick. */
  #maySkipOn(front: bigint, afterBatch: boolean): boolean {
    if (this.#exhaustionIsCheap) return true;
    return afterBatch && this.#waitsIfExhausted && Number(front & this.#sequenceMask) < this.#runLength / 2;
  }
}

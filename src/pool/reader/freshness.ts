// Whether a reader's cache may serve a call without a full look at the clock.
//
// A reading of the clock costs several times as much as the rest of a call. So while threads keep the beat, the cache
// is good until the beat moves. Otherwise each call makes one bare reading, and the cache is good until a set time.
import type { TimeSource } from '../../sequence/clock.js';
import { Alarm } from '../../waiting.js';
import { beatIsKept } from '../age-limits.js';
import type { Lookout } from './lookout.js';

/** However long IDs stay fresh, a reader does its chores this often. */
const longestVouchedMs = 100;

const timer = new Alarm();

export class Freshness {
  /** Read plainly: even an atomic load would double the cost of `next()`. */
  readonly beatWord: Int32Array;
  /** While `beatWord` holds this, the cache is good. When no beat is trusted, a value that it cannot have. */
  trustedBeat = -1;
  readonly #lookout: Lookout;
  readonly #time: TimeSource;
  #beat = 0;
  #vouchedAtMs = 0;
  #vouchedForMs = 0;
  #trustExpires = false;

  constructor(lookout: Lookout) {
    this.#lookout = lookout;
    this.#time = lookout.control.time;
    this.beatWord = lookout.control.beatWord;
  }

  holds(): boolean {
    const beat = this.beatWord[0];
    if (beat === this.trustedBeat) return true;
    const sinceMs = this.#time.wallMs() - this.#vouchedAtMs;
    return beat === this.#beat && sinceMs >= 0 && sinceMs < this.#vouchedForMs;
  }

  /** Since the last `look`. */
  isVouched(): boolean {
    return this.#vouchedForMs > 0;
  }

  trustsBeat(): boolean {
    return this.trustedBeat === this.#beat;
  }

  /** Looks at the beat and then the clock, so that a beat in between is not missed. Nothing holds until `vouchFor`. */
  look(blocking: boolean): void {
    this.#beat = Atomics.load(this.beatWord, 0);
    this.#revoke();
    this.#lookout.look(blocking);
  }

  /** After `look`, for a cache whose first ID is of `tick`. The rest are within a beat of it, and go stale with it. */
  vouchFor(tick: number): void {
    const { control, ages, nowMs, wallMs, allowedAgeMs, oldestTick } = this.#lookout;
    // It was good only for the call that asked.
    if (tick < oldestTick) return;
    const staleAtMs = control.timeline.startOf(tick + 1) + allowedAgeMs;
    this.#vouchedAtMs = wallMs;
    this.#vouchedForMs = Math.min(staleAtMs - nowMs, longestVouchedMs, control.settings.ttlMs / 4);
    if (beatIsKept(control, ages, nowMs)) this.#trustBeat();
  }

  /** Threads that are killed give no last beat, and their dispatcher may have been killed with them. */
  #trustBeat(): void {
    this.trustedBeat = this.#beat;
    if (this.#trustExpires) return;
    this.#trustExpires = true;
    void timer.sleep(Math.ceil(2 * this.#lookout.ages.beatMs)).then(() => {
      this.#trustExpires = false;
      this.#revoke();
    });
  }

  #revoke(): void {
    this.trustedBeat = ~this.#beat;
    this.#vouchedForMs = 0;
  }
}

import { FlakepoolError } from '../errors.js';
import { type Geometry, lastTickOf, shiftOf } from '../layout/geometry.js';
import { isoOf } from '../layout/time.js';

/** Converts between Unix milliseconds, a layout's ticks and its IDs. */
export class Timeline {
  readonly tickMs: number;
  readonly lastTick: number;
  readonly #epoch: number;
  readonly #shift: bigint;

  constructor(geometry: Geometry) {
    this.tickMs = geometry.tickMs;
    this.lastTick = lastTickOf(geometry);
    this.#epoch = geometry.epoch;
    this.#shift = BigInt(shiftOf(geometry, 'timestamp'));
  }

  tickAt(timeMs: number): number {
    return Math.floor((timeMs - this.#epoch) / this.tickMs);
  }

  startOf(tick: number): number {
    return this.#epoch + tick * this.tickMs;
  }

  /** The tick in the timestamp field, with every other bit clear. */
  bitsOf(tick: number): bigint {
    return BigInt(tick) << this.#shift;
  }

  /** For layouts whose timestamp is highest. */
  tickOf(id: bigint): number {
    return Number(id >> this.#shift);
  }

  /** `tickAt` for a time that is about to be minted: one that the layout cannot hold is refused. */
  mintableTickAt(timeMs: number): number {
    const tick = this.tickAt(timeMs);
    if (tick >= 0 && tick <= this.lastTick) return tick;
    const reading = `The clock reads ${isoOf(timeMs)}`;
    if (tick > this.lastTick) throw this.ended(reading);
    throw new FlakepoolError(
      'ERR_TIME_RANGE',
      `${reading}, before the layout's epoch, ${isoOf(this.#epoch)}. Set the clock right.`,
    );
  }

  /** `sign` is a sentence that says how the end showed itself. */
  ended(sign: string): FlakepoolError {
    return new FlakepoolError(
      'ERR_TIME_RANGE',
      `The layout ends at ${isoOf(this.startOf(this.lastTick + 1))}. ${sign}. If the clock is right, new tables ` +
        'need a layout with a later epoch or more timestamp bits. Keep its IDs apart from these, since they can be equal.',
    );
  }
}

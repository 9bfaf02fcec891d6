import { FlakepoolError } from '../errors.js';
import { type Geometry, lastTickOf, shiftOf } from '../layout/geometry.js';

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
    const problem =
      tick < 0
        ? `before the layout's epoch, ${describeTime(this.#epoch)}. Set the clock right`
        : `and the layout ended at ${describeTime(this.startOf(this.lastTick + 1))}. Set the clock right, or ` +
          'move to a layout with a later epoch or more timestamp bits';
    throw new FlakepoolError('ERR_TIME_RANGE', `The clock reads ${describeTime(timeMs)}, ${problem}.`);
  }
}

export function describeTime(timeMs: number): string {
  const date = new Date(timeMs);
  return Number.isNaN(date.getTime()) ? `${timeMs} ms` : date.toISOString();
}

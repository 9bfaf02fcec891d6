// Turns a wall clock that may step back into ID time, which never does.
//
// Standing still until the clock catches up would stall every caller, and running on at full speed would keep the
// lead for ever. So ID time rides out a step at half the monotonic rate: a step of 5 s is gone after 10 s.
//
// Any thread may read one clock at any moment: its state is a few cells that, but for `rewind`, only grow or
// change by compare-and-swap. Uniqueness never rests on them; the sequencer alone sees to that.
import { FlakepoolError } from '../errors.js';
import { SharedFields } from '../shared-fields.js';
import { monotonicMs, type TimeSource, wallMs } from '../time.js';

export const systemTime: TimeSource = { wallMs, monotonicMs };

export const clockCellCount = 5;

const steady = 0n;
const refusing = -(2n ** 63n);

export class Clock extends SharedFields {
  /** The last wall reading, and how far it lay below the highest one. */
  wallMs = Number.NaN;
  behindMs = 0;
  readonly #highestReading = this.cell();
  readonly #idTime = this.cell();
  /** `steady`, `refusing`, or during a ride twice the ID time less the monotonic time. One cell, so one swap. */
  readonly #mode = this.cell().view;
  readonly #steps = this.cell();
  readonly #lastStepMs = this.cell();
  readonly #source: TimeSource;
  readonly #onStep: (() => void) | undefined;
  #idTimeMs = Number.NaN;
  #highestMs = Number.NaN;

  constructor(source: TimeSource, cells: BigInt64Array = new BigInt64Array(clockCellCount), onStep?: () => void) {
    super(cells.buffer, cells.byteOffset);
    this.#onStep = onStep;
    this.#source = source;
  }

  /** ID time, or `ERR_CLOCK_BACKWARDS` while the clock is further back than `toleranceMs`. */
  now(toleranceMs: number): number {
    const nowMs = this.read(toleranceMs);
    if (this.behindMs > toleranceMs) throw clockBackwards(this.behindMs, toleranceMs);
    return nowMs;
  }

  /** ID time, which stands still while the clock is further back than `toleranceMs`. */
  read(toleranceMs: number): number {
    const readingMs = this.#source.wallMs();
    if (readingMs === this.wallMs && readingMs === this.#idTimeMs) return readingMs;
    this.#idTimeMs = this.#advance(readingMs, toleranceMs);
    return this.#idTimeMs;
  }

  /**
   * Forgets every reading above `toMs`, once they are known to have been wrong and no ID was minted from them. A
   * thread that is in mid-reading may bring one back, so the caller looks again.
   */
  rewind(toMs: number): void {
    this.#highestReading.store(toMs);
    this.#idTime.store(toMs);
    Atomics.store(this.#mode, 0, steady);
  }

  monotonicMs(): number {
    return this.#source.monotonicMs();
  }

  /** How many backward steps have been seen, and the size of the latest. */
  steps(): { count: number; lastMs: number } {
    return { count: this.#steps.load(), lastMs: this.#lastStepMs.load() };
  }

  #advance(firstReadingMs: number, toleranceMs: number): number {
    const mode = Atomics.load(this.#mode, 0);
    const highestMs = this.#highestReading.load();
    const idTimeMs = this.#idTime.load();
    // Another thread may simply have read the clock after us. Only a reading taken after its own shows a step.
    const overtaken = highestMs !== this.#highestMs && firstReadingMs < highestMs;
    const readingMs = overtaken ? this.#source.wallMs() : firstReadingMs;
    const fell = readingMs < this.wallMs;
    this.wallMs = readingMs;
    this.#highestMs = Math.max(highestMs, readingMs);
    this.behindMs = this.#highestMs - readingMs;
    if (readingMs > highestMs) this.#highestReading.raise(readingMs);

    if (this.behindMs > toleranceMs) {
      if (mode !== refusing && this.#swapMode(mode, refusing)) this.#countStep();
      return idTimeMs;
    }
    let nowMs = Math.max(idTimeMs, readingMs);
    if (mode !== steady && mode !== refusing) {
      nowMs = Math.max(nowMs, Math.floor((Number(mode) + this.monotonicMs()) / 2));
      if (fell && this.#lastStepMs.raise(this.behindMs)) this.#countStep();
    } else if (nowMs > readingMs) {
      const ride = BigInt(2 * nowMs - Math.floor(this.monotonicMs()));
      if (this.#swapMode(mode, ride) && mode === steady && this.behindMs > 0) this.#countStep();
    }
    if (nowMs === readingMs && mode !== steady) this.#swapMode(mode, steady);
    if (nowMs > idTimeMs) this.#idTime.raise(nowMs);
    return nowMs;
  }

  #swapMode(from: bigint, to: bigint): boolean {
    return Atomics.compareExchange(this.#mode, 0, from, to) === from;
  }

  #countStep(): void {
    this.#lastStepMs.store(this.behindMs);
    this.#steps.add(1);
    this.#onStep?.();
  }
}

export function clockBackwards(stepMs: number, toleranceMs: number): FlakepoolError {
  const outcome =
    stepMs > toleranceMs
      ? `more than clockToleranceMs (${toleranceMs}). Calls work again once it is set right or has caught up. ` +
        'If it is right now and had jumped forward, a pool that saw the jump recovers by itself; otherwise ' +
        'restart the process, and change its worker IDs if they are fixed: they may have minted for times yet to come.'
      : 'so IDs run ahead of it until it catches up. Have the time service slew the clock instead of stepping it.';
  return new FlakepoolError('ERR_CLOCK_BACKWARDS', `The clock moved back by ${stepMs} ms, ${outcome}`);
}

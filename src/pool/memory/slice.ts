// One slice's part of the shared memory. Anyone may swap its position and wake its thread. The rest is written by
// that thread, and by the dispatcher while there is none.
import type { Ring } from '../../ring/ring.js';

/** Word. The thread sleeps on it. */
const WAKE = 0;
/** Word. The sleeping thread wants waking when its ring holds fewer IDs than this. */
const WAKE_BELOW = 1;
const THREAD_STATE = 2;
/** Word. Moves each time that the thread goes round its loop. */
const ROUNDS = 3;
/** Word. 1 while the thread keeps its ring full, so that a reader who finds it empty can expect more at once. */
const TOPS_UP = 4;
/** Cell. Above every ID that has been allotted. It only rises, but for `startOver`. */
const POSITION = 3;
/** Cell. One more than the lowest ID, of one tick, that the thread may have allotted and not yet published, or 0. */
const UNPUBLISHED = 4;

export const aboveAllIds = 2n ** 64n;

/** `resting`: a task may be started, on a new thread if need be. `unavailable`: there is no use in asking. */
const threadStates = ['resting', 'starting', 'running', 'unavailable'] as const;
type ThreadState = (typeof threadStates)[number];

export class Slice {
  readonly index: number;
  readonly ring: Ring;
  readonly #words: Int32Array;
  readonly #cells: BigUint64Array;

  constructor(buffer: SharedArrayBuffer, byteOffset: number, index: number, ring: Ring) {
    this.index = index;
    this.ring = ring;
    this.#words = new Int32Array(buffer, byteOffset, 5);
    this.#cells = new BigUint64Array(buffer, byteOffset, 5);
  }

  position(): bigint {
    return Atomics.load(this.#cells, POSITION);
  }

  swapPosition(from: bigint, to: bigint): boolean {
    return Atomics.compareExchange(this.#cells, POSITION, from, to) === from;
  }

  /** The position becomes one that it has never been, so a swap that was prepared earlier fails. */
  startOver(era: number): void {
    Atomics.store(this.#cells, POSITION, BigInt(era));
    this.ring.seek(aboveAllIds);
  }

  /** Set before the swap and cleared after the push, so a reader reads the position, then this, then the ring. */
  setUnpublished(first: bigint): void {
    Atomics.store(this.#cells, UNPUBLISHED, first + 1n);
  }

  clearUnpublished(): void {
    Atomics.store(this.#cells, UNPUBLISHED, 0n);
  }

  firstUnpublished(): bigint | undefined {
    const stored = Atomics.load(this.#cells, UNPUBLISHED);
    return stored === 0n ? undefined : stored - 1n;
  }

  setState(state: ThreadState): void {
    Atomics.store(this.#words, THREAD_STATE, threadStates.indexOf(state));
  }

  state(): ThreadState {
    return threadStates[Atomics.load(this.#words, THREAD_STATE)];
  }

  setTopsUp(topsUp: boolean): void {
    Atomics.store(this.#words, TOPS_UP, Number(topsUp));
  }

  topsUp(): boolean {
    return Atomics.load(this.#words, TOPS_UP) === 1 && this.state() === 'running';
  }

  countRound(): void {
    Atomics.add(this.#words, ROUNDS, 1);
  }

  rounds(): number {
    return Atomics.load(this.#words, ROUNDS);
  }

  /** Read before looking for work, and passed to `sleep`, which ends at once if there has been a wake since. */
  wakes(): number {
    return Atomics.load(this.#words, WAKE);
  }

  /** Only the thread writes this, so a reader killed on its way to `wake` leaves the request standing for others. */
  askToWakeBelow(size: number): void {
    Atomics.store(this.#words, WAKE_BELOW, size);
  }

  sleep(seenWakes: number, ms: number): void {
    Atomics.wait(this.#words, WAKE, seenWakes, ms);
  }

  wake(): void {
    Atomics.add(this.#words, WAKE, 1);
    Atomics.notify(this.#words, WAKE);
  }

  wakeIfLow(): void {
    const below = Atomics.load(this.#words, WAKE_BELOW);
    if (below > 0 && this.ring.size() < below) this.wake();
  }
}

/** Slices are contiguous, so within a tick each one's IDs lie wholly below the next one's. */
export function workerIdsOfSlice(workerIds: readonly number[], index: number, slices: number): number[] {
  const used = Math.min(slices, workerIds.length) || 1;
  const edge = (at: number) => Math.ceil((at * workerIds.length) / used);
  return workerIds.slice(edge(index), edge(index + 1));
}

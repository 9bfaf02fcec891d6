// One slice's part of the shared memory. Anyone may swap its position and wake its thread. The rest is written by
// that thread, and by the dispatcher while there is none.
import { Ring, type RingMemory } from '../../ring/ring.js';
import { SharedFields } from '../../shared-fields.js';

export const aboveAllIds = 2n ** 64n;

/** `resting`: a task may be started, on a new thread if need be. `unavailable`: there is no use in asking. */
const threadStates = ['resting', 'starting', 'running', 'unavailable'] as const;
type ThreadState = (typeof threadStates)[number];

export class Slice extends SharedFields {
  /** The thread sleeps on this word. */
  readonly bell = this.word();
  /**
   * The thread wants waking when its ring holds fewer IDs than this. Only the thread writes it, so a reader that is
   * killed on its way to the bell leaves the request standing for others.
   */
  readonly wakeBelow = this.word();
  /** Moves each time that the thread goes round its loop. */
  readonly rounds = this.word();
  /** 1 while the thread keeps its ring full, so that a reader who finds it empty can expect more at once. */
  readonly topsUp = this.word();
  readonly #state = this.word();
  /** Above every ID that has been allotted. It only rises, but for `startOver`. */
  readonly #position = new BigUint64Array(this.buffer, this.room(8), 1);
  /** One more than the lowest ID, of one tick, that the thread may have allotted and not yet published, or 0. */
  readonly #unpublished = new BigUint64Array(this.buffer, this.room(8), 1);
  readonly index: number;
  readonly ring: Ring;

  constructor(buffer: ArrayBufferLike, offset: number, index: number, ring: RingMemory) {
    super(buffer, offset);
    this.index = index;
    this.ring = new Ring(ring);
  }

  position(): bigint {
    return Atomics.load(this.#position, 0);
  }

  swapPosition(from: bigint, to: bigint): boolean {
    return Atomics.compareExchange(this.#position, 0, from, to) === from;
  }

  /** The position becomes one that it has never been, so a swap that was prepared earlier fails. */
  startOver(era: number): void {
    Atomics.store(this.#position, 0, BigInt(era));
    this.ring.seek(aboveAllIds);
  }

  /** Set before the swap and cleared after the push, so a reader reads the position, then this, then the ring. */
  setUnpublished(first: bigint | undefined): void {
    Atomics.store(this.#unpublished, 0, first === undefined ? 0n : first + 1n);
  }

  firstUnpublished(): bigint | undefined {
    const stored = Atomics.load(this.#unpublished, 0);
    return stored === 0n ? undefined : stored - 1n;
  }

  setState(state: ThreadState): void {
    this.#state.store(threadStates.indexOf(state));
  }

  state(): ThreadState {
    return threadStates[this.#state.load()];
  }

  wakeIfLow(): void {
    const below = this.wakeBelow.load();
    if (below > 0 && this.ring.size() < below) this.bell.signal();
  }
}

/** Slices are contiguous, so within a tick each one's IDs lie wholly below the next one's. */
export function workerIdsOfSlice(workerIds: readonly number[], index: number, slices: number): number[] {
  const used = Math.min(slices, workerIds.length) || 1;
  const edge = (at: number) => Math.ceil((at * workerIds.length) / used);
  return workerIds.slice(edge(index), edge(index + 1));
}

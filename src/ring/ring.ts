// A queue of ascending 64-bit IDs in shared memory.
//
// One thread at a time may call `push`. Any number may call the rest at once, and any of them may be paused or killed
// at any instruction. Consuming slots and then copying them would let a dead reader hold its slots for ever, so a
// reader copies first and then consumes by compare-and-swap. A copy that the writer overwrote belongs to slots that
// someone else had consumed, and the swap says so.
//
// The cursors have 64 bits because 32 wrap in seconds, and a reader paused for exactly one wrap would win its swap.
import { countWhile, type IdRun } from '../sequence/runs.js';
import { allocateVectorMemory, type RunWriter, runWriterOf, type VectorMemory } from './write-run.js';

/** Survives structured cloning. */
export interface RingMemory {
  readonly buffer: SharedArrayBuffer;
  readonly capacity: number;
  /** The owner of `buffer`, where vector stores can reach it. */
  readonly vectorMemory: VectorMemory | undefined;
}

// The writer's cursor and the readers' are two cache lines apart.
const WRITTEN = 0;
const CONSUMED = 16;
const DROPPED = 17;
const headerBytes = 256;
/** Below this many IDs, setting up a native copy costs more than it saves. Deno's is not native at all. */
const shortestNativeCopy = process.versions.deno ? Number.POSITIVE_INFINITY : 512;

/** `vectors` asks for the faster memory. */
export function allocateRing(capacity: number, vectors = false): RingMemory {
  const bytes = headerBytes + 8 * slotsFor(capacity);
  const vectorMemory = vectors ? allocateVectorMemory(bytes) : undefined;
  const buffer = vectorMemory?.buffer ?? new SharedArrayBuffer(bytes);
  return { buffer, capacity, vectorMemory };
}

const slotsFor = (capacity: number) => 2 ** Math.ceil(Math.log2(capacity));

export class Ring {
  readonly capacity: number;
  /** The last ID that this object consumed. Others may be writing to the caller's array, so that cannot tell. */
  lastConsumed = 0n;
  readonly #header: BigUint64Array;
  readonly #ids: BigUint64Array;
  readonly #cursorMask: bigint;
  readonly #vectorMemory: VectorMemory | undefined;
  /** Made at the first push, as readers have no use for it. */
  #write: RunWriter | undefined;

  constructor({ buffer, capacity, vectorMemory }: RingMemory) {
    this.#vectorMemory = vectorMemory;
    this.capacity = capacity;
    this.#header = new BigUint64Array(buffer, 0, headerBytes / 8);
    this.#ids = new BigUint64Array(buffer, headerBytes, slotsFor(capacity));
    this.#cursorMask = BigInt(this.#ids.length - 1);
  }

  /** May be stale. For the writer it is never too low. */
  size(): number {
    return this.#sizeFrom(Atomics.load(this.#header, CONSUMED));
  }

  /** How many IDs `seek` has thrown away. */
  dropped(): number {
    return Number(Atomics.load(this.#header, DROPPED));
  }

  /** Publishes `count` consecutive IDs, which must fit and be above all earlier ones. */
  push(first: bigint, count: number): void {
    const written = Atomics.load(this.#header, WRITTEN);
    const slot = this.#slotOf(written);
    const beforeWrap = Math.min(count, this.#ids.length - slot);
    this.#write ??= runWriterOf(this.#ids, this.#vectorMemory);
    this.#write(slot, beforeWrap, first);
    if (beforeWrap < count) this.#write(0, count - beforeWrap, first + BigInt(beforeWrap));
    Atomics.store(this.#header, WRITTEN, written + BigInt(count));
  }

  /** Throws away the IDs below `floor` and gives the first one left. Later calls get nothing below it. */
  seek(floor: bigint): bigint | undefined {
    for (;;) {
      const consumed = Atomics.load(this.#header, CONSUMED);
      const size = this.#sizeFrom(consumed);
      if (size === 0) return undefined;
      const slot = this.#slotOf(consumed);
      const front = this.#ids[slot];
      if (front >= floor) {
        if (Atomics.load(this.#header, CONSUMED) === consumed) return front;
      } else {
        const count = BigInt(this.#countBelow(slot, size, floor));
        if (Atomics.compareExchange(this.#header, CONSUMED, consumed, consumed + count) === consumed) {
          Atomics.add(this.#header, DROPPED, count);
        }
      }
    }
  }

  /**
   * Moves up to `most` IDs into `target` at `offset`, and says how many: none if other readers got them first.
   * It stops before `limit`, though a lost race may take it further.
   */
  consume(target: BigUint64Array, offset: number, most: number, limit: bigint): number {
    const start = Atomics.load(this.#header, CONSUMED);
    const slot = this.#slotOf(start);
    const count = this.#countBelow(slot, Math.min(this.#sizeFrom(start), most), limit);
    if (count === 0) return 0;
    const beforeWrap = Math.min(count, this.#ids.length - slot);
    this.#copy(slot, beforeWrap, target, offset);
    if (beforeWrap < count) this.#copy(0, count - beforeWrap, target, offset + beforeWrap);

    this.lastConsumed = this.#ids[(slot + count - 1) % this.#ids.length];

    // The IDs past another reader's were copied intact. Keeping them stops small calls from starving large ones.
    const end = start + BigInt(count);
    let lost = 0;
    for (let from = start; lost < count; lost = distance(start, from)) {
      const found = Atomics.compareExchange(this.#header, CONSUMED, from, end);
      if (found === from) break;
      from = found;
    }
    if (lost === 0) return count;
    const kept = Math.max(count - lost, 0);
    target.copyWithin(offset, offset + count - kept, offset + count);
    // The rest are someone else's IDs, and must not linger in the caller's array.
    target.fill(0n, offset + kept, offset + count);
    return kept;
  }

  /** `consume` for the consecutive IDs at the front, which need no copy. Gives one run, or none. */
  consumeRun(most: number, limit: bigint): IdRun[] {
    const start = Atomics.load(this.#header, CONSUMED);
    const slot = this.#slotOf(start);
    const offered = this.#countBelow(slot, Math.min(this.#sizeFrom(start), most, this.#ids.length - slot), limit);
    const first = this.#ids[slot];
    const count = countWhile(offered, (index) => this.#ids[slot + index] === first + BigInt(index));
    const won = Atomics.compareExchange(this.#header, CONSUMED, start, start + BigInt(count)) === start;
    return won && count > 0 ? [{ first, count }] : [];
  }

  /** `set` copies out of shared memory a word at a time. `Buffer`'s `fill` with a pattern as long is one `memcpy`. */
  #copy(slot: number, count: number, target: BigUint64Array, offset: number): void {
    if (count < shortestNativeCopy) {
      target.set(this.#ids.subarray(slot, slot + count), offset);
    } else {
      const source = new Uint8Array(this.#ids.buffer, headerBytes + 8 * slot, 8 * count);
      Buffer.from(target.buffer, target.byteOffset + 8 * offset, 8 * count).fill(source);
    }
  }

  #sizeFrom(consumed: bigint): number {
    return Math.min(distance(consumed, Atomics.load(this.#header, WRITTEN)), this.capacity);
  }

  #slotOf(cursor: bigint): number {
    return Number(cursor & this.#cursorMask);
  }

  /** How many of the `count` IDs from `slot` on are below `limit`. */
  #countBelow(slot: number, count: number, limit: bigint): number {
    const mask = this.#ids.length - 1;
    if (count === 0 || this.#ids[(slot + count - 1) & mask] < limit) return count;
    return countWhile(count, (index) => this.#ids[(slot + index) & mask] < limit);
  }
}

function distance(from: bigint, to: bigint): number {
  return Number(BigInt.asUintN(64, to - from));
}

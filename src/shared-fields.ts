// The kinds of field in shared memory. Every access is atomic, and any answer may be stale by the time it is used.

/** Two cache lines. */
export const blockBytes = 128;

/** A subclass's fields lie in the buffer in the order of their declarations, and so alike for every thread. */
export class SharedFields {
  protected readonly buffer: ArrayBufferLike;
  #offset: number;

  constructor(buffer: ArrayBufferLike, offset: number) {
    this.buffer = buffer;
    this.#offset = offset;
  }

  /** The offset of the next `bytes` bytes, which are a multiple of 8. */
  protected room(bytes: number): number {
    this.#offset += bytes;
    return this.#offset - bytes;
  }

  /** `blockBytes` pads the field, so that writing those that follow does not slow its readers. */
  protected word(bytes = 8): Word {
    return new Word(new Int32Array(this.buffer, this.room(bytes), 1));
  }

  protected cell(bytes = 8): Cell {
    return new Cell(new BigInt64Array(this.buffer, this.room(bytes), 1));
  }
}

/** A 32-bit number, on which threads can sleep. */
class Word {
  constructor(readonly view: Int32Array) {}

  load(): number {
    return Atomics.load(this.view, 0);
  }

  store(value: number): void {
    Atomics.store(this.view, 0, value);
  }

  move(): void {
    Atomics.add(this.view, 0, 1);
  }

  /** Moves the word, and wakes those who sleep on it. */
  signal(): void {
    this.move();
    Atomics.notify(this.view, 0);
  }

  /** `seen` is loaded before looking for work. The sleep ends at once if there has been a signal since. */
  sleepSync(seen: number, ms: number): void {
    Atomics.wait(this.view, 0, seen, ms);
  }

  async sleep(seen: number, ms = Number.POSITIVE_INFINITY): Promise<void> {
    await Atomics.waitAsync(this.view, 0, seen, Math.ceil(ms)).value;
  }
}

/** A whole number of up to 53 bits. */
class Cell {
  constructor(readonly view: BigInt64Array) {}

  load(): number {
    return Number(Atomics.load(this.view, 0));
  }

  store(value: number): void {
    Atomics.store(this.view, 0, BigInt(value));
  }

  add(amount: number): void {
    Atomics.add(this.view, 0, BigInt(amount));
  }

  /** Makes the cell at least `value`, and says whether this call raised it. It retries only after another's success. */
  raise(value: number): boolean {
    const wanted = BigInt(value);
    for (let seen = Atomics.load(this.view, 0); seen < wanted; ) {
      const found = Atomics.compareExchange(this.view, 0, seen, wanted);
      if (found === seen) return true;
      seen = found;
    }
    return false;
  }

  /** Does nothing unless the cell still holds `from`. */
  swap(from: number, to: number): void {
    Atomics.compareExchange(this.view, 0, BigInt(from), BigInt(to));
  }
}

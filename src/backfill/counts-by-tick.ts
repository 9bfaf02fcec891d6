/** A hash table with linear probing. At 12 bytes a slot, it takes far less memory than a `Map`. */
export class CountsByTick {
  size = 0;
  #ticks = new Float64Array(1024);
  /** 0 marks an empty slot. */
  #counts = new Uint32Array(1024);

  get(tick: number): number {
    return this.#counts[this.#slotOf(tick)];
  }

  set(tick: number, count: number): void {
    const slot = this.#slotOf(tick);
    if (this.#counts[slot] === 0) this.size++;
    this.#ticks[slot] = tick;
    this.#counts[slot] = count;
    if (this.size > this.#counts.length * 0.75) this.#grow();
  }

  /** The tick's slot, or the empty one where it belongs. */
  #slotOf(tick: number): number {
    const { length } = this.#counts;
    // The product's top bits, which spread times on whole seconds or days over the table.
    let slot = Math.imul(tick ^ (tick / 2 ** 32), 0x9e3779b1) >>> (Math.clz32(length) + 1);
    while (this.#counts[slot] !== 0 && this.#ticks[slot] !== tick) slot = (slot + 1) & (length - 1);
    return slot;
  }

  #grow(): void {
    const [ticks, counts] = [this.#ticks, this.#counts];
    this.#ticks = new Float64Array(2 * counts.length);
    this.#counts = new Uint32Array(2 * counts.length);
    this.size = 0;
    for (let old = 0; old < counts.length; old++) if (counts[old] > 0) this.set(ticks[old], counts[old]);
  }
}

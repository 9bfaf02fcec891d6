// Gives each tick a counter of its own, for a job whose rows have little room to move. Shared counters would cost such
// a job some of a tick's IDs, and so fail a row that fits.
import { type Counters, highestCount, mostCrowdedTicks, TickCounters } from './counters.js';

const firstCapacity = 2 ** 10;
/** At 12 bytes each. Three quarters are used, and any further ticks share counters after all. */
const greatestCapacity = 2 ** 23;

/** A hash table with linear probing. */
export class ExactCounters implements Counters {
  number = 0;
  readonly #tickCount: number;
  readonly #idsPerTick: number;
  readonly #greatestCapacity: number;
  /** For a tick that is spent, the first after it that may not be. */
  readonly #resumeAt = new Map<number, number>();
  #ticks = new Float64Array(firstCapacity);
  /** 0 marks an empty slot. */
  #used = new Uint32Array(firstCapacity);
  #size = 0;
  #overflow: TickCounters | undefined;

  constructor(tickCount: number, idsPerTick: number, capacity = greatestCapacity) {
    this.#tickCount = tickCount;
    this.#idsPerTick = Math.min(idsPerTick, highestCount);
    this.#greatestCapacity = capacity;
  }

  drawUncrowded(tick: number): boolean {
    const slot = this.#slotOf(tick);
    this.number = this.#used[slot];
    if (this.number === this.#idsPerTick) return false;
    if (this.number === 0) {
      if (this.#size >= this.#used.length * 0.75)
        return this.#grow() ? this.drawUncrowded(tick) : this.#drawShared(tick);
      this.#size++;
      this.#ticks[slot] = tick;
    }
    this.#used[slot]++;
    return true;
  }

  draw(wanted: number, latest: number): number {
    let tick = this.#resumeAt.get(wanted) ?? wanted;
    while (tick <= latest && !this.drawUncrowded(tick)) tick++;
    if (this.#resumeAt.size === mostCrowdedTicks) this.#resumeAt.clear();
    this.#resumeAt.set(wanted, tick);
    return tick <= latest ? tick : -1;
  }

  /** The table never takes another tick once it is full, so no tick is counted in both places. */
  #drawShared(tick: number): boolean {
    this.#overflow ??= new TickCounters(this.#tickCount, this.#idsPerTick);
    const drawn = this.#overflow.draw(tick, tick);
    this.number = this.#overflow.number;
    return drawn >= 0;
  }

  /** The tick's slot, or the empty one where it belongs. */
  #slotOf(tick: number): number {
    const { length } = this.#used;
    // The product's top bits, which spread times on whole seconds or days over the table.
    let slot = Math.imul(tick ^ (tick / 2 ** 32), 0x9e3779b1) >>> (Math.clz32(length) + 1);
    while (this.#used[slot] !== 0 && this.#ticks[slot] !== tick) slot = (slot + 1) & (length - 1);
    return slot;
  }

  #grow(): boolean {
    const [ticks, used] = [this.#ticks, this.#used];
    if (used.length >= this.#greatestCapacity) return false;
    this.#ticks = new Float64Array(2 * used.length);
    this.#used = new Uint32Array(2 * used.length);
    for (let old = 0; old < used.length; old++) {
      if (used[old] === 0) continue;
      const slot = this.#slotOf(ticks[old]);
      this.#ticks[slot] = ticks[old];
      this.#used[slot] = used[old];
    }
    return true;
  }
}

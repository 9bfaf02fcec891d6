// Numbers the rows of each tick, for ticks that come in any order, in memory that does not grow with the rows.
//
// Ticks share counters, by their remainder modulo a prime. A counter only rises, so it never gives one tick the same
// number twice. But a crowded tick would use up the counter for all that share it, and move their rows off their own
// time. So once a shared counter is a quarter spent, the tick that draws from it at every so many numbers, which is
// most likely the crowded one, gets a counter of its own. That carries on from the shared one's value, so the
// tick may lose some of its IDs. Only ticks whose rows have room to move can afford that.

// Primes, so that times on whole seconds or days spread over all the counters.
const usualShared = 1_048_573;
const sharedForFewIds = 16_777_213;
const fewIdsPerTick = 1024;
/** Rows that can move by this many ticks have room. */
export const roomyTicks = 1000;
export const mostCrowdedTicks = 2 ** 18;
export const highestCount = 2 ** 32 - 1;

interface CrowdedTick {
  used: number;
  /** How many ticks from this one on are known to be spent. */
  spentAhead: number;
}

/** Ticks are counted from 0, the span's first. */
export interface Counters {
  /** The number that the latest draw spent in its tick, from 0. */
  readonly number: number;
  /** Spends a number in the tick, unless its counter is crowded. Most rows need no more than this. */
  drawUncrowded(tick: number): boolean;
  /** Spends a number in the first tick from `wanted` to `latest` that has one left. Gives that tick, or -1. */
  draw(wanted: number, latest: number): number;
}

export class TickCounters implements Counters {
  number = 0;
  readonly #idsPerTick: number;
  readonly #crowdedFrom: number;
  readonly #sampleEvery: number;
  /** The span's last ticks have nowhere to move, so each has a slot of its own, after the `#modulus` that are shared. */
  readonly #firstApart: number;
  readonly #modulus: number;
  readonly #shared: Uint16Array | Uint32Array;
  /** Entries are never dropped: the shared counter may be behind them. */
  readonly #crowded = new Map<number, CrowdedTick>();

  constructor(tickCount: number, idsPerTick: number) {
    this.#idsPerTick = Math.min(idsPerTick, highestCount);
    this.#crowdedFrom = Math.ceil(this.#idsPerTick / 4);
    this.#sampleEvery = Math.ceil(this.#idsPerTick / 64);
    const Counters = idsPerTick < 2 ** 16 ? Uint16Array : Uint32Array;
    this.#firstApart = Math.max(0, tickCount - roomyTicks);
    this.#modulus = Math.min(this.#firstApart, idsPerTick < fewIdsPerTick ? sharedForFewIds : usualShared);
    this.#shared = new Counters(this.#modulus + roomyTicks);
  }

  drawUncrowded(tick: number): boolean {
    const slot = this.#slotOf(tick);
    this.number = this.#shared[slot];
    if (this.number >= this.#crowdedFrom) return false;
    this.#shared[slot] = this.number + 1;
    return true;
  }

  draw(wanted: number, latest: number): number {
    const origin = this.#crowded.get(wanted);
    let tick = wanted + (origin?.spentAhead ?? 0);
    while (tick <= latest && !this.#drawAt(tick)) tick++;
    if (origin) origin.spentAhead = tick - wanted;
    return tick <= latest ? tick : -1;
  }

  #drawAt(tick: number): boolean {
    if (this.drawUncrowded(tick)) return true;
    const own = this.#crowded.get(tick);
    const slot = this.#slotOf(tick);
    this.number = own ? own.used : this.#shared[slot];
    if (this.number === this.#idsPerTick) return false;
    if (own) {
      own.used++;
      return true;
    }
    this.#shared[slot]++;
    if (this.number % this.#sampleEvery === 0 && this.#crowded.size < mostCrowdedTicks) {
      this.#crowded.set(tick, { used: this.number + 1, spentAhead: 0 });
    }
    return true;
  }

  /** `%` is several times slower on numbers above 2^31. */
  #slotOf(tick: number): number {
    const modulus = this.#modulus;
    if (tick >= this.#firstApart) return (modulus + tick - this.#firstApart) | 0;
    return (tick - Math.floor(tick / modulus) * modulus) | 0;
  }
}

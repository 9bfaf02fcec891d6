// Numbers the rows of each tick, for ticks that come in any order, in memory that does not grow with the rows.
//
// Ticks share counters, by their remainder modulo a prime. A counter only rises, so it never gives one tick the same
// number twice. But a crowded tick would use up the counter for all that share it, and move their rows off their own
// time. So once a shared counter is a quarter spent, the tick that draws from it at every so many numbers, which is
// most likely the crowded one, gets a counter of its own. That carries on from the shared one's value, so the
// tick may lose some of its IDs. A tick whose rows have no room to move cannot afford that, and never shares.
import { CountsByTick } from './counts-by-tick.js';

// Primes, so that times on whole seconds or days spread over all the counters.
const usualShared = 1_048_573;
const sharedForFewIds = 16_777_213;
const fewIdsPerTick = 1024;
/** Rows that can move by this many ticks have room. */
export const roomyTicks = 1000;
const mostCrowdedTicks = 2 ** 18;
const highestCount = 2 ** 32 - 1;

/** Ticks are counted from 0, the span's first. */
export class TickCounters {
  /** The number that the latest draw spent in its tick, from 0. */
  number = 0;
  readonly #idsPerTick: number;
  readonly #crowdedFrom: number;
  readonly #sampleEvery: number;
  /** The span's last ticks, from this one on, have nowhere to move. */
  readonly #firstCramped: number;
  readonly #exactTicks: number;
  readonly #shared: Uint16Array | Uint32Array;
  /** Entries are never dropped: the shared counter may be behind them. */
  readonly #own = new CountsByTick();
  /** For a tick that is spent, the first after it that may not be. */
  readonly #resumeAt = new Map<number, number>();

  /** For a job whose rows may hardly move, the first `exactTicks` ticks that it uses never share either. */
  constructor(tickCount: number, idsPerTick: number, exactTicks = 0) {
    this.#idsPerTick = Math.min(idsPerTick, highestCount);
    this.#crowdedFrom = Math.ceil(this.#idsPerTick / 4);
    this.#sampleEvery = Math.ceil(this.#idsPerTick / 64);
    this.#firstCramped = tickCount - roomyTicks;
    this.#exactTicks = exactTicks;
    const Counters = idsPerTick < 2 ** 16 ? Uint16Array : Uint32Array;
    this.#shared = new Counters(Math.min(tickCount, idsPerTick < fewIdsPerTick ? sharedForFewIds : usualShared));
  }

  /** Spends a number in the tick, if it has one left. */
  drawAt(tick: number): boolean {
    const { length } = this.#shared;
    // `%` is several times slower on numbers above 2^31.
    const slot = (tick - Math.floor(tick / length) * length) | 0;
    this.number = this.#shared[slot];
    const isUsual = this.number < this.#crowdedFrom && tick < this.#firstCramped && this.#exactTicks === 0;
    if (!isUsual) return this.#drawCarefully(tick, slot);
    this.#shared[slot] = this.number + 1;
    return true;
  }

  /** Spends a number in the first tick from `wanted` to `latest` that has one left. Gives that tick, or -1. */
  draw(wanted: number, latest: number): number {
    let tick = this.#resumeAt.get(wanted) ?? wanted;
    while (tick <= latest && !this.drawAt(tick)) tick++;
    if (this.#resumeAt.size === mostCrowdedTicks) this.#resumeAt.clear();
    this.#resumeAt.set(wanted, tick);
    return tick <= latest ? tick : -1;
  }

  #drawCarefully(tick: number, slot: number): boolean {
    const own = this.#own;
    const ownCount = own.get(tick);
    const shares = ownCount === 0 && tick < this.#firstCramped && own.size >= this.#exactTicks;
    this.number = shares ? this.#shared[slot] : ownCount;
    if (this.number === this.#idsPerTick) return false;
    if (shares) this.#shared[slot]++;
    const seemsCrowded = this.number >= this.#crowdedFrom && this.number % this.#sampleEvery === 0;
    if (!shares || (seemsCrowded && own.size < this.#exactTicks + mostCrowdedTicks)) own.set(tick, this.number + 1);
    return true;
  }
}

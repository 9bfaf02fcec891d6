// A thread's loop: it keeps one slice's ring filled with fresh IDs, and keeps the beat.
import { runLengthOf } from '../../sequence/sequencer.js';
import { type AgeLimits, ageLimitsOf, tickWindowAt } from '../age-limits.js';
import { LoadMeter } from '../load-meter.js';
import type { Control } from '../memory/control.js';
import { Reserver, type TickWindow } from '../memory/reserver.js';
import type { Slice } from '../memory/slice.js';
import { longestNapMs, sleepAfter } from './sleep.js';

// Waking a reader costs a system call, so IDs are announced in lots: this many take about 40 µs to write.
const idsPerRound = 131_072;
// After a nap, readers are at the ceiling, and gain nothing from being woken sooner. More could make a beat late.
const idsAfterNap = 4 * idsPerRound;

export class Producer {
  readonly #control: Control;
  readonly #slice: Slice;
  readonly #reserver: Reserver;
  readonly #ages: AgeLimits;
  #nextBeatMs = 0;
  /** When readers were last seen to want less than the ceiling. */
  #belowCeilingMs: number;

  /** Nobody else may be writing to the slice's ring. */
  constructor(control: Control, slice: Slice) {
    this.#control = control;
    this.#slice = slice;
    this.#reserver = new Reserver(control, slice);
    this.#ages = ageLimitsOf(control.settings);
    this.#belowCeilingMs = control.nowMs();
  }

  run(): void {
    const control = this.#control;
    const slice = this.#slice;
    // A thread that comes with its pool has no load to serve yet.
    const load = new LoadMeter(control, control.settings.threadsStart === 'under load' || slice.rounds() !== 0);
    let rested = false;
    try {
      // Readers go on reserving for themselves until the first round, which is slow, is over.
      this.round(load.isHeavy);
      slice.setState('running');
      control.announce();
      while (!control.isClosed() && !load.hasEnded()) {
        const wakes = slice.wakes();
        const sleepMs = this.round(load.isHeavy);
        if (sleepMs > 0) slice.sleep(wakes, sleepMs);
      }
      rested = true;
    } finally {
      control.lastBeat();
      slice.askToWakeBelow(0);
      slice.setState(rested ? 'resting' : 'unavailable');
      control.announce();
    }
  }

  /** Mints one lot, and says how long to sleep. */
  round(underHeavyLoad: boolean): number {
    const { clock, timeline, settings, grant } = this.#control;
    const slice = this.#slice;
    const { ring } = slice;
    slice.countRound();
    const napped = slice.isNapping();
    const drainedDuringNap = napped && ring.size() === 0;
    slice.askToWakeBelow(0);
    const nowMs = this.#control.nowMs();
    const untilBeatMs = this.#keepBeat(nowMs, underHeavyLoad);
    const nowTick = timeline.tickAt(nowMs);
    // Readers find these faults in their own reading of the clock.
    if (clock.behindMs > settings.clockToleranceMs || nowTick < 0 || nowTick > timeline.lastTick) return untilBeatMs;

    const ticks = tickWindowAt(this.#control, this.#ages, nowMs);
    // If IDs went stale in the ring, readers have no use for the ticks that were missed meanwhile either.
    const floor = this.#dropStale(nowMs) ? timeline.bitsOf(ticks.restart) : 0n;
    const room = ring.capacity - ring.size();
    const lot = napped ? idsAfterNap : idsPerRound;
    const minted = this.#prefetch(floor, ticks, Math.min(room, lot));
    if (minted === lot && minted < room) return 0;

    const sinceExhaustedMs = nowMs - timeline.startOf(this.#control.lastExhaustedTick() + 1);
    if (!drainedDuringNap && sinceExhaustedMs > 2 * longestNapMs) this.#belowCeilingMs = nowMs;
    const idsPerTick = Math.ceil(grant.workerCount() / settings.slices) * runLengthOf(settings.geometry);
    const { ms, wakeBelow, isNap } = sleepAfter({
      stock: ring.size(),
      full: minted === room,
      idsPerTick,
      ringMs: (ring.capacity / idsPerTick) * timeline.tickMs,
      lateMs: this.#ages.lateMs,
      // A new lease wakes us.
      untilNextTickMs: grant.covers(nowTick) ? timeline.startOf(nowTick + 1) - nowMs : untilBeatMs,
      atCeilingMs: nowMs - this.#belowCeilingMs,
    });
    if (isNap) slice.startNap();
    else slice.askToWakeBelow(wakeBelow);
    return ring.size() < wakeBelow ? 0 : Math.min(ms, untilBeatMs);
  }

  /** Says when the next beat is due. One that is near comes now, to save waking for it. */
  #keepBeat(nowMs: number, underHeavyLoad: boolean): number {
    const monotonicMs = this.#control.clock.monotonicMs();
    if (monotonicMs >= this.#nextBeatMs - this.#ages.beatMs / 4) {
      // Without a promise, readers go by the clock, and take only what is on time.
      if (underHeavyLoad) this.#control.beat(nowMs);
      else this.#control.lastBeat();
      this.#nextBeatMs = monotonicMs + this.#ages.beatMs;
    }
    return this.#nextBeatMs - monotonicMs;
  }

  #dropStale(nowMs: number): boolean {
    const { timeline } = this.#control;
    const { ring } = this.#slice;
    const keptFloor = timeline.bitsOf(timeline.tickAt(nowMs - this.#ages.keptAgeMs));
    const stale = (ring.seek(0n) ?? keptFloor) < keptFloor;
    if (stale) ring.seek(keptFloor);
    return stale;
  }

  #prefetch(floor: bigint, ticks: TickWindow, most: number): number {
    const slice = this.#slice;
    const { timeline, settings } = this.#control;
    let minted = 0;
    let reserving = false;
    const publish = (first: bigint, count: number) => {
      slice.ring.push(first, count);
      minted += count;
    };
    for (let more = true; more && minted < most; ) {
      const first = this.#reserver.peek(floor, ticks);
      if (first === undefined || timeline.tickOf(first) > ticks.newest) break;
      // Readers pass over what a paused thread holds. Under 'throw', losing many ticks that way would refuse a burst.
      const newest = settings.onExhausted === 'throw' ? timeline.tickOf(first) : ticks.newest;
      reserving = true;
      slice.setUnpublished(first, newest);
      more = this.#reserver.reserve(floor, { ...ticks, newest }, most - minted, publish) && newest < ticks.newest;
    }
    if (!reserving) return 0;
    slice.clearUnpublished();
    // Readers may have waited for these IDs, even if they came to nothing.
    this.#control.announce();
    return minted;
  }
}

// A thread's loop: it keeps fresh IDs in one slice's ring, and keeps the beat.
//
// Below half the ceiling, with the default policy, one thread writes a lot for each tick as the tick begins, and drops the last
// one. Otherwise readers want every tick, so it keeps the ring full.
import { monotonicMs } from '../../time.js';
import { type AgeLimits, ageLimitsOf, patienceMsOf, tickWindowAt } from '../age-limits.js';
import { LoadMeter } from '../load-meter.js';
import type { Control } from '../memory/control.js';
import { Reserver } from '../memory/reserver.js';
import type { Slice } from '../memory/slice.js';
import { Demand } from './demand.js';
import { longestNapMs, lowMarkOf, sleepAfter } from './sleep.js';

// Waking a reader costs a system call, so IDs are announced in parts: this many take about 40 µs to write.
const idsPerRound = 131_072;
// After a nap, readers are at the ceiling, and gain nothing from being woken sooner. More could make a beat late.
const idsAfterNap = 4 * idsPerRound;
/** A thread that has nothing to write leaves the beat to the others, and looks at the load this often. */
const standbyMs = 50;

export class Producer {
  readonly #control: Control;
  readonly #slice: Slice;
  readonly #reserver: Reserver;
  /** Every slice, for the lots of the first thread. */
  readonly #lotSlices: readonly Reserver[];
  readonly #ages: AgeLimits;
  readonly #load: LoadMeter;
  readonly #demand: Demand;
  /** When readers were last seen to want less than the ceiling. */
  #belowCeilingMs: number;
  /** The tick of the last lot, and how many of its IDs have been written. */
  #lotTick = 0;
  #lotWritten = 0;

  /** Nobody else may be writing to the slice's ring. */
  constructor(control: Control, slice: Slice) {
    this.#control = control;
    this.#slice = slice;
    this.#reserver = new Reserver(control, slice);
    this.#lotSlices = slice.index === 0 ? control.slices.map((each) => new Reserver(control, each)) : [];
    this.#ages = ageLimitsOf(control.settings);
    // A thread that comes with its pool has no load to serve yet.
    const isHeavy = control.settings.threadsStart === 'under load' || slice.rounds() !== 0;
    this.#load = new LoadMeter(control, this.#ages, isHeavy);
    this.#demand = new Demand(control);
    this.#belowCeilingMs = control.nowMs();
  }

  run(): void {
    const control = this.#control;
    const slice = this.#slice;
    let rested = false;
    try {
      // Readers go on reserving for themselves until the first round, which is slow, is over.
      this.round(this.#load.isHeavy);
      slice.setState('running');
      control.announce();
      // The pool's clock shows whole milliseconds. This offset makes the monotonic clock show the same fractions.
      const offsetMs = performance.timeOrigin + performance.now() - monotonicMs();
      while (!control.isClosed() && !this.#load.hasEnded()) {
        const wakes = slice.wakes();
        const startMs = Math.floor(monotonicMs() + offsetMs) - offsetMs;
        const sleepMs = this.round(this.#load.isHeavy);
        if (sleepMs > 0) slice.sleep(wakes, Math.max(startMs + sleepMs - monotonicMs(), 0));
      }
      rested = true;
    } finally {
      control.lastBeat();
      slice.askToWakeBelow(0);
      slice.setState(rested ? 'resting' : 'unavailable');
      control.announce();
    }
  }

  /** Mints, moves the beat, and says how long to sleep, counted from the start of the millisecond. */
  round(underHeavyLoad: boolean): number {
    const control = this.#control;
    this.#slice.countRound();
    const nowMs = control.nowMs();
    const sleepMs = this.#stock(nowMs, underHeavyLoad);
    // Without a promise, readers go by the clock, and take only what is on time.
    if (!underHeavyLoad) control.lastBeat();
    else if (sleepMs !== undefined) control.beat(nowMs);
    return sleepMs === undefined ? standbyMs : Math.min(sleepMs, this.#ages.beatMs);
  }

  /** Says how long to sleep, or `undefined` if readers have no use for this slice's ring. */
  #stock(nowMs: number, underHeavyLoad: boolean): number | undefined {
    const { clock, timeline, settings, grant } = this.#control;
    const { beatMs, readableAgeMs } = this.#ages;
    const nowTick = timeline.tickAt(nowMs);
    // Readers find these faults in their own reading of the clock.
    if (clock.behindMs > settings.clockToleranceMs || nowTick < 0 || nowTick > timeline.lastTick) return beatMs;
    // A new lease wakes the thread.
    const untilNextTickMs = grant.covers(nowTick) ? timeline.startOf(nowTick + 1) - nowMs : beatMs;
    // A reserve is replaced before a reader could find all of it stale.
    if (settings.onExhausted !== 'wait') return this.#fill(nowMs, readableAgeMs - 1.25 * beatMs, untilNextTickMs);
    const busyMs = this.#load.busyMsAt(nowMs);
    this.#demand.read(nowMs);
    if (busyMs > 0) return this.#fill(nowMs, busyMs, untilNextTickMs);
    this.#belowCeilingMs = nowMs;
    // Waking is most of what a lot costs, so the first thread writes for all the slices.
    const lot = underHeavyLoad && this.#slice.index === 0 ? this.#demand.lot() : 0;
    this.#slice.setTopsUp(lot > this.#slice.ring.capacity);
    // A reader that mints from another slice may be nearing the ceiling, so it wakes that slice's thread.
    this.#slice.askToWakeBelow(underHeavyLoad && lot === 0 ? 1 : 0);
    return lot > 0 ? this.#writeLot(lot, nowMs, nowTick, untilNextTickMs) : undefined;
  }

  #writeLot(lot: number, nowMs: number, nowTick: number, untilNextTickMs: number): number {
    const { ring } = this.#slice;
    if (this.#lotTick !== nowTick) this.#lotWritten = 0;
    this.#lotTick = nowTick;
    // While there are calls that one tick cannot hold, the lot is of the oldest tick that they need.
    const reachMs = this.#control.reachTicks() * this.#control.timeline.tickMs;
    // Readers go on with the last tick's IDs while the thread writes, so those are dropped last.
    if (lot > ring.capacity - ring.size()) ring.seek(this.#firstIdAt(nowMs - reachMs - 1));
    const stock = ring.size();
    const wanted = Math.min(lot - Math.min(this.#lotWritten, stock), ring.capacity - stock);
    const floor = this.#firstIdAt(nowMs - reachMs);
    const most = Math.min(wanted, idsPerRound);
    let minted = 0;
    for (const reserver of this.#lotSlices) {
      minted += this.#prefetch(reserver, floor, nowMs, most - minted);
      // The ring must stay in order, so the next slice is used only for the present tick, once this one has spent it.
      if (minted === most || reachMs > 0 || !reserver.isPast(nowTick)) break;
    }
    this.#lotWritten += minted;
    if (minted === idsPerRound && minted < wanted) return 0;
    if (minted === ring.capacity - stock) return this.#sleepUnlessLow(untilNextTickMs, lowMarkOf(ring.size()));
    ring.seek(floor);
    return untilNextTickMs;
  }

  /** Keeps the ring full of IDs that are no older than `reachMs`. */
  #fill(nowMs: number, reachMs: number, untilNextTickMs: number): number {
    const control = this.#control;
    const slice = this.#slice;
    const { ring } = slice;
    slice.setTopsUp(true);
    const napped = slice.isNapping();
    const drainedDuringNap = napped && ring.size() === 0;
    slice.askToWakeBelow(0);
    ring.seek(this.#firstIdAt(nowMs - reachMs - 1));
    const room = ring.capacity - ring.size();
    const most = napped ? idsAfterNap : idsPerRound;
    const minted = this.#prefetch(this.#reserver, this.#firstIdAt(nowMs - reachMs), nowMs, Math.min(room, most));
    if (minted === most && minted < room) return 0;

    const sinceExhaustedMs = nowMs - control.timeline.startOf(control.lastExhaustedTick() + 1);
    if (!drainedDuringNap && sinceExhaustedMs > 2 * longestNapMs) this.#belowCeilingMs = nowMs;
    const idsPerTick = this.#reserver.idsPerTick();
    const { ms, wakeBelow, isNap } = sleepAfter({
      stock: ring.size(),
      full: minted === room,
      idsPerTick,
      ringMs: (ring.capacity / idsPerTick) * control.timeline.tickMs,
      patienceMs: patienceMsOf(control.settings),
      untilNextTickMs,
      atCeilingMs: nowMs - this.#belowCeilingMs,
    });
    if (isNap) slice.startNap();
    return isNap ? ms : this.#sleepUnlessLow(ms, wakeBelow);
  }

  #sleepUnlessLow(ms: number, wakeBelow: number): number {
    this.#slice.askToWakeBelow(wakeBelow);
    return this.#slice.ring.size() < wakeBelow ? 0 : ms;
  }

  #firstIdAt(timeMs: number): bigint {
    const { timeline } = this.#control;
    return timeline.bitsOf(timeline.tickAt(timeMs));
  }

  #prefetch(reserver: Reserver, floor: bigint, nowMs: number, most: number): number {
    const ticks = tickWindowAt(this.#control, this.#ages, nowMs);
    const slice = this.#slice;
    const { timeline, settings } = this.#control;
    let minted = 0;
    let reserving = false;
    const publish = (first: bigint, count: number) => {
      slice.ring.push(first, count);
      minted += count;
    };
    for (let more = true; more && minted < most; ) {
      const first = reserver.peek(floor, ticks);
      if (first === undefined || timeline.tickOf(first) > ticks.newest) break;
      // Readers pass over what a paused thread holds. Under 'throw', losing many ticks that way would refuse a burst.
      const newest = settings.onExhausted === 'throw' ? timeline.tickOf(first) : ticks.newest;
      reserving = true;
      slice.setUnpublished(first, newest);
      const last = reserver.reserve(
        floor,
        { oldest: ticks.oldest, restart: ticks.restart, newest },
        most - minted,
        publish,
      );
      more = last !== undefined && newest < ticks.newest;
    }
    if (!reserving) return 0;
    slice.clearUnpublished();
    // Readers may have waited for these IDs, even if they came to nothing.
    this.#control.announce();
    return minted;
  }
}

// A thread's loop: it keeps fresh IDs in one slice's ring, and keeps the beat.
//
// Below half the ceiling, with the default policy, the first thread writes a lot as each tick begins, and drops the
// last one. Otherwise readers want every tick, and each thread keeps its ring full.
import { furthestEntryOf, runLengthOf } from '../../sequence/sequencer.js';
import { monotonicMs } from '../../time.js';
import { isHeavy, LoadMeter, sustainedMs } from '../load-meter.js';
import { Allotter } from '../memory/allotter.js';
import type { Control } from '../memory/control.js';
import type { Slice } from '../memory/slice.js';

// Waking a reader costs a system call, so IDs are announced in parts: this many take about 40 µs to write.
const idsPerRound = 131_072;
/** A thread that has nothing to write leaves the beat to the others, and looks at the load this often. */
const standbyMs = 50;

export class Producer {
  readonly #control: Control;
  readonly #slice: Slice;
  readonly #allotters: readonly Allotter[];
  readonly #load: LoadMeter;
  #napMs = 0;
  #promisedBeat = false;
  /** The tick of the last lot, and how many of its IDs have been written. */
  #lotTick = 0;
  #lotWritten = 0;

  /** Nobody else may be writing to the slice's ring. */
  constructor(control: Control, slice: Slice) {
    this.#control = control;
    this.#slice = slice;
    // The thread's own slice, and for the first thread's lots the others too.
    this.#allotters = (slice.index === 0 ? control.slices : [slice]).map((each) => new Allotter(control, each));
    this.#load = new LoadMeter(control);
  }

  run(): void {
    const control = this.#control;
    const slice = this.#slice;
    // Starting a thread holds its reader up, which may then need a moment to find the load heavy again.
    const earliestRestMs = control.clock.monotonicMs() + sustainedMs;
    let rested = false;
    try {
      // Readers go on allotting for themselves until the first round, which is slow, is over.
      this.round(isHeavy(control));
      slice.setState('running');
      control.news.signal();
      // The pool's clock shows whole milliseconds. This offset makes the monotonic clock show the same fractions.
      const offsetMs = performance.timeOrigin + performance.now() - monotonicMs();
      while (!control.isClosed() && (isHeavy(control) || control.clock.monotonicMs() < earliestRestMs)) {
        const wakes = slice.bell.load();
        const startMs = Math.floor(monotonicMs() + offsetMs) - offsetMs;
        const sleepMs = this.round(isHeavy(control));
        if (sleepMs > 0) slice.bell.sleepSync(wakes, Math.max(startMs + sleepMs - monotonicMs(), 0));
      }
      rested = true;
    } finally {
      control.lastBeat();
      slice.wakeBelow.store(0);
      slice.setState(rested ? 'resting' : 'unavailable');
      control.news.signal();
    }
  }

  /** Mints, moves the beat, and says how long to sleep, counted from the start of the millisecond. */
  round(underHeavyLoad: boolean): number {
    const control = this.#control;
    this.#slice.rounds.move();
    const nowMs = control.nowMs();
    const sleepMs = this.#stock(nowMs, underHeavyLoad);
    // Without a promise, readers go by the clock, and take only what is on time.
    const promisesBeat = underHeavyLoad && sleepMs !== undefined;
    // Each beat costs every reader a look at the clock, so one in a millisecond is enough, unless the clock is behind.
    if (promisesBeat && (nowMs !== control.beatAtMs.load() || control.clock.behindMs > 0)) control.beat(nowMs);
    if (!promisesBeat && this.#promisedBeat) control.lastBeat();
    this.#promisedBeat = promisesBeat;
    return sleepMs === undefined ? standbyMs : Math.min(sleepMs, control.ages.beatMs);
  }

  /** Says how long to sleep, or `undefined` if readers have no use for this slice's ring. */
  #stock(nowMs: number, underHeavyLoad: boolean): number | undefined {
    const control = this.#control;
    const { clock, timeline, settings } = control;
    const { beatMs } = control.ages;
    const nowTick = timeline.tickAt(nowMs);
    // Readers find these faults in their own reading of the clock.
    if (clock.behindMs > settings.clockToleranceMs || nowTick < 0 || nowTick > timeline.lastTick) return beatMs;
    const mintAgeMs = this.#load.mintAgeAt(nowMs);
    if (mintAgeMs > 0) return this.#write(Number.POSITIVE_INFINITY, mintAgeMs, nowMs);
    // A lot has room for the IDs that a reader skips to spread single ones.
    const lot = Math.ceil(this.#load.wantedPerMs() * timeline.tickMs + furthestEntryOf(runLengthOf(settings.geometry)));
    // Waking is most of what a lot costs, so the first thread writes for all the slices.
    // While there are calls that one tick cannot hold, the lot is of the oldest tick that they need.
    if (this.#slice.index === 0 && underHeavyLoad) return this.#write(lot, control.recentReachMs(nowMs), nowMs);
    this.#slice.topsUp.store(0);
    // A reader that mints from this slice may be nearing the ceiling, so it wakes the thread.
    this.#slice.wakeBelow.store(Number(underHeavyLoad));
    return undefined;
  }

  /** Keeps up to `lot` IDs in the ring, minting none older than `reachMs`, and says how long to sleep. */
  #write(lot: number, reachMs: number, nowMs: number): number {
    const { timeline, grant, ages } = this.#control;
    const slice = this.#slice;
    const { ring } = slice;
    const nowTick = timeline.tickAt(nowMs);
    slice.topsUp.store(Number(lot > ring.capacity));
    slice.wakeBelow.store(0);
    if (this.#lotTick !== nowTick) {
      this.#napMs = Number.isFinite(lot) ? 0 : this.#nextNapMs();
      this.#lotTick = nowTick;
      this.#lotWritten = 0;
    }
    // Readers go on with the last tick's IDs while the thread writes, so those are dropped last. A full ring's stock is
    // replaced before a reader could find all of it stale.
    const keptMs = Number.isFinite(lot) ? reachMs + 1 : ages.readableAgeMs - 1.25 * ages.beatMs;
    if (lot > ring.capacity - ring.size()) ring.seek(this.#firstIdAt(nowMs - keptMs));
    const stock = ring.size();
    const wanted = Math.min(lot - Math.min(this.#lotWritten, stock), ring.capacity - stock);
    // After a nap, readers gain nothing from being woken sooner. More than this could make a beat late.
    const most = Math.min(wanted, this.#napMs > 1 ? 4 * idsPerRound : idsPerRound);
    const floor = this.#firstIdAt(nowMs - reachMs);
    const minted = this.#prefetch(reachMs === 0 ? this.#allotters : [this.#allotters[0]], floor, nowMs, most);
    this.#lotWritten += minted;
    if (minted === most && minted < wanted) return 0;
    // A new lease wakes the thread.
    const untilNextTickMs = grant.covers(nowTick) ? timeline.startOf(nowTick + 1) - nowMs : Number.POSITIVE_INFINITY;
    if (minted < ring.capacity - stock) {
      if (Number.isFinite(lot)) ring.seek(floor);
      return Math.max(untilNextTickMs, Math.floor(this.#napMs));
    }
    // The ring is full. Waking takes as long as a fast reader takes to draw half of it.
    const lowMark = Math.ceil(0.75 * ring.capacity);
    slice.wakeBelow.store(lowMark);
    if (ring.size() < lowMark) return 0;
    return Number.isFinite(lot) ? untilNextTickMs : Number.POSITIVE_INFINITY;
  }

  /** At the ceiling, waking is most of the cost, so naps grow for as long as readers want all that they bring. */
  #nextNapMs(): number {
    const { timeline, ages } = this.#control;
    const isDrained = this.#slice.ring.size() === 0 || this.#control.exhaustedBefore.load() > this.#lotTick;
    const ringMs = (this.#slice.ring.capacity / this.#allotters[0].idsPerTick()) * timeline.tickMs;
    const grownMs = this.#napMs + Math.max(this.#napMs, 1) / 16;
    return isDrained ? Math.min(grownMs, 0.75 * ringMs, 0.6 * ages.patienceMs) : this.#napMs / 2;
  }

  #firstIdAt(timeMs: number): bigint {
    const { timeline } = this.#control;
    return timeline.bitsOf(timeline.tickAt(timeMs));
  }

  /** A tick at a time. The ring must stay in order, so several slices can be given only for the present tick. */
  #prefetch(allotters: readonly Allotter[], floor: bigint, nowMs: number, most: number): number {
    const control = this.#control;
    const slice = this.#slice;
    const newest = control.newestTickAt(nowMs);
    const generation = control.grant.generation();
    let minted = 0;
    for (let index = 0; index < allotters.length && minted < most; ) {
      const first = allotters[index].peek(floor);
      // Another lease may start earlier, and so have IDs in a slice that has been passed.
      if (first === undefined || control.grant.generation() !== generation) break;
      const tick = control.timeline.tickOf(first);
      if (tick > newest) {
        index++;
      } else {
        if (!control.grant.covers(tick)) break;
        slice.setUnpublished(first);
        for (const run of allotters[index].allot(first, most - minted)) {
          slice.ring.push(run.first, run.count);
          minted += run.count;
        }
      }
    }
    if (slice.firstUnpublished() === undefined) return 0;
    slice.setUnpublished(undefined);
    // Readers may have waited for these IDs, even if they came to nothing.
    control.news.signal();
    return minted;
  }
}

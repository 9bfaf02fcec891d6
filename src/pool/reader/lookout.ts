// One reader's look at the clock: what time it is, how old an ID may be, and for how long its cache needs no new look.
//
// A reading of the clock costs several times as much as the rest of a call. So while threads keep the beat, the cache
// is good until the beat moves. Otherwise each call makes one bare reading, and the cache is good until a set time.
import { Alarm } from '../../waiting.js';
import { LoadMeter, wantsThreads } from '../load-meter.js';
import type { Control } from '../memory/control.js';
import { type DispatcherLink, leaseIsOverdue } from './dispatcher-link.js';

/** A cache that is good for one tick holds about half a tick's demand, since the rest of it is thrown away. */
const presentTickWindowMs = 3;
/** Async calls get no larger cache than this, because they do not yield while the cache serves them. */
const stockWindowMs = 10;

const timer = new Alarm();

export class Lookout {
  // What the last look found.
  nowMs = Number.NaN;
  nowTick = 0;
  /** The oldest tick that is minted for any call. Below half the ceiling, with the default policy, the present one. */
  oldestTick = 0;
  renewalOverdue = false;
  /** Read plainly: even an atomic load would double the cost of `next()`. */
  readonly beatWord: Int32Array;
  /** While `beatWord` holds this, the cache is good. When no beat is trusted, the value furthest from the beat. */
  trustedBeat = -1;
  readonly control: Control;
  readonly dispatcher: DispatcherLink;
  readonly #load: LoadMeter;
  readonly #choresEveryMs: number;
  #choresAtMs = Number.NEGATIVE_INFINITY;
  #beat = 0;
  /** Threads are prefetching for heavy load, and have promised another beat. */
  #beatIsKept = false;
  /** How long after its tick any call may have an ID that is minted already, in a ring or the cache. */
  #stockAgeMs = 0;
  /** On the system clock, which is behind `nowMs` while a step is ridden out. */
  #lookedAtMs = 0;
  #vouchedForMs = 0;
  #trustExpires = false;

  constructor(control: Control, dispatcher: DispatcherLink) {
    this.control = control;
    this.dispatcher = dispatcher;
    this.beatWord = control.beats.view;
    this.#load = new LoadMeter(control);
    this.#choresEveryMs = Math.min(50, control.settings.ttlMs / 20);
  }

  /** Whether the cache may serve a call without a look. */
  vouches(): boolean {
    const beat = this.beatWord[0];
    if (beat === this.trustedBeat) return true;
    const sinceMs = this.control.time.wallMs() - this.#lookedAtMs;
    return beat === this.#beat && sinceMs >= 0 && sinceMs < this.#vouchedForMs;
  }

  trustsBeat(): boolean {
    return this.trustedBeat === this.#beat;
  }

  /** Reads the clock, or throws the reason why no ID may be handed out. Nothing is vouched for until `vouchFor`. */
  look(blocking: boolean): void {
    const { control } = this;
    const { ages, clock, timeline, settings } = control;
    // The beat comes before the clock, so that a beat in between is not missed.
    const lastBeat = this.#beat;
    this.#beat = control.beats.load();
    this.#revoke();
    control.checkOpen();
    let nowMs = control.nowMs();
    const isTooFarBack = clock.behindMs > settings.clockToleranceMs;
    this.#lookedAtMs = clock.wallMs;
    if (nowMs === this.nowMs && this.#beat === lastBeat && !isTooFarBack) return;
    if (Math.abs(nowMs - this.#choresAtMs) >= this.#choresEveryMs || this.renewalOverdue || isTooFarBack) {
      this.#doChores(nowMs, blocking);
      // The chores may have taken a while.
      nowMs = clock.now(settings.clockToleranceMs);
      this.#lookedAtMs = clock.wallMs;
    }
    this.nowTick = timeline.mintableTickAt(nowMs);
    this.nowMs = nowMs;
    const mintAgeMs = this.#load.mintAgeAt(nowMs);
    this.oldestTick = timeline.tickAt(nowMs - mintAgeMs);
    this.#beatIsKept = nowMs - control.beatAtMs.load() <= 2 * ages.beatMs;
    // A thread needs a moment to replace the last tick's IDs. Where missed ticks are minted, any stock will do.
    this.#stockAgeMs = mintAgeMs > 0 ? ages.readableAgeMs : Number(this.#beatIsKept);
  }

  /** Beyond `oldestTick`, as many missed ticks are minted as `backlog` IDs need to fit. */
  oldestToMint(backlog: number): number {
    if (backlog === 1) return this.oldestTick;
    const { control } = this;
    const fittingTick = this.nowTick + 1 - Math.ceil(backlog / control.idsPerTick());
    const mintableTick = control.timeline.tickAt(this.nowMs - this.control.ages.mintableAgeMs);
    return Math.min(this.oldestTick, Math.max(fittingTick, mintableTick));
  }

  /** The oldest tick that a call for `backlog` IDs takes from a ring. */
  oldestInStock(backlog: number): number {
    return Math.min(this.oldestToMint(backlog), this.control.timeline.tickAt(this.nowMs - this.#stockAgeMs));
  }

  /** A refill is an eighth of what was drawn in this time. */
  refillWindowMs(blocking: boolean): number {
    const { tickMs } = this.control.timeline;
    if (this.#stockAgeMs === 0) return tickMs + presentTickWindowMs;
    return tickMs + Math.max(blocking ? this.#stockAgeMs / 2 : 0, stockWindowMs);
  }

  /** After `look`, for a cache of `tick`. One that was good only for the call that asked is not vouched for. */
  vouchFor(tick: number): void {
    const freshForMs = this.control.timeline.startOf(tick + 1) + this.#stockAgeMs - this.nowMs;
    if (freshForMs <= 0) return;
    this.#vouchedForMs = Math.min(freshForMs, this.#choresEveryMs);
    if (!this.#beatIsKept) return;
    this.trustedBeat = this.#beat;
    if (!this.#trustExpires) void this.#expireTrust();
  }

  /** Threads that are killed give no last beat, and their dispatcher may have been killed with them. */
  async #expireTrust(): Promise<void> {
    this.#trustExpires = true;
    await timer.sleep(Math.ceil(2 * this.control.ages.beatMs));
    this.#trustExpires = false;
    this.#revoke();
  }

  #revoke(): void {
    this.trustedBeat = this.#beat ^ (1 << 31);
    this.#vouchedForMs = 0;
  }

  #doChores(nowMs: number, blocking: boolean): void {
    const { control, dispatcher } = this;
    dispatcher.start();
    this.renewalOverdue = leaseIsOverdue(control, nowMs);
    if (this.renewalOverdue) dispatcher.tendLease(blocking);
    if (wantsThreads(control) && control.slices.some((slice) => slice.state() === 'resting')) {
      // Starting them takes a while, so only a call that gives the event loop no turn does it here.
      if (blocking && dispatcher.threads) dispatcher.threads.start();
      else control.bell.signal();
    }
    this.#choresAtMs = nowMs;
  }
}

// One reader's look at the clock: what time it is, how old an ID may be, and the chores that come with time.
import { type AgeLimits, ageLimitsOf, beatIsKept } from '../age-limits.js';
import { poolClosed } from '../errors.js';
import { LoadMeter } from '../load-meter.js';
import type { Control } from '../memory/control.js';
import { CeilingMeter } from './ceiling-meter.js';
import { type DispatcherLink, leaseIsOverdue } from './dispatcher-link.js';
import type { Need } from './need.js';

const choresEveryMs = 50;

export class Lookout {
  // What the last look found.
  nowMs = Number.NaN;
  /** The system clock, which is behind `nowMs` while a step is ridden out. */
  wallMs = 0;
  nowTick = 0;
  /** How long after its tick any call may have an ID. Under light load, with the default policy, that is 0. */
  allowedAgeMs = 0;
  oldestTick = 0;
  renewalOverdue = false;
  readonly control: Control;
  readonly dispatcher: DispatcherLink;
  readonly ages: AgeLimits;
  readonly #load: LoadMeter;
  readonly #ceiling: CeilingMeter;
  /** Runs are no load, so they make no other call's IDs older. */
  readonly #runsCeiling: CeilingMeter;
  #choresAtMs = Number.NEGATIVE_INFINITY;

  constructor(control: Control, dispatcher: DispatcherLink) {
    this.control = control;
    this.dispatcher = dispatcher;
    this.ages = ageLimitsOf(control.settings);
    this.#load = new LoadMeter(control);
    this.#ceiling = new CeilingMeter(control, 'written', this.ages.mintableAgeMs);
    this.#runsCeiling = new CeilingMeter(control, 'inRuns', this.ages.mintableAgeMs);
  }

  /** Reads the clock, or throws the reason why no ID may be handed out. */
  look(blocking: boolean): void {
    const { control, ages } = this;
    const { clock, timeline, settings } = control;
    if (control.isClosed()) throw poolClosed();
    let nowMs = control.nowMs();
    const isTooFarBack = clock.behindMs > settings.clockToleranceMs;
    if (nowMs === this.nowMs && !isTooFarBack) return;
    const choresAreDue = Math.abs(nowMs - this.#choresAtMs) >= Math.min(choresEveryMs, settings.ttlMs / 20);
    if (choresAreDue || this.renewalOverdue || isTooFarBack) {
      this.#doChores(nowMs, blocking);
      // They may have taken a while.
      nowMs = clock.now(settings.clockToleranceMs);
    }
    this.nowTick = timeline.mintableTickAt(nowMs);
    this.nowMs = nowMs;
    this.wallMs = clock.wallMs;
    const usesStock = settings.onExhausted !== 'wait' || beatIsKept(control, ages, nowMs);
    const busyMs = this.#ceiling.busyMsAt(nowMs);
    this.allowedAgeMs = usesStock ? ages.readableAgeMs : busyMs;
    this.oldestTick = timeline.tickAt(nowMs - this.allowedAgeMs);
  }

  /** Beyond `oldestTick`, a call may have the ticks that came while it waited, and as many more as it needs to fit. */
  oldestTickFor({ backlog, asRuns, waitingSinceMs = this.nowMs }: Need): number {
    const { control } = this;
    const { timeline } = control;
    const sinceMs = Math.min(waitingSinceMs, this.nowMs - (asRuns ? this.#runsCeiling.busyMsAt(this.nowMs) : 0));
    const sinceTick = Math.min(timeline.tickAt(sinceMs), this.oldestTick);
    if (control.settings.maxAgeMs === 0) return sinceTick;
    const fittingTick = backlog === 1 ? this.nowTick : this.nowTick + 1 - Math.ceil(backlog / control.idsPerTick());
    return Math.max(Math.min(sinceTick, fittingTick), timeline.tickAt(this.nowMs - this.ages.readableAgeMs));
  }

  #doChores(nowMs: number, blocking: boolean): void {
    const { control, dispatcher } = this;
    dispatcher.start();
    this.renewalOverdue = leaseIsOverdue(control, nowMs);
    if (this.renewalOverdue) dispatcher.tendLease(blocking);
    if (this.#load.wantsThreads() && control.slices.some((slice) => slice.state() === 'resting')) {
      dispatcher.startThreads();
    }
    this.#choresAtMs = nowMs;
  }
}

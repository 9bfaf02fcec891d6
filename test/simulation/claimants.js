// The claimants of the exhaustive search: the real steps, with minting reduced to a list of ticks.
//
// A claimant's course depends only on what it is told. So each history is run once, and kept as a node of a tree.
import { noNeighbours, slotOf } from './job.js';

export const tickMs = 1000;
export const startMs = 1_000_000;
export const ttlMs = 3000;
const leapMs = 3_600_000;
const geometry = { epoch: 0, tickMs, bits: { timestamp: 40, worker: 3, sequence: 1 } };
const tickAt = (timeMs) => Math.floor(timeMs / tickMs);

/** It mints the present tick and `borrowedTicks` more, as far as its grant allows. */
export const pool =
  ({ borrowedTicks = 0, aheadMs = 0, store = 0 } = {}) =>
  (code, self) => {
    self.aheadMs = aheadMs;
    const { timeline } = self;
    const clock = new code.Clock(self.time);
    const grant = new code.SharedGrant(new ArrayBuffer(256), timeline);
    let highestTick = -1;
    const control = {
      grant,
      nowMs: () => clock.read(0),
      highestTick: () => highestTick,
      frontMs: (nowMs) => Math.max(nowMs, highestTick * tickMs),
      alertAll() {},
    };
    const holder = new code.Holder({
      ...self.terms,
      count: 1,
      store: self.stores[store],
      clock,
      mint: control,
      newOwner: self.newOwner,
      report() {},
      warn: ({ code }) => code === 'ERR_WRITES_LOST' && self.violate('alarm', 'took a rival for a lost write'),
    });
    function mint() {
      const nowTick = tickAt(control.nowMs());
      const held = grant.read();
      if (!held || clock.behindMs > 0) return;
      const fromTick = Math.max(held.firstTick, highestTick + 1, nowTick);
      const toTick = Math.min(nowTick + borrowedTicks, tickAt(held.boundMs));
      if (fromTick > toTick) return;
      self.minted.push({ workerId: held.workerIds[0], fromTick, toTick });
      highestTick = toTick;
    }
    const close = () => {
      const request = holder.abandon();
      return request && { store: self.stores[store], request };
    };
    return { steps: holder.run(), mint, close };
  };

/** Its span ends at the start. With `givesBack` it mints nothing. */
export const backfill =
  ({ givesBack = false } = {}) =>
  (code, self) => {
    const span = { fromMs: startMs - tickMs, toMs: startMs };
    function* steps() {
      const setup = { ...self.terms, count: 1, span, contact: self.contactWith(0), newOwner: self.newOwner };
      const claim = yield* code.claimSpan(setup);
      const ticks = { fromTick: tickAt(span.fromMs), toTick: tickAt(span.toMs) };
      if (!givesBack) self.minted.push({ workerId: claim.won[0].workerId, ...ticks });
      yield* claim.tryToRelease(givesBack ? 0 : span.toMs);
    }
    return { steps: steps() };
  };

/** Its writer mints every tick from that of the take on. */
export const reservation = () => (code, self) => {
  let fromTick;
  function newOwner(takenAtMs) {
    fromTick = tickAt(takenAtMs);
    return code.newReservationOwner(self.name, takenAtMs, self.newDigits());
  }
  function* steps() {
    const setup = { ...self.terms, name: self.name, holdMs: ttlMs, contact: self.contactWith(0), newOwner };
    yield* new code.ReservationClaim(setup).run();
    self.minted.push({ workerId: 0, fromTick, toTick: fromTick + 1e6 });
  }
  return { steps: steps() };
};

export const move =
  ({ from = 0, to = 1 - from } = {}) =>
  (code, self) => {
    const contacts = { from: self.contactWith(from), to: self.contactWith(to) };
    const setup = { ...self.terms, ...contacts, slots: [slotOf(0)], quarantineMs: 0, newDigits: self.newDigits };
    return { steps: withoutBadgeWrites(new code.Move({ ...setup, workerIds: new Set([0]) }).run()) };
  };

/** The stores have their badges, and writing those again would use up the depth of the search. */
function* withoutBadgeWrites(steps) {
  for (let next = steps.next(); !next.done; ) {
    const { op, identities, owner } = next.value.request ?? {};
    const isBadge = op === 'take' && identities[0] === '65536';
    next = steps.next(isBadge ? { reply: { records: [{ owner, boundMs: 0 }] } } : yield next.value);
  }
}

/** One life of a claimant. */
class Life {
  /** Each write that it has sent, as `{ store, request }`. */
  sent = [];
  minted = [];
  violation;
  /** What it is waiting for, or nothing once it has ended. */
  step;
  aheadMs = 0;
  elapsedMs = 0;
  /** Waits that are too short to move the wall clock. */
  #dozedMs = 0;
  #tokens = 0;
  #code;
  #claimant;

  stores = [0, 1].map((index) => ({ index, name: 'AB'[index] }));
  time = {
    wallMs: () => startMs + this.elapsedMs + this.aheadMs,
    monotonicMs: () => this.elapsedMs + this.#dozedMs,
  };
  newDigits = () => `${this.name}${this.#tokens++}`.padStart(24, 'f');
  newOwner = (terms) => this.#code.ownerOf(`${this.name}_0`, this.newDigits(), terms);
  contactWith = (index) => new this.#code.StoreContact({ store: this.stores[index], time: this.time, warn() {} });

  constructor(code, make, name, workerIds) {
    this.#code = code;
    this.name = name;
    this.timeline = new code.Timeline(geometry);
    this.terms = {
      among: new code.WorkerIdSet([[0, workerIds - 1]]),
      lastWorkerId: workerIds - 1,
      ttlMs,
      maxBorrowMs: 0,
      clockToleranceMs: 0,
      timeline: this.timeline,
      neighbours: noNeighbours,
      slotOf,
      random: () => 0,
    };
    this.#claimant = make(code, this);
    this.#advance();
  }

  get canClose() {
    return this.#claimant.close && this.sent.length > 0;
  }

  violate(kind, text) {
    this.violation = [kind, `${this.name} ${text}`];
  }

  /** `event` is an outcome of its step, or `close`, or `stepMs` for its clock, which `leaps` ahead first. */
  hear(elapsedMs, { outcome, close, stepMs, leaps }) {
    this.elapsedMs = elapsedMs;
    if (close) {
      const release = this.#claimant.close();
      if (release) this.sent.push(release);
      this.step = undefined;
      return;
    }
    if (leaps) {
      this.aheadMs += leapMs;
      this.#claimant.mint?.();
      this.aheadMs -= leapMs;
    }
    if (stepMs === undefined) this.#advance(outcome);
    else this.aheadMs += stepMs;
    this.#claimant.mint?.();
  }

  #advance(outcome) {
    try {
      let next = this.#claimant.steps.next(outcome);
      while (!next.done && next.value.waitMs < tickMs / 5) {
        this.#dozedMs += next.value.waitMs;
        next = this.#claimant.steps.next();
      }
      this.step = next.done ? undefined : next.value;
    } catch (error) {
      if (!error.code?.startsWith('ERR_')) throw error;
      this.step = undefined;
    }
    if (this.step?.request && this.step.request.op !== 'read') this.sent.push(this.step);
  }
}

let histories = 0;

/** A claimant as it is after one history. */
export class History {
  id = histories++;
  #begin;
  #events;
  #children = new Map();
  /** Until a child takes it over. Any other child has to live the history again. */
  #life;

  static of(code, make, name, workerIds) {
    const begin = () => new Life(code, make, name, workerIds);
    return new History(begin, [], begin());
  }

  constructor(begin, events, life) {
    this.#begin = begin;
    this.#events = events;
    this.#life = life;
    const { name, step, canClose, violation } = life;
    Object.assign(this, { name, step, canClose, violation, sent: [...life.sent], minted: [...life.minted] });
  }

  after(elapsedMs, event) {
    const key = `${elapsedMs} ${JSON.stringify(event)}`;
    let child = this.#children.get(key);
    if (child) return child;
    const events = [...this.#events, [elapsedMs, event]];
    const life = this.#life ?? this.#begin();
    for (const [atMs, heard] of this.#life ? events.slice(-1) : events) life.hear(atMs, heard);
    this.#life = undefined;
    child = new History(this.#begin, events, life);
    this.#children.set(key, child);
    return child;
  }
}

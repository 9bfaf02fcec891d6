// Tries every order of events for two claimants, up to `depth` events of which up to `faults` are faults.
//
// An ordinary event is that a claimant's request is applied and answered, that its wait ends, or that a pool closes.
// A fault is that a request is lost or times out; that any write which was ever sent is applied now, and so late or
// again; that a request is applied now and answered later; that both claimants freeze for longer than a lease; or,
// once, that the first claimant's clock steps. Orders that lead to one state share the search from there on.
import { History, startMs, tickMs, ttlMs } from './claimants.js';
import { countUsers, describeLowering, isCovered, spentUntilMs } from './writes.js';

const clockSteps = [
  { stepMs: ttlMs + tickMs },
  { stepMs: -ttlMs - tickMs },
  // A pool sets its ID time back only after a leap that never reached the store.
  { stepMs: -2 * ttlMs, leaps: true },
];

/** As a first move leaves them. */
const badges = ['a', 'b'].map((digit) => ({ owner: `store_${digit.repeat(12)}_${'e'.repeat(12)}_`, boundMs: 0 }));

class Violation extends Error {
  /** How it came about. */
  events = [];

  constructor(kind, text) {
    super(`${kind}: ${text}`);
    this.kind = kind;
  }
}

/**
 * A case has two `claimants` and, for each store, the `records` of its worker IDs. Gives the number of `orders` and of
 * the `states` among them, or throws an error with the `kind` of the first violation. `only` ignores other kinds.
 */
export function searchOrders(code, { claimants, records = [[undefined]], depth, faults }, only) {
  const stackTraceLimit = Error.stackTraceLimit;
  // Waiting holders make an error at every look, and their stacks would take most of the time.
  Error.stackTraceLimit = 0;
  try {
    const search = new Search(code, records, only);
    const histories = claimants.map((make, index) => History.of(code, make, 'ab'[index], records[0].length));
    const state = { histories, records, replacedMs: {}, replies: [], elapsedMs: 0, hasStepped: false };
    return { orders: search.countOrders(state, depth, faults), states: search.counts.size };
  } catch (error) {
    if (error instanceof Violation) error.message += `, after:\n  ${error.events.join('\n  ')}`;
    throw error;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

class Search {
  /** By state, the number of orders from there on. */
  counts = new Map();
  #code;
  #only;
  /** What was minted before the start: the last tick of each record's bound. */
  #earlier;
  #keys = new WeakMap();
  #numbers = new Map();

  constructor(code, records, only) {
    this.#code = code;
    this.#only = only;
    this.#earlier = records[0].flatMap((record, workerId) => {
      const tick = Math.floor(spentUntilMs(record) / tickMs);
      return tick > 0 ? { workerId, fromTick: tick, toTick: tick } : [];
    });
  }

  countOrders(state, depth, faults) {
    if (depth === 0) return 1;
    const { histories, records, replacedMs, replies, elapsedMs } = state;
    const parts = [records, replacedMs, replies].map((part) => this.#numberOf(part));
    const key = `${histories[0].id} ${histories[1].id} ${parts} ${elapsedMs} ${depth} ${faults}`;
    let orders = this.counts.get(key);
    if (orders !== undefined) return orders;
    orders = 0;
    const follow = (cost, describe, getNext) => {
      if (cost > faults) return;
      try {
        const next = getNext();
        if (next !== state) orders += this.countOrders(next, depth - 1, faults - cost);
      } catch (error) {
        error.events?.unshift(describe());
        throw error;
      }
    };
    for (const who of [0, 1]) this.#followEventsOf(state, who, follow);
    follow(
      1,
      () => 'both freeze',
      () => ({ ...state, elapsedMs: elapsedMs + ttlMs + tickMs }),
    );
    this.counts.set(key, orders || 1);
    return orders || 1;
  }

  #followEventsOf(state, who, follow) {
    const { name, step, sent, canClose } = state.histories[who];
    const say = (text, about) => () => `${name}: ${text} ${about ? JSON.stringify(about) : ''}`;
    const reply = state.replies[who];
    if (step?.request) {
      follow(0, say('is answered', step), () => {
        const served = reply ? state : this.#serve(state, who, step);
        return this.#tell(served, who, { outcome: { reply: served.replies[who] } });
      });
      follow(1, say('hears nothing of', step), () => this.#tell(state, who, { outcome: { error: 'no answer' } }));
      if (!reply) follow(1, say('is yet to hear of', step), () => this.#serve(state, who, step));
    } else if (step) {
      const elapsedMs = state.elapsedMs + Math.ceil(step.waitMs / tickMs) * tickMs;
      follow(0, say('wakes'), () => this.#tell({ ...state, elapsedMs }, who, {}));
    }
    for (const write of sent) {
      if (write !== step || reply) follow(1, say('has a late or repeated', write), () => this.#apply(state, write));
    }
    if (!step) return;
    if (canClose) {
      const close = () => this.#tell(state, who, { close: true });
      follow(1, say('closes, and its release is held up'), close);
      follow(0, say('closes'), () => {
        const closed = close();
        const [release] = closed.histories[who].sent.slice(sent.length);
        return release ? this.#apply(closed, release) : closed;
      });
    }
    if (who > 0 || state.hasStepped) return;
    for (const event of clockSteps) {
      follow(1, say('has a step of its clock', event), () => this.#tell({ ...state, hasStepped: true }, who, event));
    }
  }

  #serve(state, who, step) {
    const next = this.#apply(state, step);
    const { index } = step.store;
    const recordsIn = ({ records }) =>
      step.request.identities.map((identity) => (identity === '65536' ? badges[index] : records[index][identity]));
    const reply = { records: recordsIn(next), before: recordsIn(state), storeTimeMs: startMs + state.elapsedMs };
    return { ...next, replies: Object.assign([...state.replies], { [who]: reply }) };
  }

  #apply(state, { store, request }) {
    let next = state;
    for (const [index, identity] of request.identities.entries()) {
      const before = state.records[store.index][identity];
      const after = this.#code.recordAfter(before, request, index);
      if (after === before) continue;
      const key = `${request.owner} ${identity}`;
      let { records, replacedMs } = next;
      const lowering = describeLowering(request, before, after, replacedMs[key]);
      if (lowering) this.#violate('lowered', lowering);
      if (request.op === 'take' && spentUntilMs(before) > (replacedMs[key] ?? 0)) {
        replacedMs = { ...replacedMs, [key]: spentUntilMs(before) };
      }
      records = records.with(store.index, records[store.index].with(Number(identity), after));
      next = { ...next, records, replacedMs };
    }
    if (next !== state) this.#check(next);
    return next;
  }

  #tell(state, who, event) {
    const before = state.histories[who];
    const history = before.after(state.elapsedMs, event);
    const isOver = event.stepMs === undefined && state.replies[who];
    const replies = isOver ? state.replies.with(who, undefined) : state.replies;
    const next = { ...state, histories: state.histories.with(who, history), replies };
    if (history.violation) this.#violate(...history.violation);
    if (history.minted.length > before.minted.length) this.#check(next);
    return next;
  }

  #check({ histories, records }) {
    const minted = [...this.#earlier, ...histories[0].minted, ...histories[1].minted];
    const recordsOf = (workerId) => records.map((stored) => stored[workerId]);
    for (const [index, { workerId, fromTick, toTick }] of minted.entries()) {
      const overlaps = (one) => one.workerId === workerId && one.fromTick <= toTick && one.toTick >= fromTick;
      if (minted.findIndex(overlaps) < index) this.#violate('duplicate', `ticks overlap in ${JSON.stringify(minted)}`);
      if (!isCovered(toTick * tickMs, recordsOf(workerId), recordsOf(workerId))) {
        this.#violate('uncovered', `tick ${toTick} was minted, and the records are ${JSON.stringify(records)}`);
      }
    }
    if (countUsers(recordsOf(0)) > 1) this.#violate('shared', `the records are ${JSON.stringify(records)}`);
  }

  #violate(kind, text) {
    if (kind === (this.#only ?? kind)) throw new Violation(kind, text);
  }

  /** The same for values that are alike. */
  #numberOf(value) {
    if (!this.#keys.has(value)) {
      const text = JSON.stringify(value).replace(/(,?null)+\]$/, ']');
      if (!this.#numbers.has(text)) this.#numbers.set(text, this.#numbers.size);
      this.#keys.set(value, this.#numbers.get(text));
    }
    return this.#keys.get(value);
  }
}

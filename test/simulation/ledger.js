// Sees every ID as it is handed out and every write as it is applied, and knows nothing of how they came about.
import { countUsers, describeLowering, isCovered, reservationIn, spentUntilMs } from './writes.js';

export const bits = { timestamp: 40, worker: 3, sequence: 1 };
const runLength = 2 ** bits.sequence;
const workerCount = 2 ** bits.worker;
/** Beyond any skew that a pool accepts, with a short lease and a tick on top. */
export const furthestAheadMs = 60_000;
export const shortestLongLeaseMs = 600_000;

export class Ledger {
  /** The first of each kind. */
  violations = new Map();
  /** How often each thing happened, to show that the schedules are not idle. */
  figures = { ids: 0, handovers: 0, pauses: 0 };
  #world;
  #owners = new Map();
  #latest = new Map();
  /** By owner and identity, the highest bound that a take has replaced. */
  #replacedMs = new Map();
  /** By the token of each of the operator's clears, the store's time when it began. */
  #clears = new Map();
  /** The times that a clear has given up, for which nothing is promised. */
  #cleared = [];

  constructor(world) {
    this.#world = world;
  }

  count(figure, amount = 1) {
    this.figures[figure] = (this.figures[figure] ?? 0) + amount;
  }

  violate(kind, text) {
    if (this.violations.has(kind)) return;
    this.violations.set(kind, text);
    this.#world.trace?.(`VIOLATION ${kind}: ${text}`);
  }

  publish(thread, firstId, count) {
    const run = Math.floor(firstId / runLength);
    const [tick, workerId] = [Math.floor(run / workerCount), run % workerCount];
    const { epoch, tickMs } = this.#world.geometry;
    const startMs = epoch + tick * tickMs;
    const minted = () => `${thread.name} minted ${startMs} of worker ID ${workerId}`;
    this.#world.trace?.(minted());
    this.figures.ids += count;
    if (thread.pool.store?.checksClocks && startMs > this.#world.agreedMs() + furthestAheadMs) {
      this.violate('early', `${minted()}, at ${this.#world.agreedMs()}`);
    }
    if (this.#cleared.some((one) => one.workerId === workerId && startMs > one.fromMs && startMs <= one.toMs)) return;
    for (let id = firstId; id < firstId + count; id++) {
      if (this.#owners.has(id)) this.violate('duplicate', `${minted()}, and so had ${this.#owners.get(id).name}`);
      this.#owners.set(id, thread);
    }

    const latest = this.#latest.get(workerId);
    if (latest && latest.thread.pool !== thread.pool) this.figures.handovers++;
    if (!latest || startMs >= latest.startMs) this.#latest.set(workerId, { thread, startMs });
    if (!latest || startMs > latest.startMs) this.#checkCovered(workerId);
  }

  /** The writes of `owner` may lower a bound, as far as the present. */
  allowClear(owner) {
    this.#clears.set(owner, this.#world.agreedMs());
  }

  /** Every simulated store writes through this. */
  write(store, identity, request, after) {
    const before = store.records.get(identity);
    const { op, owner } = request;
    this.#world.trace?.(`${op} by ${owner} leaves ${identity} in ${store.name} at ${JSON.stringify(after)}`);
    store.records.set(identity, after);
    if (reservationIn(after)?.isClosed) store.separated.add(identity);

    if (this.#clears.has(owner)) {
      this.#checkClear(store, Number(identity), owner, before, after);
    } else {
      const key = `${owner} ${identity}`;
      const lowering = describeLowering(request, before, after, this.#replacedMs.get(key));
      if (lowering) this.violate('lowered', lowering);
      if (op === 'take') this.#replacedMs.set(key, Math.max(this.#replacedMs.get(key) ?? 0, spentUntilMs(before)));
      this.#checkLength(store, owner, after);
    }
    this.checkWorkerId(Number(identity));
  }

  checkWorkerId(workerId) {
    this.#checkCovered(workerId);
    const { stores, forgets } = this.#world;
    if (stores.length > 1 && !forgets && countUsers(this.recordsInForce(workerId)) > 1) {
      this.violate('shared', `worker ID ${workerId} has ${JSON.stringify(this.recordsInForce(workerId))}`);
    }
  }

  recordsInForce(workerId) {
    const identity = String(workerId);
    return this.#world.stores.filter((one) => one.separated.has(identity)).map(({ records }) => records.get(identity));
  }

  #checkCovered(workerId) {
    const latest = this.#latest.get(workerId);
    if (!latest || this.#world.forgets) return;
    const records = this.#world.stores.map((store) => store.records.get(String(workerId)));
    if (isCovered(latest.startMs, records, this.recordsInForce(workerId))) return;
    const minted = `${latest.thread.name} minted ${latest.startMs} of worker ID ${workerId}`;
    this.violate('uncovered', `${minted}, which has ${JSON.stringify(records)}`);
  }

  #checkLength(store, owner, { boundMs }) {
    const { scheduler } = this.#world;
    const pool = this.#world.holderOf(owner);
    if (!pool || !store.checksClocks) return;
    const aheadMs = boundMs - this.#world.agreedMs();
    if (aheadMs <= furthestAheadMs) return;
    const longestMs = pool.mayBeLong && !store.forgets ? shortestLongLeaseMs + scheduler.nowMs - pool.startedAtMs : 0;
    if (aheadMs > furthestAheadMs + longestMs) this.violate('future', `${owner} is ${aheadMs} ms ahead`);
    this.count('longRenewals');
  }

  #checkClear(store, workerId, owner, before, after) {
    const [reservation, holder] = [reservationIn(before), this.#world.holderOf(before.owner)];
    const cleared = `${owner} made ${JSON.stringify(before)} into ${JSON.stringify(after)}`;
    const lowestMs = Math.max(store.checksClocks ? this.#clears.get(owner) : 0, reservation?.fromMs ?? 0);
    if (after.boundMs < lowestMs) this.violate('lowered', cleared);
    const isLong = holder?.mayBeLong && before.boundMs > this.#world.agreedMs() + furthestAheadMs;
    if (isLong || reservation?.isClosed) this.violate('cleared', cleared);
    for (const key of this.#replacedMs.keys()) {
      if (key.endsWith(` ${workerId}`)) Object.assign(this.#world.holderOf(key) ?? {}, { wasCleared: true });
    }

    const latestMs = this.#latest.get(workerId)?.startMs ?? 0;
    this.#cleared.push({ workerId, fromMs: after.boundMs, toMs: reservation ? latestMs : before.boundMs });
    if (latestMs > after.boundMs) this.#latest.delete(workerId);
  }
}

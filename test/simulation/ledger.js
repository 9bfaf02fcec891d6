// Sees every ID as it is handed out, and knows nothing of how it came about.

export const bits = { timestamp: 40, worker: 3, sequence: 1 };
const runLength = 2 ** bits.sequence;
const workerCount = 2 ** bits.worker;

export class Ledger {
  /** The first of each kind. */
  violations = new Map();
  ids = 0;
  /** How often an identity passed from one minter to another. */
  handovers = 0;
  #world;
  #owners = new Map();
  #latest = new Map();

  constructor(world) {
    this.#world = world;
  }

  violate(kind, text) {
    if (this.violations.has(kind)) return;
    this.violations.set(kind, text);
    this.#world.trace?.(`VIOLATION ${kind}: ${text}`);
  }

  publish(thread, firstId, count) {
    const run = Math.floor(firstId / runLength);
    const [tick, workerId] = [Math.floor(run / workerCount), run % workerCount];
    const minted = () => `${thread.name} minted tick ${tick} of worker ID ${workerId}`;
    this.#world.trace?.(minted());
    for (let id = firstId; id < firstId + count; id++) {
      if (this.#owners.has(id)) this.violate('duplicate', `${minted()}, and so had ${this.#owners.get(id).name}`);
      this.#owners.set(id, thread);
    }
    this.ids += count;

    const latest = this.#latest.get(workerId);
    if (latest && latest.thread.pool !== thread.pool) this.handovers++;
    if (!latest || tick >= latest.tick) this.#latest.set(workerId, { thread, tick });
    this.checkCovered(workerId);
  }

  /** A minted tick above the stored bound is a duplicate waiting for the right rival, and is far sooner seen. */
  checkCovered(workerId) {
    const { store, geometry } = this.#world;
    const latest = this.#latest.get(workerId);
    if (!latest || store.forgets) return;
    const startMs = geometry.epoch + latest.tick * geometry.tickMs;
    const boundMs = store.records.get(String(workerId))?.boundMs;
    if (startMs <= boundMs) return;
    this.violate('uncovered', `${latest.thread.name} minted ${startMs} of worker ID ${workerId}, bound ${boundMs}`);
  }
}

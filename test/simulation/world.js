// One schedule: a storm of faults, then a calm in which every pool must mint again. The seed decides everything,
// including which kinds of fault there are and how common: a schedule with every fault at once gets little done.
import { seeded } from '../support/random.js';
import { bits, Ledger } from './ledger.js';
import { Pool } from './pool.js';
import { Scheduler } from './scheduler.js';
import { Store } from './store.js';

const epoch = 1_000_000;
const startMs = 100_000_000;
const stormMs = 8000;
const longestDurationMs = 4000;
const longestTtlMs = 2000;
const longestBorrowMs = 1500;
const leapMs = 3_600_000;
const noFaults = { loss: 0, repeat: 0, lateness: 0, nudge: 0, pausedClose: 0 };

export class World {
  scheduler = new Scheduler();
  ledger = new Ledger(this);
  pauses = 0;
  #variant;
  #machines;
  #pools = new Set();
  #poolsStarted = 0;
  #sharedTerms;
  #stormy = true;
  #agreedOffsetMs = 0;
  #highestReadingMs = 0;

  /**
   * `log`, if given, is told of everything that happens. A `variant` may bring `makeStore(world)`, for another store,
   * and `onStorm(world, machines, stormMs)`, to schedule more that goes on beside the pools. That may give a function,
   * which is called when the storm is over.
   */
  constructor(code, seed, log, variant = {}) {
    // Neighbouring seeds are scattered first, or they would give overlapping sequences.
    const random = seeded(seeded(seed).between(0, 2 ** 32 - 1));
    const { pick, between } = random;
    this.code = code;
    this.random = random;
    this.trace = log && ((text) => log(`${String(this.scheduler.nowMs).padStart(8)} ms  ${text}`));
    this.#variant = variant;
    this.store =
      variant.makeStore?.(this) ?? new Store(this, pick(['host', 'host', 'network', 'network', 'forgetful']));
    this.geometry = { epoch, bits, tickMs: pick([1, 30, 100, 100, 250, 250, this.store.forgets ? 10_000 : 3000]) };
    this.workerIds = pick([1, 1, 2, 2, 3, 4]);
    const rate = () => pick([0, 0.03, 0.2]);
    this.rates = { loss: rate(), repeat: rate(), lateness: rate(), nudge: rate(), pausedClose: pick([0, 0.5]) };
    // Uniqueness through a loss of writes is promised only to pools whose clocks and terms agree.
    const skewMs = this.store.forgets ? 0 : pick([0, 200, 1500, 4000]);
    this.#sharedTerms = this.store.forgets ? this.#anyTerms() : undefined;
    this.#machines = Array.from({ length: between(2, 5) }, () => ({ offsetMs: between(-skewMs, skewMs) }));
    this.trace?.(
      JSON.stringify({ store: this.store.kind, workerIds: this.workerIds, ...this.geometry, ...this.rates }),
    );
  }

  run() {
    this.#storm();
    this.#calm();
  }

  agreedMs() {
    return startMs + this.scheduler.nowMs + this.#agreedOffsetMs;
  }

  readClock({ offsetMs }) {
    const readingMs = startMs + Math.floor(this.scheduler.nowMs) + offsetMs;
    // A store's clock keeps a leap from leaving any trace, so the calm need not wait for that time to come.
    const isRefused = this.store.checksClocks && offsetMs - this.#agreedOffsetMs > leapMs / 2;
    if (!isRefused) this.#highestReadingMs = Math.max(this.#highestReadingMs, readingMs);
    return readingMs;
  }

  hear(poolName, { code, message }) {
    this.trace?.(`${poolName} warns: ${message}`);
    if (code === 'ERR_WRITES_LOST' && !this.store.forgets) this.ledger.violate('alarm', `${poolName}: ${message}`);
  }

  /** From nothing to several leases. */
  anyDurationMs() {
    return this.random.between(0, this.random.pick([50, 1000, longestDurationMs]));
  }

  #storm() {
    const { scheduler, random } = this;
    for (const machine of this.#machines) this.#start(machine);
    const onCalm = this.#variant.onStorm?.(this, this.#machines, stormMs);
    const all = Object.entries({
      ...this.#processFaults,
      ...(this.store.forgets ? this.#storeFaults : this.#clockFaults),
    });
    const faults = all.filter(([name]) => name === 'close' || random.chance(0.6));
    const strike = (pool) => {
      const [name, fault] = random.pick(faults);
      if (!this.#stormy || !this.#pools.has(pool)) return;
      this.trace?.(`fault at ${pool.name}: ${name}`);
      fault(pool);
    };
    for (let left = random.pick([3, 10, 25]); left > 0; left--) {
      scheduler.after(random.between(0, stormMs), () => strike(random.pick([...this.#pools])));
    }

    const mostOperations = random.pick([100, 400, 2000]);
    scheduler.operationsLeft = random.between(1, mostOperations);
    scheduler.onPreempt = (thread) => {
      scheduler.operationsLeft = random.between(1, mostOperations);
      const durationMs = this.anyDurationMs();
      this.pauses++;
      this.trace?.(`${thread.name} pauses for ${durationMs} ms between two operations`);
      // A pause matters most when something befalls the same pool during it.
      if (random.chance(0.3)) scheduler.after(0, () => strike(thread.pool));
      scheduler.runFor(durationMs);
    };
    scheduler.after(stormMs, () => {
      this.#stormy = false;
      this.rates = noFaults;
      scheduler.operationsLeft = Number.POSITIVE_INFINITY;
    });
    scheduler.runFor(stormMs);
    onCalm?.();
  }

  #processFaults = {
    close: (pool) => this.#replace(pool, () => pool.close()),
    crash: (pool) => this.#replace(pool, () => pool.crash()),
    freeze: (pool) => pool.freeze(this.anyDurationMs()),
    blockEventLoop: (pool) => pool.freeze(this.anyDurationMs(), [pool.dispatcher]),
    killThread: (pool) => pool.replaceProducer(this.random.between(0, 1), this.anyDurationMs()),
    killReader: (pool) => pool.replaceReader(),
  };

  #clockFaults = {
    stepBack: ({ machine }) => this.#step(machine, -this.anyDurationMs()),
    stepForward: ({ machine }) => this.#step(machine, this.anyDurationMs()),
    leap: ({ machine }) => this.#step(machine, this.random.pick([-leapMs, -15_000, 15_000, leapMs])),
    setRight: ({ machine }) => this.#step(machine, -machine.offsetMs),
  };

  #storeFaults = {
    restartEmpty: () => this.random.chance(0.3) && this.#restartStore(new Map()),
    // The pool may wake to find its record as it left it, though another has used the worker ID in between.
    restartFromSnapshot: (pool) => {
      const snapshot = new Map(this.store.records);
      const ageMs = this.anyDurationMs();
      pool.freeze(this.random.pick([0, ageMs]));
      this.scheduler.after(ageMs, () => this.#stormy && this.#restartStore(snapshot));
    },
  };

  #restartStore(records) {
    const { ttlMs, maxBorrowMs } = this.#sharedTerms;
    this.trace?.(`the store restarts with ${JSON.stringify([...records])}`);
    this.store.restart(records, this.code.quarantineMsFor(ttlMs, maxBorrowMs, this.geometry.tickMs));
  }

  #step(machine, byMs) {
    machine.offsetMs += byMs;
    this.trace?.(`its clock moves by ${byMs} ms`);
  }

  #replace(pool, end) {
    end();
    this.#pools.delete(pool);
    this.scheduler.after(this.random.between(0, 300), () => this.#stormy && this.#start(pool.machine));
  }

  #anyTerms() {
    const { pick } = this.random;
    return { ttlMs: pick([500, 1000, longestTtlMs]), maxBorrowMs: pick([0, 0, 300, longestBorrowMs]) };
  }

  #start(machine, count = this.random.between(1, this.random.between(1, this.workerIds))) {
    const { pick, between } = this.random;
    const terms = this.#sharedTerms ?? this.#anyTerms();
    const options = {
      ...terms,
      count,
      threads: between(0, Math.min(count, 2)),
      readers: between(1, 2),
      ringSize: pick([1, 4, 16]),
      onExhausted: pick(['wait', 'borrow', 'borrow', 'throw']),
      maxAgeMs: pick([10, 500, 2000, 60_000]),
      clockToleranceMs: pick([0, 1000, 10_000]),
    };
    this.#pools.add(new Pool(this, `pool${this.#poolsStarted++}`, machine, options));
  }

  /** The pools that are left ask for exactly as many worker IDs as there are, so none may be stranded. */
  #calm() {
    const { scheduler, random } = this;
    // Clocks agree on the true time if that soon passes every reading, and otherwise on a later one.
    const leadMs = Math.max(this.#highestReadingMs - this.agreedMs(), 0);
    const behindMs = Math.min(leadMs, random.pick([0, 2000]));
    this.#agreedOffsetMs = leadMs - behindMs;
    for (const machine of this.#machines) machine.offsetMs = this.#agreedOffsetMs;
    this.trace?.(`faults end, and all clocks are ${this.#agreedOffsetMs} ms ahead`);

    let spare = this.workerIds;
    for (const pool of this.#pools) {
      if (pool.count <= spare) {
        spare -= pool.count;
      } else {
        pool.close();
        this.#pools.delete(pool);
      }
    }
    if (spare > 0) this.#start(this.#machines[0], spare);

    const calmMs = scheduler.nowMs;
    // The last pauses and messages end, a ride at half speed ends, and two leases run out, one after the other.
    const leaseMs = longestTtlMs + longestBorrowMs + 2 * this.geometry.tickMs;
    const limitMs = longestDurationMs + 2 * behindMs + 2 * leaseMs + this.code.quarantineMsFor(0, 0, 0);
    const isIdle = (pool) => !(pool.mintedAtMs > calmMs);
    for (let idle = [...this.#pools]; idle.length > 0; idle = idle.filter(isIdle)) {
      if (scheduler.nowMs - calmMs > limitMs) {
        const [{ name, trouble }] = idle;
        return this.ledger.violate('stall', `${name} did not mint in ${limitMs} ms of calm: ${trouble?.error.message}`);
      }
      scheduler.runFor(250);
    }
  }
}

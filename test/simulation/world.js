// One schedule: a storm of faults, then a calm in which every pool must mint again. The seed decides everything,
// including which kinds of fault there are and how common: a schedule with every fault at once gets little done.
import { seeded } from '../support/random.js';
import { AdaptedStore } from './adapted-store.js';
import { bits, Ledger } from './ledger.js';
import { Pool } from './pool.js';
import { Scheduler } from './scheduler.js';
import { Store } from './store.js';

const epoch = 1_000_000;
const startMs = 100_000_000;
export const stormMs = 8000;
export const longestDurationMs = 4000;
export const longestTtlMs = 2000;
const longestBorrowMs = 1500;
/** Less than a long lease. */
export const leapMs = 300_000;
const noFaults = { loss: 0, repeat: 0, lateness: 0, nudge: 0, pausedClose: 0 };

export class World {
  scheduler = new Scheduler();
  ledger = new Ledger(this);
  /** The stores on which pools and jobs start. The calm is on the first. */
  deployed = [];
  machines;
  /** Those that have not been closed or killed. */
  pools = new Set();
  #poolsByName = new Map();
  #tokens = 0;
  #sharedTerms;
  #stormRates;
  #onlyCloses;
  #stormy = false;
  #agreedOffsetMs = 0;
  #highestReadingMs = 0;

  /** `log`, if given, is told of everything that happens. variants.js says what a `variant` is. */
  constructor(code, seed, log, variant) {
    // Neighbouring seeds are scattered first, or they would give overlapping sequences.
    const random = seeded(seeded(seed).between(0, 2 ** 32 - 1));
    const { pick, between } = random;
    this.code = code;
    this.random = random;
    this.trace = log && ((text) => log(`${String(this.scheduler.nowMs).padStart(8)} ms  ${text}`));
    const kinds = variant.storeKinds(random);
    this.stores = kinds.map((kind, at) => new (kind === 'adapted' ? AdaptedStore : Store)(this, 'ABC'[at], kind));
    this.forgets = kinds.includes('forgetful');
    this.#onlyCloses = variant.onlyCloses ?? false;
    this.hasLongLeases = random.chance(variant.longLeaseShare ?? 0);
    this.geometry = { epoch, bits, tickMs: pick([1, 30, 100, 100, 250, 250, this.forgets ? 10_000 : 3000]) };
    this.workerIds = pick([1, 1, 2, 2, 3, 4]);
    const rate = () => pick([0, 0.03, 0.2]);
    this.rates = { loss: rate(), repeat: rate(), lateness: rate(), nudge: rate(), pausedClose: pick([0, 0.5]) };
    this.#stormRates = this.rates;
    // Uniqueness through a loss of writes is promised only to pools whose clocks and terms agree.
    const skewMs = this.forgets ? 0 : pick([0, 200, 1500, 4000]);
    this.#sharedTerms = this.forgets ? this.#anyTerms() : undefined;
    this.machines = Array.from({ length: between(2, 5) }, () => ({ offsetMs: between(-skewMs, skewMs) }));
    this.trace?.(JSON.stringify({ stores: kinds, workerIds: this.workerIds, ...this.geometry, ...this.rates }));
    this.deploy(this.stores[0]);
  }

  /** From now on pools and jobs may start on `store`. */
  deploy(store) {
    if (this.deployed.includes(store)) return;
    this.deployed.push(store);
    for (let workerId = 0; workerId < this.workerIds; workerId++) {
      store.separated.add(String(workerId));
      this.ledger.checkWorkerId(workerId);
    }
  }

  /** Stands in for the random part of a token. */
  /** A count, and then a scramble of it: links are made from these, and counts alone would give equal ones. */
  newDigits() {
    const count = ++this.#tokens;
    const scrambled = BigInt.asUintN(48, ((BigInt(count) * 0x9e3779b97f4a7c15n) ** 2n) >> 40n);
    return String(count).padStart(12, '0') + scrambled.toString(16).padStart(12, '0');
  }

  /** The pool, living or not, that made the token. */
  holderOf(owner) {
    return this.#poolsByName.get(owner?.slice(0, owner.indexOf('_')));
  }

  quarantineMs() {
    const { ttlMs, maxBorrowMs } = this.#sharedTerms ?? { ttlMs: longestTtlMs, maxBorrowMs: longestBorrowMs };
    return this.code.quarantineMsFor(ttlMs, maxBorrowMs, this.geometry.tickMs);
  }

  agreedMs() {
    return startMs + this.scheduler.nowMs + this.#agreedOffsetMs;
  }

  readClock({ offsetMs }) {
    const readingMs = startMs + Math.floor(this.scheduler.nowMs) + offsetMs;
    // A store's clock keeps a leap from leaving any trace, so the calm need not wait for that time to come.
    const isRefused = offsetMs - this.#agreedOffsetMs > leapMs / 2 && this.stores.every((one) => one.checksClocks);
    if (!isRefused) this.#highestReadingMs = Math.max(this.#highestReadingMs, readingMs);
    return readingMs;
  }

  hear({ name, store, wasCleared }, { code, message }) {
    this.trace?.(`${name} warns: ${message}`);
    if (code === 'ERR_WRITES_LOST' && !store.forgets && !wasCleared)
      this.ledger.violate('alarm', `${name}: ${message}`);
  }

  /** From nothing to several leases. */
  anyDurationMs() {
    return this.random.between(0, this.random.pick([50, 1000, longestDurationMs]));
  }

  /** A time from now to the end of a storm that begins now, and often the first moment. */
  anyStartMs() {
    return this.random.pick([0, this.random.between(0, stormMs)]);
  }

  /** Starts a pool on each of `machines`. A schedule may have several storms. */
  storm(machines = this.machines) {
    const { scheduler, random } = this;
    this.#stormy = true;
    this.rates = this.#stormRates;
    for (const machine of machines) this.startPool(machine);
    const all = Object.entries({
      ...this.#processFaults,
      ...(this.forgets ? this.#storeFaults : this.#clockFaults),
      ...(this.hasLongLeases && this.#outages),
    });
    const faults = all.filter(([name]) => name === 'close' || (!this.#onlyCloses && random.chance(0.6)));
    const strike = (pool) => {
      const [name, fault] = random.pick(faults);
      if (!this.#stormy || !this.pools.has(pool)) return;
      this.trace?.(`fault at ${pool.name}: ${name}`);
      fault(pool);
    };
    for (let left = random.pick([3, 10, 25]); left > 0; left--) {
      scheduler.after(random.between(0, stormMs), () => strike(random.pick([...this.pools])));
    }

    const mostOperations = this.#onlyCloses ? 200 : random.pick([100, 400, 2000]);
    scheduler.operationsLeft = random.between(1, mostOperations);
    scheduler.onPreempt = (thread) => {
      scheduler.operationsLeft = random.between(1, mostOperations);
      const durationMs = this.#onlyCloses ? random.between(0, 700) : this.anyDurationMs();
      this.ledger.count('pauses');
      this.trace?.(`${thread.name} pauses for ${durationMs} ms between two operations`);
      // A pause matters most when something befalls the same pool during it.
      if (this.#onlyCloses || random.chance(0.3)) scheduler.after(0, () => strike(thread.pool));
      scheduler.runFor(durationMs);
    };
    scheduler.after(stormMs, () => {
      this.#stormy = false;
      this.rates = noFaults;
      scheduler.operationsLeft = Number.POSITIVE_INFINITY;
    });
    scheduler.runFor(stormMs);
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
    stepBack: ({ machine }) => this.stepClock(machine, -this.anyDurationMs()),
    stepForward: ({ machine }) => this.stepClock(machine, this.anyDurationMs()),
    leap: ({ machine }) => this.stepClock(machine, this.random.pick([-leapMs, -15_000, 15_000, leapMs, 12 * leapMs])),
    setRight: ({ machine }) => this.stepClock(machine, -machine.offsetMs),
  };

  #outages = {
    cutOff: (pool) => this.cutOff(2 * this.anyDurationMs(), [pool]),
    outage: () => this.cutOff(2 * this.anyDurationMs()),
  };

  #storeFaults = {
    restartEmpty: ({ store }) => this.random.chance(0.3) && this.restartStore(store, new Map()),
    // The pool may wake to find its record as it left it, though another has used the worker ID in between.
    restartFromSnapshot: (pool) => {
      const snapshot = new Map(pool.store.records);
      const ageMs = this.anyDurationMs();
      pool.freeze(this.random.pick([0, ageMs]));
      this.scheduler.after(ageMs, () => this.#stormy && this.restartStore(pool.store, snapshot));
    },
  };

  restartStore(store, records) {
    if (!store.forgets) return;
    this.trace?.(`${store.name} restarts with ${JSON.stringify([...records])}`);
    store.restart(records, this.quarantineMs());
  }

  cutOff(durationMs, pools = this.pools) {
    for (const pool of pools) pool.cutOffUntilMs = this.scheduler.nowMs + durationMs;
  }

  /** Lets time pass at no cost, with every pool frozen. */
  skip(durationMs) {
    this.trace?.(`all pools freeze for ${durationMs} ms`);
    for (const pool of this.pools) pool.freeze(durationMs);
    this.scheduler.runFor(durationMs);
  }

  /** Closes or kills each, with no successor. */
  stopPools(pools = this.pools) {
    for (const pool of pools) {
      if (this.random.chance(0.5)) pool.close();
      else pool.crash();
      this.pools.delete(pool);
    }
  }

  stepClock(machine, byMs) {
    machine.offsetMs += byMs;
    this.trace?.(`its clock moves by ${byMs} ms`);
  }

  #replace(pool, end) {
    end();
    this.pools.delete(pool);
    this.scheduler.after(this.random.between(0, 300), () => this.#stormy && this.startPool(pool.machine));
  }

  #anyTerms() {
    const { pick } = this.random;
    return { ttlMs: pick([500, 1000, longestTtlMs]), maxBorrowMs: pick([0, 0, 300, longestBorrowMs]) };
  }

  startPool(machine, count = this.random.between(1, this.random.between(1, this.workerIds))) {
    const { pick, between, chance } = this.random;
    const store = pick(this.deployed);
    const terms = this.#sharedTerms ?? this.#anyTerms();
    const options = {
      ...terms,
      count,
      mayBeLong: this.hasLongLeases && store.checksClocks && chance(0.8),
      threads: between(0, Math.min(count, 2)),
      readers: between(1, 2),
      ringSize: pick([1, 4, 16]),
      onExhausted: pick(['wait', 'borrow', 'borrow', 'throw']),
      maxAgeMs: pick([10, 500, 2000, 60_000]),
      clockToleranceMs: pick([0, 1000, 10_000]),
    };
    const pool = new Pool(this, `pool${this.#poolsByName.size}`, machine, store, options);
    this.#poolsByName.set(pool.name, pool);
    this.pools.add(pool);
  }

  /** Clocks agree on the true time if that soon passes every reading, and otherwise on a later one. Gives the rest. */
  setClocksRight() {
    const leadMs = Math.max(this.#highestReadingMs - this.agreedMs(), 0);
    const behindMs = Math.min(leadMs, this.random.pick([0, 2000]));
    this.#agreedOffsetMs += leadMs - behindMs;
    for (const machine of this.machines) machine.offsetMs = this.#agreedOffsetMs;
    this.trace?.(`faults end, and all clocks are ${this.#agreedOffsetMs} ms ahead`);
    return behindMs;
  }

  /** The pools that are left ask for exactly as many worker IDs as there are, so none may be stranded. */
  calm() {
    const behindMs = this.setClocksRight();
    this.cutOff(0);
    let spare = this.workerIds;
    for (const pool of this.pools) {
      if (pool.count <= spare) {
        spare -= pool.count;
      } else {
        pool.close();
        this.pools.delete(pool);
      }
    }
    if (spare > 0) this.startPool(this.machines[0], spare);

    // The last pauses and messages end, a ride at half speed ends, and two leases run out, one after the other.
    const leaseMs = longestTtlMs + longestBorrowMs + 2 * this.geometry.tickMs;
    this.expectMinting('stall', longestDurationMs + 2 * behindMs + 2 * leaseMs + this.code.quarantineMsFor(0, 0, 0));
  }

  /** Runs until each of `pools` has handed out an ID. If one has not within `limitMs`, that is a violation of `kind`. */
  expectMinting(kind, limitMs, pools = this.pools) {
    const { scheduler } = this;
    const sinceMs = scheduler.nowMs;
    const isIdle = (pool) => !(pool.mintedAtMs > sinceMs);
    for (let idle = [...pools]; idle.length > 0; idle = idle.filter(isIdle)) {
      if (scheduler.nowMs - sinceMs > limitMs) {
        const [{ name, trouble }] = idle;
        return this.ledger.violate(kind, `${name} did not mint in ${limitMs} ms: ${trouble?.error.message}`);
      }
      scheduler.runFor(250);
    }
  }
}

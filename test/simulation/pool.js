// One simulated process: the real holder, clock, shared memory, rings, producers and readers. Only the loops that
// would sleep between their steps are written here, and they are less orderly than the real ones.
import { Thread } from './scheduler.js';

const noNeighbours = { uses: () => false, enter() {}, leave() {} };

export class Pool {
  producers = [];
  readers = [];
  #world;
  #options;
  #memory;
  #time;
  #holder;
  #steps;
  #step;
  #closed = false;
  #takes = 0;
  #threadsStarted = 0;

  constructor(world, name, machine, options) {
    const { code, scheduler, geometry, random } = world;
    const { count, threads, readers } = options;
    Object.assign(this, { name, machine, count, dispatcher: new Thread(name, this) });
    this.#world = world;
    this.#options = options;
    world.trace?.(`${name} starts, ${machine.offsetMs} ms ahead, with ${JSON.stringify(options)}`);
    const settings = {
      ...options,
      geometry,
      fields: {},
      workerCount: count,
      slices: Math.max(threads, 1),
      timeoutMs: 5000,
    };
    this.#memory = code.allocatePool(settings);
    this.#time = { wallMs: () => world.readClock(machine), monotonicMs: () => scheduler.nowMs };
    const control = new code.Control(this.#memory, this.#time);
    this.#holder = new code.Holder({
      ...options,
      among: new code.WorkerIdSet([[0, world.workerIds - 1]]),
      storeName: 'the store',
      timeline: control.timeline,
      clock: control.clock,
      mint: code.mintOf(control),
      neighbours: noNeighbours,
      identityOf: String,
      // As a real token, with a count for its random part.
      newOwner: (terms) =>
        code.newOwner(terms).replace(/^.*_[\da-f]{24}/, `${name}_0_${String(this.#takes++).padStart(24, '0')}`),
      random: random.fraction,
      report: (trouble) => {
        this.trouble = trouble;
      },
      warn: (warning) => world.hear(name, warning),
    });
    this.#steps = this.#holder.run();
    scheduler.after(0, () => this.#advance(), this.dispatcher);
    for (let index = 0; index < threads; index++) this.#startProducer(index);
    for (let index = 0; index < readers; index++) this.#startReader();
  }

  get #threads() {
    return [this.dispatcher, ...this.producers, ...this.readers];
  }

  /** Producers and readers run on, as real ones may for a while: only the seal stops them. */
  close() {
    const { scheduler, store, random, trace } = this.#world;
    const close = () => {
      trace?.(`${this.name} closes`);
      this.#step = undefined;
      // A release is a handful of operations among thousands, so chance alone would seldom pause one.
      if (random.chance(this.#world.rates.pausedClose)) scheduler.operationsLeft = random.between(1, 5);
      const release = this.#holder.abandon();
      if (release) store.send(release, () => {}, this);
      this.#closed = true;
    };
    scheduler.after(random.between(0, 1), close, this.dispatcher);
  }

  crash() {
    for (const thread of this.#threads) thread.dead = true;
  }

  freeze(durationMs, threads = this.#threads) {
    for (const thread of threads) thread.frozenUntilMs = this.#world.scheduler.nowMs + durationMs;
  }

  replaceProducer(index, delayMs) {
    const old = this.producers[index];
    if (!old || old.dead) return;
    old.dead = true;
    this.#world.scheduler.after(delayMs, () => this.#startProducer(index), this.dispatcher);
  }

  replaceReader() {
    this.readers.shift().dead = true;
    this.#startReader();
  }

  #advance(outcome) {
    if (this.#closed) return;
    const { scheduler, store, random, rates } = this.#world;
    const step = this.#steps.next(outcome).value;
    this.#step = step;
    const settle = (delayMs, result) =>
      scheduler.after(delayMs, () => step === this.#step && this.#advance(result), this.dispatcher);
    if (step.request) {
      store.send(step.request, (reply) => step === this.#step && settle(0, { reply }), this);
      settle(Math.ceil(this.#options.ttlMs / 3), { error: 'no answer' });
    } else if (random.chance(rates.nudge)) {
      settle(random.between(0, step.waitMs));
    } else {
      settle(Math.ceil(step.waitMs) + random.between(0, 200));
    }
  }

  #startProducer(index) {
    const { code, scheduler, random } = this.#world;
    const thread = new Thread(`${this.name}.thread${this.#threadsStarted++}`, this);
    this.producers[index] = thread;
    const start = () => {
      const control = new code.Control(this.#memory, this.#time);
      const slice = control.slices[index];
      const producer = new code.Producer(control, slice);
      slice.clearUnpublished();
      this.#repeat(thread, () => {
        // A thread that readers take for resting races them for the position, as it does at its start.
        slice.setState(random.pick(['running', 'resting']));
        producer.round(random.chance(0.5));
      });
    };
    scheduler.after(0, start, thread);
  }

  #startReader() {
    const { code, scheduler, store, ledger, random } = this.#world;
    const thread = new Thread(`${this.name}.reader${this.#threadsStarted++}`, this);
    this.readers.push(thread);
    const address = store.kind === 'host' ? { dir: '.', scope: { namespace: 'simulated' } } : undefined;
    const ids = new BigUint64Array(24);
    let last = -1;
    const draw = (merger) => {
      const most = random.pick([1, 5, 24]);
      const need = { blocking: true, backlog: most, passedOver: random.chance(0.2) };
      const runs = random.chance(0.2) ? [] : undefined;
      const count = unlessRefused(() => merger.claim(runs ?? ids, 0, most, need));
      const inRuns = runs?.flatMap((run) => Array.from({ length: run.count }, (_, at) => Number(run.first) + at));
      for (const id of inRuns ?? Array.from(ids.subarray(0, count), Number)) {
        if (id <= last) ledger.violate('order', `${thread.name} got ${id} after ${last}`);
        ledger.publish(thread, id, 1);
        last = id;
        this.mintedAtMs = scheduler.nowMs;
      }
      return count;
    };
    const start = () => {
      const control = new code.Control(this.#memory, this.#time);
      const merger = new code.Merger(control, new code.RemoteDispatcher(control, address));
      // A second try, as after the wait for a late thread or a renewal.
      this.#repeat(thread, () => draw(merger) || scheduler.after(25, () => draw(merger), thread));
    };
    scheduler.after(0, start, thread);
  }

  #repeat(thread, work) {
    const { scheduler, random } = this.#world;
    const step = () => {
      work();
      if (!this.#closed) scheduler.after(random.between(1, 600), step, thread);
    };
    scheduler.after(random.between(0, 50), step, thread);
  }
}

function unlessRefused(work) {
  try {
    return work();
  } catch (error) {
    if (!['ERR_CLOCK_BACKWARDS', 'ERR_SEQUENCE_EXHAUSTED'].includes(error.code)) throw error;
    return 0;
  }
}

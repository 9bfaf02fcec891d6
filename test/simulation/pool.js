// One simulated process: the real holder, clock and shared memory, with the threads of minters.js. Only the loop that
// would sleep between the holder's steps is written here, and it is less orderly than the real one.
import { slotOf } from './job.js';
import { Minters } from './minters.js';
import { Thread } from './scheduler.js';

const noNeighbours = { uses: () => false, enter() {}, leave() {} };

export class Pool {
  #world;
  #options;
  #memory;
  #time;
  #holder;
  #steps;
  #step;
  #closed = false;
  #takes = 0;
  #minters;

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
      store: { name: 'the store' },
      timeline: control.timeline,
      clock: control.clock,
      mint: code.mintOf(control),
      neighbours: noNeighbours,
      lastWorkerId: world.workerIds - 1,
      slotOf,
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
    this.#minters = new Minters(world, this, this.#memory, this.#time, { threads, readers });
  }

  get #threads() {
    return [this.dispatcher, ...this.#minters.producers, ...this.#minters.readers];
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
      this.#minters.stop();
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
    this.#minters.replaceProducer(index, delayMs);
  }

  replaceReader() {
    this.#minters.replaceReader();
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
}

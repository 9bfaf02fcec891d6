// One simulated process: the real holder, clock, shared memory, minters and stand-in. Only the two loops that would
// sleep, the keeper's and the producer's, are written here, and they are less orderly than the real ones.
import { Thread } from './scheduler.js';

const noNeighbours = { uses: () => false, enter() {}, leave() {} };

export class Pool {
  producers = [];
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
    const { count, threads, maxBorrowMs, clockToleranceMs } = options;
    Object.assign(this, { name, machine, count, dispatcher: new Thread(name, this) });
    this.#world = world;
    this.#options = options;
    world.trace?.(`${name} starts, ${machine.offsetMs} ms ahead, with ${JSON.stringify(options)}`);
    const settings = { geometry, fields: {}, workerCount: count, threads, ringSize: 1, maxBorrowMs, clockToleranceMs };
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
      newOwner: () => `${name}-take${this.#takes++}`,
      random: random.fraction,
      report: (trouble) => {
        this.trouble = trouble;
      },
      warn: (warning) => world.trace?.(`${name} warns: ${warning.message}`),
    });
    this.#steps = this.#holder.run();
    scheduler.after(0, () => this.#advance(), this.dispatcher);
    for (let index = 0; index < threads; index++) this.#startProducer(index);
  }

  /** The producers run on, as real ones may for a while: only the seal stops them. */
  close() {
    const { scheduler, store, random, trace } = this.#world;
    const close = () => {
      trace?.(`${this.name} closes`);
      this.#step = undefined;
      // A release is a handful of operations among thousands, so chance alone would seldom pause one.
      if (random.chance(this.#world.rates.pausedClose)) scheduler.operationsLeft = random.between(1, 5);
      const release = this.#holder.abandon();
      if (release) store.send(release, () => {});
      this.#closed = true;
    };
    scheduler.after(random.between(0, 1), close, this.dispatcher);
  }

  crash() {
    for (const thread of [this.dispatcher, ...this.producers]) thread.dead = true;
  }

  freeze(durationMs, threads = [this.dispatcher, ...this.producers]) {
    for (const thread of threads) thread.frozenUntilMs = this.#world.scheduler.nowMs + durationMs;
  }

  replaceProducer(index, delayMs) {
    const old = this.producers[index];
    if (old.dead) return;
    old.dead = true;
    this.#world.scheduler.after(delayMs, () => this.#startProducer(index), this.dispatcher);
  }

  #advance(outcome) {
    if (this.#closed) return;
    const { scheduler, store, random, rates } = this.#world;
    const step = this.#steps.next(outcome).value;
    this.#step = step;
    const settle = (delayMs, result) =>
      scheduler.after(delayMs, () => step === this.#step && this.#advance(result), this.dispatcher);
    if (step.request) {
      store.send(step.request, (reply) => step === this.#step && settle(0, { reply }));
      settle(Math.ceil(this.#options.ttlMs / 3), { error: 'no answer' });
    } else if (random.chance(rates.nudge)) {
      settle(random.between(0, step.waitMs));
    } else {
      settle(Math.ceil(step.waitMs) + random.between(0, 200));
    }
  }

  #startProducer(index) {
    const { code, scheduler, store, ledger, random } = this.#world;
    const { ttlMs, maxAgeMs, maxBorrowMs, clockToleranceMs } = this.#options;
    const thread = new Thread(`${this.name}.thread${this.#threadsStarted++}`, this);
    this.producers[index] = thread;
    const control = new code.Control(this.#memory, this.#time);
    const { clock, timeline } = control;
    const slice = control.slices[index];
    slice.ring.push = (first, count) => {
      scheduler.mayPreempt();
      ledger.publish(thread, Number(first), count);
      thread.mintedAtMs = scheduler.nowMs;
    };
    const minter = new code.Minter(control, slice);
    const address = { dir: '.', scope: { namespace: 'simulated' } };
    const standIn = index === 0 && store.kind === 'host' ? new code.StandIn(control, { address, ttlMs }) : undefined;
    const work = () => {
      standIn?.renewIfOverdue();
      const nowMs = clock.read(clockToleranceMs);
      if (clock.behindMs <= clockToleranceMs) {
        const oldestTick = timeline.tickAt(nowMs - maxAgeMs);
        minter.mint(oldestTick, timeline.tickAt(nowMs + random.pick([0, maxBorrowMs])), random.pick([1, 5, 24]));
      }
      if (!this.#closed) scheduler.after(random.between(1, 500), work, thread);
    };
    scheduler.after(random.between(0, 50), work, thread);
  }
}

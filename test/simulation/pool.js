// One simulated process: the real holder, clock and shared memory, with the threads of minters.js. Only the loop that
// would sleep between the holder's steps is written here, and it is less orderly than the real one.
import { slotOf } from './job.js';
import { Minters } from './minters.js';
import { Thread } from './scheduler.js';

const smallestLeapMs = 2000;
const shortestWayBackMs = 10_000;

export class Pool {
  /** Until then none of its requests reaches the store. */
  cutOffUntilMs = 0;
  startOvers = 0;
  /** Of its clock's offsets: the lowest, the highest, and the largest rise. */
  #seen = { lowestMs: Number.POSITIVE_INFINITY, highestMs: Number.NEGATIVE_INFINITY, riseMs: 0 };
  #world;
  #memory;
  #time;
  #holder;
  #steps;
  #step;
  #closed = false;
  #minters;

  constructor(world, name, machine, store, options) {
    const { code, scheduler, geometry, random } = world;
    const { count, threads, readers } = options;
    Object.assign(this, { ...options, name, machine, store, startedAtMs: scheduler.nowMs });
    this.dispatcher = new Thread(name, this);
    this.#world = world;
    world.trace?.(`${name} starts on ${store.name}, ${machine.offsetMs} ms ahead, with ${JSON.stringify(options)}`);
    const settings = {
      ...options,
      geometry,
      fields: {},
      workerCount: count,
      slices: Math.max(threads, 1),
      timeoutMs: 5000,
    };
    this.#memory = code.allocatePool(settings);
    this.#time = { wallMs: () => this.#readClock(), monotonicMs: () => scheduler.nowMs };
    const control = new code.Control(this.#memory, this.#time);
    control.startOver = () => {
      this.#noteStartOver();
      code.Control.prototype.startOver.call(control);
    };
    this.#holder = new code.Holder({
      ...options,
      among: options.mayBeLong ? seemingPlenty(world) : new code.WorkerIdSet([[0, world.workerIds - 1]]),
      store,
      timeline: control.timeline,
      clock: control.clock,
      mint: control,
      neighbours: { uses: (workerId) => workerId >= world.workerIds, enter() {}, leave() {} },
      lastWorkerId: world.workerIds - 1,
      slotOf,
      newOwner: (terms) => code.ownerOf(`${name}_0`, world.newDigits(), terms),
      random: random.fraction,
      report: (trouble) => {
        this.trouble = trouble;
      },
      warn: (warning) => world.hear(this, warning),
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
    const { scheduler, random, trace } = this.#world;
    const close = () => {
      trace?.(`${this.name} closes`);
      this.#step = undefined;
      // A release is a handful of operations among thousands, so chance alone would seldom pause one.
      if (random.chance(this.#world.rates.pausedClose)) scheduler.operationsLeft = random.between(1, 5);
      const release = this.#holder.abandon();
      // A repeat that finds a successor's release cannot be told from a lost write.
      const isAmbiguous = ({ before = [] }) =>
        before.some((record, index) => record?.owner === null && record.boundMs > release.boundsMs[index]);
      if (release) this.#send(release, (reply) => isAmbiguous(reply) || this.#holder.released(reply));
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

  #readClock() {
    const [seen, { offsetMs }] = [this.#seen, this.machine];
    seen.lowestMs = Math.min(seen.lowestMs, offsetMs);
    seen.highestMs = Math.max(seen.highestMs, offsetMs);
    seen.riseMs = Math.max(seen.riseMs, offsetMs - seen.lowestMs);
    return this.#world.readClock(this.machine);
  }

  /** Only a clock that leapt ahead and has come a long way back excuses it, and only if the store has no clock. */
  #noteStartOver() {
    const { lowestMs, highestMs, riseMs } = this.#seen;
    this.startOvers++;
    this.#world.ledger.count('startOvers');
    if (this.store.checksClocks || riseMs <= smallestLeapMs || highestMs - lowestMs <= shortestWayBackMs) {
      this.#world.ledger.violate('order', `${this.name} started over, having seen ${JSON.stringify(this.#seen)}`);
    }
  }

  #send(request, onReply) {
    if (this.#world.scheduler.nowMs >= this.cutOffUntilMs) this.store.send(request, onReply, this);
  }

  #advance(outcome) {
    if (this.#closed) return;
    const { scheduler, random, rates } = this.#world;
    const step = this.#steps.next(outcome).value;
    this.#step = step;
    const settle = (delayMs, result) =>
      scheduler.after(delayMs, () => step === this.#step && this.#advance(result), this.dispatcher);
    if (step.request) {
      this.#send(step.request, (reply) => step === this.#step && settle(0, { reply }));
      settle(Math.ceil(this.ttlMs / 3), { error: 'no answer' });
    } else if (random.chance(rates.nudge)) {
      settle(random.between(0, step.waitMs));
    } else {
      settle(Math.ceil(step.waitMs) + random.between(0, 200));
    }
  }
}

/**
 * A long lease needs many worker IDs, half of them free, and a fight needs few. So this set claims to be large, and
 * every sample of it has the few that pools fight for, and as many again that the pool's neighbours keep it from.
 */
function seemingPlenty({ code, workerIds }) {
  const sampled = new code.WorkerIdSet([[0, 2 * workerIds - 1]]);
  return { size: 1024, sample: (limit, random) => sampled.sample(limit, random), toString: () => String(sampled) };
}

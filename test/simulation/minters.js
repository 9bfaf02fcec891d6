// A simulated pool's producers and readers, which run the real code. Only the loops that would sleep between their
// steps are written here, and they are less orderly than the real ones.
import { Thread } from './scheduler.js';

export class Minters {
  producers = [];
  readers = [];
  #world;
  #pool;
  #memory;
  #time;
  #stopped = false;
  #threadsStarted = 0;

  constructor(world, pool, memory, time, { threads, readers }) {
    this.#world = world;
    this.#pool = pool;
    this.#memory = memory;
    this.#time = time;
    for (let index = 0; index < threads; index++) this.#startProducer(index);
    for (let index = 0; index < readers; index++) this.#startReader();
  }

  /** Each thread takes the one step that it has scheduled, and no other. */
  stop() {
    this.#stopped = true;
  }

  replaceProducer(index, delayMs) {
    const old = this.producers[index];
    if (!old || old.dead) return;
    old.dead = true;
    this.#world.scheduler.after(delayMs, () => this.#startProducer(index), this.#pool.dispatcher);
  }

  replaceReader() {
    this.readers.shift().dead = true;
    this.#startReader();
  }

  #startProducer(index) {
    const { code, scheduler, random } = this.#world;
    const thread = new Thread(`${this.#pool.name}.thread${this.#threadsStarted++}`, this.#pool);
    this.producers[index] = thread;
    const start = () => {
      const control = new code.Control(this.#memory, this.#time);
      const slice = control.slices[index];
      const producer = new code.Producer(control, slice);
      slice.setUnpublished(undefined);
      this.#repeat(thread, () => {
        // A thread that readers take for resting races them for the position, as it does at its start.
        slice.setState(random.pick(['running', 'resting']));
        producer.round(random.chance(0.5));
      });
    };
    scheduler.after(0, start, thread);
  }

  #startReader() {
    const { code, scheduler, ledger, random } = this.#world;
    const { store } = this.#pool;
    const thread = new Thread(`${this.#pool.name}.reader${this.#threadsStarted++}`, this.#pool);
    this.readers.push(thread);
    const address = store.kind === 'host' ? { dir: store.name, scope: { namespace: 'simulated' } } : undefined;
    let last = -1;
    // IDs may fall once for each time that the pool starts over.
    let falls = this.#pool.startOvers;
    const draw = (supply) => {
      const most = random.pick([1, 1, 5, 24]);
      const target = random.chance(0.2) ? [] : new BigUint64Array(most);
      const drawn = unlessRefused(() => supply.draw(target, 0, most, { blocking: true, backlog: most }));
      if (typeof drawn !== 'number' || drawn === 0) return false;
      const inRuns = (run) => Array.from({ length: run.count }, (_, at) => Number(run.first) + at);
      for (const id of Array.isArray(target) ? target.flatMap(inRuns) : Array.from(target.subarray(0, drawn), Number)) {
        if (id <= last && ++falls > this.#pool.startOvers)
          ledger.violate('order', `${thread.name} got ${id} after ${last}`);
        ledger.publish(thread, id, 1);
        last = id;
        this.#pool.mintedAtMs = scheduler.nowMs;
      }
      return true;
    };
    const start = () => {
      const control = new code.Control(this.#memory, this.#time);
      const supply = new code.Supply(control, new code.RemoteDispatcher(control, address));
      // A second try, as after the wait for a late thread or a renewal.
      this.#repeat(thread, () => draw(supply) || scheduler.after(25, () => draw(supply), thread));
    };
    scheduler.after(0, start, thread);
  }

  #repeat(thread, work) {
    const { scheduler, random } = this.#world;
    const step = () => {
      work();
      if (!this.#stopped) scheduler.after(random.between(1, 600), step, thread);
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

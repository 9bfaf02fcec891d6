// Simulated time and threads, on one real thread.
//
// The code under test is plain synchronous code, so a thread cannot be suspended in the middle of it. Instead, each
// of its `Atomics` calls may run everybody else for a while before it goes ahead, which to them looks the same.
// Pauses therefore nest. lockstep.js runs one pool on real threads, which resume in any order.

const deepestPause = 3;
const death = Symbol('the thread was killed');

export class Thread {
  /** It has begun an event and not finished it, so its other events must wait. */
  busy = false;
  dead = false;
  frozenUntilMs = 0;

  constructor(name, pool) {
    this.name = name;
    this.pool = pool;
  }
}

export class Scheduler {
  nowMs = 0;
  /** Counts down the shared-memory operations, and calls `onPreempt(thread)` at none. */
  operationsLeft = Number.POSITIVE_INFINITY;
  onPreempt;
  #events = [];
  #current;
  #depth = 0;

  /** Stands in for the global `Atomics`. */
  atomics = {
    ...Object.fromEntries(
      ['load', 'store', 'add', 'exchange', 'compareExchange'].map((name) => {
        const operation = Atomics[name];
        const preemptible = (array, index, first, second) => {
          this.mayPreempt();
          return operation(array, index, first, second);
        };
        return [name, preemptible];
      }),
    ),
    notify: () => 0,
    waitAsync: () => ({ value: new Promise(() => {}) }),
  };

  /** `thread` is left out for what happens outside any process. */
  after(delayMs, run, thread) {
    this.#events.push({ atMs: this.nowMs + delayMs, run, thread });
  }

  /** Called by the running thread, it is a pause of that thread. */
  runFor(durationMs) {
    const endMs = this.nowMs + durationMs;
    const paused = this.#current;
    this.#depth++;
    for (let event = this.#takeNext(endMs); event; event = this.#takeNext(endMs)) this.#run(event);
    this.#depth--;
    this.#current = paused;
    this.nowMs = Math.max(this.nowMs, endMs);
    if (paused?.dead) throw death;
  }

  mayPreempt() {
    const thread = this.#current;
    if (!thread) return;
    if (thread.dead) throw death;
    if (this.#depth <= deepestPause && --this.operationsLeft <= 0) this.onPreempt(thread);
  }

  #takeNext(endMs) {
    const events = this.#events;
    let next = -1;
    let nextMs = endMs;
    for (let index = events.length - 1; index >= 0; index--) {
      const { atMs, thread } = events[index];
      const dueMs = thread ? Math.max(atMs, thread.frozenUntilMs) : atMs;
      if (dueMs > nextMs || thread?.busy) continue;
      next = index;
      nextMs = dueMs;
    }
    if (next < 0) return undefined;
    this.nowMs = Math.max(this.nowMs, nextMs);
    return events.splice(next, 1)[0];
  }

  #run({ run, thread }) {
    this.#current = thread;
    if (!thread) return run();
    if (thread.dead) return;
    thread.busy = true;
    try {
      run();
    } catch (error) {
      if (error !== death) throw error;
    }
    thread.busy = false;
  }
}

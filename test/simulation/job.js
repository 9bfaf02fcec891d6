// A process that runs steps which come to an end: a backfill, a reservation, a clear or a move.
import { Thread } from './scheduler.js';

const refusals = ['ERR_WORKER_IDS_TAKEN', 'ERR_LEASE_STORE', 'ERR_INVALID_OPTION', 'ERR_SEQUENCE_EXHAUSTED'];

export const noNeighbours = { uses: () => false, enter() {}, leave() {} };
export const slotOf = (workerId) => ({ workerId, identity: String(workerId) });

export class Job extends Thread {
  /** Why it was last refused. */
  refusal;
  /** Told of each request before it is sent. Gives for how long to hold it up. */
  onRequest = () => 0;
  #world;

  constructor(world, name) {
    super(name, {});
    this.#world = world;
    this.machine = world.random.pick(world.machines);
  }

  contactWith(store) {
    const world = this.#world;
    const time = { wallMs: () => world.readClock(this.machine), monotonicMs: () => world.scheduler.nowMs };
    return new world.code.StoreContact({ store, time, warn() {} });
  }

  /** `onEnd` is given their result, or nothing if they were refused. */
  run(steps, onEnd) {
    const { scheduler, random, trace } = this.#world;
    const onRefusal = (error) => {
      trace?.(`${this.name} is refused: ${error.message}`);
      this.refusal = error;
    };
    let awaited;
    const advance = (outcome) => {
      const { done, value: step } = unlessRefused(() => steps.next(outcome), onRefusal) ?? { done: true };
      awaited = step;
      if (done) return onEnd(step);
      const settle = (delayMs, result) => scheduler.after(delayMs, () => step === awaited && advance(result), this);
      if (!step.request) return settle(Math.ceil(step.waitMs));
      const send = () => step.store.send(step.request, (reply) => settle(0, { reply }), this);
      const heldUpMs = this.onRequest(step.request);
      if (heldUpMs > 0) scheduler.after(heldUpMs, send);
      else send();
      const waitedMs = random.pick([100, 2500]);
      settle(waitedMs, { error: 'no answer', waitedMs });
    };
    advance();
  }

  /** Runs the world until the steps end, and gives their result. */
  finish(steps) {
    let end;
    this.run(steps, (result) => {
      end = { result };
    });
    while (!end) this.#world.scheduler.runFor(100);
    return end.result;
  }
}

export function unlessRefused(work, onRefusal) {
  try {
    return work();
  } catch (error) {
    if (!refusals.includes(error.code)) throw error;
    onRefusal?.(error);
  }
}

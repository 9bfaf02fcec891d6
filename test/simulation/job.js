// Drives a backfill's or a reservation's steps on the simulated store.

export const slotOf = (workerId) => ({ workerId, identity: String(workerId) });

/** How a job on `machine` asks the store. */
export function contactOf(code, world, machine) {
  const time = { wallMs: () => world.readClock(machine), monotonicMs: () => world.scheduler.nowMs };
  return new code.StoreContact({ store: { name: 'the store', mostInOneWrite: 2 }, time, warn() {} });
}

/** `onEnd` is given their result, or nothing if they were refused. */
export function runJob({ scheduler, store, random }, thread, steps, onEnd) {
  let awaited;
  function advance(outcome) {
    const { done, value: step } = unlessRefused(() => steps.next(outcome)) ?? { done: true };
    awaited = step;
    if (done) return onEnd(step);
    const settle = (delayMs, result) => scheduler.after(delayMs, () => step === awaited && advance(result), thread);
    if (!step.request) return settle(Math.ceil(step.waitMs));
    store.send(step.request, (reply) => settle(0, { reply }));
    const waitedMs = random.pick([100, 2500]);
    settle(waitedMs, { error: 'no answer', waitedMs });
  }
  advance();
}

export function unlessRefused(work) {
  try {
    return work();
  } catch (error) {
    if (!['ERR_WORKER_IDS_TAKEN', 'ERR_LEASE_STORE', 'ERR_SEQUENCE_EXHAUSTED'].includes(error.code)) throw error;
  }
}

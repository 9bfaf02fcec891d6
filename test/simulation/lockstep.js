// One pool's shared memory under real threads, of which only one runs at a time. Each `Atomics` call may hand over to
// any other thread, so paused threads resume in any order. The seed decides everything, the clock included.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { seeded } from '../support/random.js';
import { builtDir, loadModules } from './code.js';

const roles = ['dispatcher', 'producer', 'producer', 'reader', 'reader', 'reader'];

export class Lockstep {
  #dir;
  #threads = roles.map(() => new Worker(new URL('lockstep-thread.js', import.meta.url)));

  /** `dir` holds the built modules, or a mutated copy of them. */
  constructor(dir = builtDir) {
    this.#dir = dir;
  }

  close() {
    return Promise.all(this.#threads.map((thread) => thread.terminate()));
  }

  /** Gives the first violation of each kind, and counts that show what the schedule covered. */
  async run(seed) {
    const { allocatePool } = await loadModules(['pool/memory/control.js'], this.#dir);
    const { pick, between } = seeded(seeded(seed).between(0, 2 ** 32 - 1));
    // With 12 bits, these readers never come near half the ceiling.
    const bits = { timestamp: 30, worker: 8, sequence: pick([2, 4, 12]) };
    const memory = allocatePool({
      geometry: { epoch: 0, tickMs: pick([1, 1, 7]), bits },
      fields: {},
      workerCount: 2,
      slices: pick([1, 2]),
      ringSize: bits.sequence === 12 ? 2048 : pick([4, 16, 64]),
      onExhausted: pick(['wait', 'wait', 'wait', 'borrow', 'throw']),
      maxAgeMs: pick([10, 100]),
      maxBorrowMs: 5,
      timeoutMs: 5000,
      ttlMs: 100_000,
      clockToleranceMs: 0,
    });
    const plan = {
      dir: this.#dir.href,
      memory,
      board: new SharedArrayBuffer(256),
      mostOperations: pick([15, 60, 300]),
    };
    const reports = await Promise.all(
      this.#threads.map(async (thread, index) => {
        thread.postMessage({ ...plan, roles, index, seed: between(0, 2 ** 32 - 1) });
        return (await once(thread, 'message'))[0];
      }),
    );
    return judge(reports, bits);
  }
}

function judge(reports, bits) {
  const violations = new Map(reports.flatMap((report) => report.violations));
  const ids = reports.flatMap((report) => report.ids);
  if (new Set(ids).size < ids.length) violations.set('duplicate', 'an ID was handed out twice');
  const [{ lastTicks }] = reports;
  for (const id of ids) {
    const run = Math.floor(id / 2 ** bits.sequence);
    const [tick, workerId] = [Math.floor(run / 2 ** bits.worker), run % 2 ** bits.worker];
    if (tick > lastTicks[workerId]) violations.set('uncovered', `${id} is of a later tick than its lease's release`);
  }
  const total = (name) => reports.reduce((sum, report) => sum + report[name], 0);
  return { violations, ids, fromCache: total('fromCache'), overtakes: total('overtakes') };
}

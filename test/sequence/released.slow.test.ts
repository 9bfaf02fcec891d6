import { expect, onTestFinished, test } from 'vitest';
import { runScript } from '../support/process.js';
import { buildReleased, hasReleased } from '../support/released.js';

test.skipIf(!hasReleased)("flakepool/generator shares a thread's roster with a released copy", async () => {
  const { dist, cleanup } = await buildReleased();
  onTestFinished(cleanup);
  const { stdout, stderr } = await runScript(`
    import { createGenerator } from 'flakepool/generator';
    import * as released from '${dist}index.js';
    const makers = [createGenerator, released.createGenerator];
    // Whichever comes first makes the clock and the sequencer that both use.
    for (const workerId of [0, 1]) {
      const ids = Array.from({ length: 20_000 }, (_, turn) => makers[(turn + workerId) % 2]({ workerId }).next());
      console.log(new Set(ids).size);
    }
    createGenerator({ workerId: 2 });
    console.log(await released.createPool({ workerIds: [2] }).catch(({ code }) => code));
    const pool = await released.createPool({ workerIds: [3] });
    console.log(await Promise.resolve().then(createGenerator({ workerId: 3 }).next).catch(({ code }) => code));
    await pool.close();`);
  expect(stdout, stderr).toBe('20000\n20000\nERR_WORKER_IDS_TAKEN\nERR_WORKER_IDS_TAKEN\n');
});

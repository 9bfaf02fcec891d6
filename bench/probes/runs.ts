// A loop on takeRuns(), from the moment that its pool is ready.
import { createPool, hostLease, type IdRun } from 'flakepool';
import { Trail, timestampOf } from '../check.js';
import { meterCpu } from '../meters.js';

const lastOf = ({ first, count }: IdRun) => first + BigInt(count - 1);

async function measure({ workerIds, count, timedMs }: { workerIds: number; count: number; timedMs: number }) {
  await using pool = await createPool({ workerIds: hostLease({ count: workerIds }) });
  const runs: IdRun[] = [];
  const trail = new Trail();
  const readCpu = meterCpu();
  const startedMs = performance.now();
  do {
    for (const run of await pool.takeRuns(count)) {
      runs.push(run);
      trail.note(run.first);
      if (run.count > 1) trail.note(lastOf(run));
    }
  } while (performance.now() - startedMs < timedMs);
  const [cpu, elapsedMs] = [readCpu(), performance.now() - startedMs];
  // Ticks from before the start are paid for.
  const spanMs = timestampOf(lastOf(runs[runs.length - 1])) - timestampOf(runs[0].first) + 1;
  const drawn = runs.reduce((sum, run) => sum + run.count, 0);
  return { rate: (1000 * drawn) / Math.max(elapsedMs, spanMs), cpu, check: trail.check() };
}

export default { url: import.meta.url, measure };

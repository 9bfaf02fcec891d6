// How old a default pool's IDs are at a steady rate.
import { createPool, hostLease } from 'flakepool';
import { Trail, timestampOf } from '../check.js';
import { percentile } from '../statistics.js';

async function measure({
  idsPerSecond,
  settleMs,
  timedMs,
}: {
  idsPerSecond: number;
  settleMs: number;
  timedMs: number;
}) {
  await using pool = await createPool({ workerIds: hostLease() });
  const trail = new Trail();
  const agesMs: number[] = [];
  const sampleEvery = Math.ceil(idsPerSecond / 10_000);
  const startedMs = performance.now();
  for (let drawn = 0, elapsedMs = 0; elapsedMs < settleMs + timedMs || agesMs.length === 0; ) {
    await new Promise((resolve) => setTimeout(resolve, 1));
    elapsedMs = performance.now() - startedMs;
    for (; drawn < (elapsedMs * idsPerSecond) / 1000; drawn++) {
      const askedMs = Date.now();
      const id = pool.next();
      if (elapsedMs < settleMs || drawn % sampleEvery !== 0) continue;
      agesMs.push(Math.max(askedMs - timestampOf(id), 0));
      trail.note(id);
    }
  }
  const { issued, prefetched } = pool.stats();
  const [medianMs, oldestMs] = [0.5, 1].map((share) => percentile(agesMs, share));
  return { medianMs, oldestMs, viaRings: prefetched / issued, check: trail.check() };
}

export default { url: import.meta.url, measure };

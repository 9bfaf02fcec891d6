// What a library costs a process that wants few IDs. This file imports nothing first, so that loading can be timed.
import type { IdPool } from 'flakepool';

interface Spec {
  library: 'flakepool' | 'uuid';
  /** For the lease. Default: a new one. */
  dir?: string;
  /** With none, it stops at the first ID. */
  load?: { idsPerSecond: number; settleMs: number; timedMs: number };
}

async function measure({ library, dir, load }: Spec) {
  let threadsStarted = 0;
  process.on('worker', () => threadsStarted++);
  let pool: IdPool | undefined;
  const beganMs = performance.now();
  if (library === 'flakepool') {
    const { createPool, hostLease } = await import('flakepool');
    pool = await createPool({ workerIds: hostLease({ dir }) });
  }
  const next: () => string = pool?.nextString ?? (await import('uuid')).v7;
  let last = next();
  const firstIdMs = performance.now() - beganMs;
  const check = { checked: 1, duplicates: 0, outOfOrder: 0, leadMs: 0 };
  if (!load) return { firstIdMs, bytes: 0, cpuMs: 0, threadsStarted, discarded: 0, check };

  const startedMs = performance.now();
  const timer = setInterval(() => {
    const due = Math.round(((performance.now() - startedMs) * load.idsPerSecond) / 1000);
    // Keeping the IDs would count as memory. Both kinds sort as text, and IDs that rise cannot repeat.
    for (; check.checked <= due; check.checked++) {
      const id = next();
      if (id <= last) check[id === last ? 'duplicates' : 'outOfOrder']++;
      last = id;
    }
  }, 1000 / load.idsPerSecond);
  const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
  const { meterCpu } = await import('../meters.js');
  await sleep(load.settleMs);
  const readCpu = meterCpu();
  await sleep(load.timedMs);
  const [cpuMs, bytes] = [1000 * readCpu(), process.memoryUsage.rss()];
  clearInterval(timer);
  const discarded = (1000 * (pool?.stats().discarded ?? 0)) / (performance.now() - startedMs);
  return { firstIdMs, bytes, cpuMs, threadsStarted, discarded, check };
}

export default { url: import.meta.url, measure };

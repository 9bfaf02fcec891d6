// How long a busy event loop waits for one ID, while other threads loop on fill() at the ceiling.
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, Worker, workerData } from 'node:worker_threads';
import { attachPool, createPool, hostLease } from 'flakepool';
import { Trail } from '../check.js';

async function measure({ turnMs, calls, threads }: { turnMs: number; calls: number; threads: number }) {
  await using pool = await createPool({ workerIds: hostLease({ count: 1 }), threads });
  const greedy = [0, 1, 2].map(() => new Worker(new URL(import.meta.url), { workerData: pool.share() }));
  while (pool.stats().issued < 1_000_000) await sleep(10);
  const neverChanges = new Int32Array(new SharedArrayBuffer(4));
  const busy = setInterval(() => Atomics.wait(neverChanges, 0, 0, turnMs), 1);
  const trail = new Trail();
  let longestMs = 0;
  for (let call = 0; call < calls; call++, await sleep(2)) {
    const askedMs = performance.now();
    trail.note(await pool.nextAsync());
    longestMs = Math.max(longestMs, performance.now() - askedMs);
  }
  clearInterval(busy);
  await Promise.all(greedy.map((thread) => thread.terminate()));
  return { longestMs, check: trail.check() };
}

if (!isMainThread) for (const [{ fill }, ids] = [attachPool(workerData), new BigUint64Array(65_536)]; ; ) fill(ids);

export default { url: import.meta.url, measure };

// A default pool through a blocking loop of calls, a quiet time, and a second loop.
import { setTimeout as sleep } from 'node:timers/promises';
import { createPool, hostLease } from 'flakepool';
import { Trail } from '../check.js';
import { meterCpu } from '../meters.js';

/** `call: 'none'` asks for one ID, and then only waits. */
async function measure({ call, secondMs }: { call: 'next' | 'fill' | 'none'; secondMs: number }) {
  const beganMs = performance.now();
  await using pool = await createPool({ workerIds: hostLease() });
  const trail = new Trail();
  trail.note(pool.next());
  const startMs = performance.now() - beganMs;
  const { stats } = pool;
  const ids = new BigUint64Array(4096);

  function drawFor(durationMs: number): void {
    for (const endMs = performance.now() + durationMs; performance.now() < endMs; trail.note(ids[ids.length - 1])) {
      if (call === 'fill') pool.fill(ids);
      else for (let index = 0; index < ids.length; index++) ids[index] = pool.next();
    }
  }

  /** The share of IDs that come through the rings in the fifth of a second after the first half. */
  function surge(): number {
    if (call === 'none') return 0;
    drawFor(secondMs / 2);
    const before = stats();
    drawFor(secondMs / 5);
    const after = stats();
    return (after.prefetched - before.prefetched) / (after.issued - before.issued);
  }

  const firstShare = surge();
  const bytes = process.memoryUsage.rss();
  await sleep(secondMs);
  const [{ discarded }, readCpu] = [stats(), meterCpu()];
  // Long enough to take in a renewal of the lease.
  await sleep(3 * secondMs);
  const idle = { cpu: readCpu(), discarded: stats().discarded - discarded };
  return { startMs, bytes, firstShare, idle, secondShare: surge(), check: trail.check() };
}

export default { url: import.meta.url, measure };

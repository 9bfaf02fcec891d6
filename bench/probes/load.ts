// A default pool at a steady rate of next(): how old its IDs are, where they come from, and what they cost.
import { setTimeout as sleep } from 'node:timers/promises';
import { createPool, hostLease } from 'flakepool';
import { Trail, timestampOf } from '../check.js';
import { meterCpu } from '../meters.js';
import { sink } from '../rate/source.js';
import { percentile } from '../statistics.js';

interface Spec {
  idsPerSecond: number;
  settleMs: number;
  timedMs: number;
  /** Counts every ID by its remainder, which costs more than drawing it. */
  shards?: number;
}

async function measure({ idsPerSecond, settleMs, timedMs, shards }: Spec) {
  await using pool = await createPool({ workerIds: hostLease({ count: 4 }) });
  const { next } = pool;
  const sampleEvery = Math.ceil(idsPerSecond / 10_000);

  /** A timer fires each millisecond, and draws the IDs that are due by then. */
  async function drawFor(durationMs: number) {
    const trail = new Trail();
    const agesMs: number[] = [];
    const counts = new Array<number>(shards ?? 1).fill(0);
    const count = (id: bigint) => counts[Number(id % BigInt(counts.length))]++;
    const startedMs = performance.now();
    for (let drawn = 0, elapsedMs = 0; elapsedMs < durationMs; ) {
      await sleep(1);
      elapsedMs = performance.now() - startedMs;
      for (; drawn < (elapsedMs * idsPerSecond) / 1000; drawn += sampleEvery) {
        // The first ID after a pause is the likeliest to be old, and is always among those sampled.
        const askedMs = Date.now();
        const id = next();
        agesMs.push(Math.max(askedMs - timestampOf(id), 0));
        trail.note(id);
        if (shards) count(id);
        drawMore(sampleEvery - 1, next, shards ? count : undefined);
      }
    }
    return { trail, agesMs, counts };
  }

  const readSettlingCpu = meterCpu();
  await drawFor(settleMs);
  const settlingCpu = readSettlingCpu();
  const [before, readCpu] = [pool.stats(), meterCpu()];
  const { trail, agesMs, counts } = await drawFor(timedMs);
  const [cpu, after] = [readCpu(), pool.stats()];
  const [medianMs, p99Ms, oldestMs] = [0.5, 0.99, 1].map((share) => percentile(agesMs, share));
  const issued = after.issued - before.issued;
  const viaRings = (after.prefetched - before.prefetched) / issued;
  const fullestShard = (Math.max(...counts) * counts.length) / issued;
  return { medianMs, p99Ms, oldestMs, viaRings, cpu, settlingCpu, fullestShard, check: trail.check() };
}

function drawMore(count: number, next: () => bigint, note?: (id: bigint) => void): void {
  for (let left = count; left > 0; left--) {
    const id = next();
    sink.value = id;
    note?.(id);
  }
}

export default { url: import.meta.url, measure };

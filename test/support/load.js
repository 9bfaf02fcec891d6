// Pools kept busy in the background, with every ID and failure collected.
import { setTimeout as sleep } from 'node:timers/promises';
import { vi } from 'vitest';
import { openPool } from '../../dist/pool/pool.js';

export const eventually = (condition) => vi.waitUntil(condition, { timeout: 45_000, interval: 10 });

export function underLoad(options) {
  const warnings = [];
  const pool = openPool({ threads: 1, ...options, onWarning: (warning) => warnings.push(warning) });
  const batches = [];
  const failures = [];
  let running = true;
  const done = (async () => {
    while (running) {
      await pool.take(1000).then(
        (ids) => batches.push(ids),
        (error) => running && failures.push(error),
      );
      await sleep(2);
    }
  })();
  const lastMs = () => (batches.length > 0 ? pool.layout.decode(batches.at(-1).at(-1)).timestamp : 0);
  return {
    pool,
    batches,
    failures,
    warnings,
    /** The time of the latest ID. */
    lastMs,
    mintsAfter: (ms) => eventually(() => lastMs() > ms),
    async close() {
      running = false;
      await Promise.all([pool.close(), done]);
    },
  };
}

/**
 * For the default layout. `repeats` counts IDs seen twice. `sharedRuns` counts the batches that begin or end in a tick
 * and worker ID that another pool used, which shows two holders even if they happened to draw different IDs.
 */
export function clashesAmong(...batchesOfEachPool) {
  const all = new BigUint64Array(batchesOfEachPool.flat().reduce((count, ids) => count + ids.length, 0));
  const poolOfRun = new Map();
  let sharedRuns = 0;
  let filled = 0;
  for (const [pool, batches] of batchesOfEachPool.entries()) {
    for (const ids of batches) {
      all.set(ids, filled);
      filled += ids.length;
      for (const run of new Set([ids[0] >> 12n, ids.at(-1) >> 12n])) {
        if ((poolOfRun.get(run) ?? pool) !== pool) sharedRuns++;
        poolOfRun.set(run, pool);
      }
    }
  }
  all.sort();
  let repeats = 0;
  for (let index = 1; index < all.length; index++) if (all[index] === all[index - 1]) repeats++;
  return { count: all.length, repeats, sharedRuns };
}

import { expect, test } from 'vitest';
import { createBackfill, createPool, customLease } from '../../dist/index.js';
import { mapStore } from '../support/map-store.js';

test('after 1,500 restarts of a default pool, 128 backfills find a worker ID', async () => {
  const workerIds = customLease(mapStore());
  const used = new Set();
  for (let restart = 0; restart < 1500; restart++) {
    const pool = await createPool({ workerIds, threads: 0 });
    for (const workerId of pool.workerIds) used.add(workerId);
    pool.next();
    await pool.close();
  }
  // The choice among the rest is still random.
  expect([used.size > 880, Math.max(...used) < 896]).toEqual([true, true]);
  for (let job = 0; job < 128; job++) await createBackfill({ workerIds, from: '2020-01-01', to: '2021-01-01' });
});

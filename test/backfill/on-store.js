// What a backfill needs of every store.
import { expect, test } from 'vitest';
import { createBackfill, createPool } from '../../dist/index.js';
import { coded } from '../support/pools.js';
import { freshNamespace } from '../support/stores.js';
import { day, fieldsOf, midnight } from './support.js';

/** `makeLease` turns a lease's options into a lease. */
export function testBackfillOn(makeLease) {
  test('backfills of one span get different worker IDs, a later span reuses one, and a pool starts after it', async () => {
    const namespace = freshNamespace();
    const backfillOf = (span, among = '0-3') =>
      createBackfill({ workerIds: makeLease({ namespace, among }), ...span, onWarning() {} });
    const taken = coded('ERR_WORKER_IDS_TAKEN');

    const rivals = await Promise.all([0, 1, 2].map(() => backfillOf(day(0))));
    const used = rivals.flatMap(({ workerIds }) => workerIds);
    expect(new Set(used).size).toBe(3);
    expect(rivals.map(({ at }) => fieldsOf(at(midnight)))).toEqual(
      used.map((worker) => ({ timestamp: midnight, worker, sequence: expect.any(Number) })),
    );
    await expect(backfillOf(day(0), used)).rejects.toEqual(taken);

    const [reused] = (await backfillOf(day(1))).workerIds;
    expect(used).toContain(reused);

    const untilNow = { from: day(2).from, to: Date.now() };
    await backfillOf(untilNow, [reused]);
    const pool = await createPool({ workerIds: makeLease({ namespace, among: [reused] }), onWarning() {} });
    const firstLiveMs = fieldsOf(await pool.nextAsync().finally(pool.close)).timestamp;
    expect(firstLiveMs).toBeGreaterThan(untilNow.to);
    // The pool's release has lowered its bound, but not into what was minted.
    await expect(backfillOf({ from: firstLiveMs, to: firstLiveMs }, [reused])).rejects.toEqual(taken);
  });
}

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { attachPool } from '../../dist/index.js';
import { Ring } from '../../dist/ring/ring.js';
import { ringAt } from '../ring/ring-at.js';
import { eventually } from '../support/load.js';
import { coded, frozenPool, ownLease, startPool, timeOf } from '../support/pools.js';

const lastOf = ({ first, count }) => first + BigInt(count - 1);

test.each([0, 2])('the runs of adjoining worker IDs are joined, and no others (threads: %i)', async (threads) => {
  const workerIds = ownLease({ among: '1-3,7', count: 4 });
  const { pool, clock } = await frozenPool({ workerIds, threads, onExhausted: 'throw' });
  // Both slices' threads have put the tick in their rings.
  await eventually(() => pool.stats().buffered === threads * 8192);
  const start = (worker) => pool.layout.encode({ timestamp: clock.now(), worker, sequence: 0 });
  expect(await pool.takeRuns(3 * 4096 + 10)).toEqual([
    { first: start(1), count: 3 * 4096 },
    { first: start(7), count: 10 },
  ]);
  expect(await attachPool(pool.share()).takeRuns(1)).toEqual([{ first: start(7) + 10n, count: 1 }]);
  expect(await pool.takeRuns(0)).toEqual([]);
  expect(pool.stats()).toMatchObject({ issued: 3 * 4096 + 11, prefetched: threads ? 3 * 4096 + 11 : 0 });
});

test("runs come above the IDs that the reader's cache gave, and the cache then gives none below them", async () => {
  const { pool } = await frozenPool({ threads: 0 });
  let last;
  do last = pool.next();
  while (pool.stats().buffered < 10);
  const runs = await pool.takeRuns(100);
  expect(runs[0].first).toBeGreaterThan(last);
  expect(pool.next()).toBeGreaterThan(lastOf(runs.at(-1)));
});

test('two billion IDs come in a few runs, and start no thread', async () => {
  const { pool, threads } = await startPool({ workerIds: ownLease({ among: '0-1023', count: 1024 }) });
  const runs = [];
  for (let call = 0; call < 8; call++) runs.push(...(await pool.takeRuns(250_000_000)));
  expect(runs.reduce((sum, { count }) => sum + count, 0)).toBe(2e9);
  expect(runs.length).toBeLessThan(500);
  expect(runs.filter((run, index) => index > 0 && run.first <= lastOf(runs[index - 1]))).toEqual([]);
  expect(timeOf(lastOf(runs.at(-1)))).toBeLessThanOrEqual(Date.now());
  expect([threads.size, pool.stats().issued]).toEqual([0, 2e9]);
  // The pool was at its ceiling until now.
  await sleep(120);
  const beforeMs = Date.now();
  expect(timeOf(pool.next())).toBeGreaterThanOrEqual(beforeMs);
  await expect(pool.takeRuns(250_000_001)).rejects.toThrow(coded('ERR_INVALID_OPTION', /call it again/));
});

test('a long call for runs lets other calls through, and can be aborted', async () => {
  const { pool } = await startPool({ workerIds: ownLease({ count: 1 }) });
  const controller = new AbortController();
  const long = pool.takeRuns(250_000_000, { signal: controller.signal });
  for (let call = 0; call < 5; call++) await pool.nextAsync();
  controller.abort('enough');
  await expect(long).rejects.toBe('enough');
});

test('runs follow the policy when the sequence runs out', async () => {
  const strict = await frozenPool({ workerIds: ownLease({ count: 1 }), onExhausted: 'throw' });
  await expect(strict.pool.takeRuns(4097)).rejects.toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
  const { pool, clock } = await frozenPool({ workerIds: ownLease({ count: 1 }), onExhausted: 'borrow' });
  expect((await pool.takeRuns(3 * 4096)).map(({ first }) => timeOf(first) - clock.now())).toEqual([0, 1, 2]);
});

test("a ring's run ends at a gap, a limit and the wrap, and is lost to a reader that consumes first", () => {
  const ring = new Ring(ringAt(2n, 8));
  ring.push(10n, 3);
  ring.push(20n, 5);
  const consume = (limit) => ring.consumeRun(8, limit);
  expect([consume(99n), consume(21n), consume(99n)]).toEqual([
    [{ first: 10n, count: 3 }],
    [{ first: 20n, count: 1 }],
    [{ first: 21n, count: 2 }],
  ]);
  // The limit is compared after the cursor has been read.
  const rivalConsumes = { valueOf: () => (ring.consumeRun(1, 99n).length ? 99n : 0n) };
  expect(ring.consumeRun(8, rivalConsumes)).toEqual([]);
  expect(consume(99n)).toEqual([{ first: 24n, count: 1 }]);
});

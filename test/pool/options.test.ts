import { readdirSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { createPool, defineLayout, getPool, hostLease, layouts, memoryLease } from '../../dist/index.js';
import { coded, ownLease, startPool, watchThreads } from '../support/pools.js';

const workerIds = [1];

test.each([
  [{ workerIds: null }, /workerIds cannot be null.*storeLease/],
  [null, /options object, not null/],
  [{ workerIds: 8 }, /\[8\].*count: 8/],
  [{ workerIds: { count: 8 } }, /cannot be an object/],
  [{ workerIds: [1024] }, /1024 is out of range.*0 to 1023/],
  [{ workerIds: [-1] }, /holds -1/],
  [{ workerIds: [] }, /empty/],
  [{ workerIds: '0-3,3' }, /3 twice/],
  [{ workerIds: '7-3' }, /"7-3"/],
  [{ workerIds: '0-999999999999' }, /at most 4096/],
  [{ workerIds, layout: layouts.twitter }, /fields.datacenter is missing/],
  [{ workerIds, layout: layouts.twitter, fields: { datacenter: 32 } }, /0 to 31, not 32/],
  [{ workerIds, fields: { region: 1 } }, /cannot set "region"/],
  [{ workerIds, layout: layouts.sonyflake }, /sequence lowest.*timestamp, sequence, worker/],
  [{ workerIds, layout: 'twitter' }, /"twitter"/],
  [{ workerIds, threads: 2 }, /threads.*not 2.*the pool has 1/],
  [{ workerIds, threads: -1 }, /threads/],
  [{ workerIds, ringSize: 2 ** 40 }, /ringSize.*16777216/],
  [{ workerIds, maxAgeMs: Number.POSITIVE_INFINITY }, /maxAgeMs.*Infinity/],
  [{ workerIds, maxAgeMs: 9 }, /maxAgeMs.*Or give 0/],
  [{ workerIds, maxAgeMs: 0, threads: 1 }, /maxAgeMs: 0 cannot have threads: 1/],
  [{ workerIds, onExhausted: 'spin' }, /wait, borrow, throw/],
  [{ workerIds, timeoutMs: 1 }, /two ticks/],
  [{ workerIds, clockToleranceMs: null }, /clockToleranceMs.*null/],
  [{ workerIds, onWarning: true }, /onWarning must be a function/],
  [{ workerIds, ringsize: 8 }, /no option "ringsize"/],
  [{ workerIds: hostLease({ count: 33 }), layout: layouts.safeInteger }, /count is 33.*only 32/],
])('refuses options, leaving no thread or lease: %j', async (options, message) => {
  const threads = watchThreads();
  const files = readdirSync(process.env.FLAKEPOOL_STATE_DIR);
  await expect(createPool(options)).rejects.toThrow(coded('ERR_INVALID_OPTION', message));
  expect(() => getPool(options)).toThrow(coded('ERR_INVALID_OPTION', message));
  await new Promise(setImmediate);
  expect(threads.size).toBe(0);
  expect(readdirSync(process.env.FLAKEPOOL_STATE_DIR)).toEqual(files);
});

test.each([
  [() => hostLease({ count: 0 }), /count/],
  [() => hostLease({ count: 5, among: '0-3' }), /count is 5/],
  [() => hostLease({ among: 3 }), /among cannot be 3/],
  [() => hostLease({ ttlMs: 5 }), /ttlMs/],
  [() => hostLease({ namespace: '' }), /namespace/],
  [() => hostLease({ namespace: 'x'.repeat(65) }), /64 bytes/],
  [() => hostLease({ dir: '' }), /dir/],
  [() => hostLease({ size: 1 }), /no option "size"/],
  [() => hostLease(4), /options object/],
  [() => memoryLease({ count: 1 }), /needs among/],
])('refuses %s', (lease, message) => {
  expect(lease).toThrow(coded('ERR_INVALID_OPTION', message));
});

test('refuses bad arguments, and goes on working', async () => {
  const { pool } = await startPool();
  const refused = (message) => coded('ERR_INVALID_OPTION', message);
  for (const count of [1e12, -1, 1.5, Number.NaN, '5', 5n, undefined]) {
    await expect(pool.take(count)).rejects.toThrow(refused(/count for take/));
    await expect(pool.takeRuns(count)).rejects.toThrow(refused(/count for takeRuns/));
    await expect(pool.takeStrings(count)).rejects.toThrow(refused(/count for takeStrings/));
    expect(() => pool.batches(count)).toThrow(refused(/size for batches/));
  }
  const halfMade = { throwIfAborted() {}, addEventListener() {}, aborted: false };
  for (const signal of [new AbortController(), null, halfMade, Object.create(AbortSignal.prototype)]) {
    for (const method of [pool.take, pool.takeRuns, pool.takeStrings]) {
      await expect(method(1e6, { signal })).rejects.toThrow(refused(/AbortSignal/));
    }
    await expect(pool.nextAsync({ signal })).rejects.toThrow(refused(/AbortSignal/));
    expect(() => pool.stream({ signal })).toThrow(refused(/AbortSignal/));
    expect(() => pool.batches(1, { signal })).toThrow(refused(/AbortSignal/));
  }
  await expect(pool.nextAsync({ timeout: 1 })).rejects.toThrow(refused(/no option "timeout"/));
  expect(() => pool.stream({ format: 'octal' })).toThrow(refused(/"octal"/));
  expect(() => pool.stream({ count: -1 })).toThrow(refused(/count/));
  for (const array of [[], new Uint8Array(8), null]) expect(() => pool.fill(array)).toThrow(refused(/BigUint64Array/));
  expect(await pool.take(0)).toHaveLength(0);
  expect(await pool.take(3)).toHaveLength(3);
});

test('defaults shrink to fit', async () => {
  const { pool } = await startPool({ layout: layouts.mastodon });
  expect(pool.stats().threads).toEqual([{ workerIds: [0], restarts: 0, running: false }]);
  expect((await startPool({ workerIds: ownLease({ among: '5,9' }) })).pool.workerIds).toEqual([5, 9]);
});

test('warns of a layout within a year of its end, to a callback that may use the pool and throw', async () => {
  const emitted = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const layout = defineLayout({ epoch: Date.now() - 1000, bits: { timestamp: 30, worker: 4, sequence: 12 } });
  let id = 0n;
  const onWarning = () => {
    id = pool.next();
    throw new Error('the logger is broken');
  };
  const pool = getPool({ workerIds: ownLease(), layout, onWarning });
  await pool.ready();
  await pool.close();
  expect(id).toBeGreaterThan(0n);
  expect(emitted.mock.calls).toEqual([[coded('ERR_TIME_RANGE', layout.endsAt.toISOString())]]);
  emitted.mockRestore();
});

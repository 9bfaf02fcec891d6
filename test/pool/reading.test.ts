import { setTimeout as sleep } from 'node:timers/promises';
import { runInNewContext } from 'node:vm';
import { describe, expect, test } from 'vitest';
import { attachPool, defineLayout, formatId, parseId } from '../../dist/index.js';
import { coded, ownLease, startPool, timeOf } from '../support/pools.js';
import { seeded } from '../support/random.js';
import { Runs, repeatedId } from '../support/runs.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { writtenOut } from './runs.js';

test.each([
  { count: 32, threads: 2, ringSize: 5000, total: 30_000_000 },
  { count: 7, threads: 3, ringSize: 1024, total: 3_000_000 },
  { count: 1, threads: 1, ringSize: 1, total: 2000 },
  { count: 7, threads: 0, ringSize: 1, total: 3_000_000 },
  { count: 5, threads: undefined, ringSize: undefined, total: 10_000_000 },
])(
  'a mix of all methods gives $total good IDs with $threads threads and rings of $ringSize',
  async ({ count, total, ...options }) => {
    const { pool } = await startPool({ workerIds: ownLease({ count }), ...options });
    const { next, nextString, nextAsync, fill, take, takeRuns, takeStrings, batches, stream } = pool;
    const random = seeded(total);
    const runs = new Runs();
    const methods = [
      (size) => BigUint64Array.from({ length: size % 3000 }, next),
      (size) => BigUint64Array.from({ length: size % 300 }, () => BigInt(nextString())),
      async () => BigUint64Array.of(await nextAsync()),
      (size) => fill(new BigUint64Array(size)),
      (size) => fill(new BigInt64Array(size + 2).subarray(1, -1)),
      (size) => take(size),
      async (size) => writtenOut(await takeRuns(size % 20_000)),
      async (size) => BigUint64Array.from(await takeStrings(size % 5000), BigInt),
      async (size) => (await batches(size + 1).next()).value,
      async (size) => {
        const bytes = Buffer.concat(await stream({ count: size, format: 'uint64le' }).toArray());
        return new BigUint64Array(new Uint8Array(bytes).buffer);
      },
    ];
    while (runs.count < total) {
      const ids = await random.pick(methods)(random.between(0, random.pick([20, total / 100])));
      runs.addAll(ids);
      if (ids.length > 0) expect(timeOf(ids.at(-1))).toBeLessThanOrEqual(Date.now());
    }
    const workerIds = new Set(pool.workerIds);
    expect(workerIds.size).toBe(count);
    for (const [first, last] of runs.list) {
      for (let run = first >> 12n; run <= last >> 12n; run++) {
        if (!workerIds.has(Number(run & 1023n))) expect.fail(`${run << 12n} has another's worker ID`);
      }
    }
    expect(pool.stats().issued).toBe(runs.count);
  },
);

describe('freshness', () => {
  test.each([0, 2])('after idleness, neither the cache nor the rings give an old ID (threads: %i)', async (threads) => {
    const { pool } = await startPool({ threads });
    for (const draw of [pool.next, () => pool.fill(new BigUint64Array(100))[0]]) {
      do pool.next();
      while (pool.stats().buffered === 0);
      await sleep(500);
      const before = Date.now();
      expect(timeOf(draw())).toBeGreaterThanOrEqual(before - 101);
    }
    expect(pool.stats().discarded).toBeGreaterThan(0);
  });

  test('without a thread to keep the beat, a blocking caller gets no old ID from its cache', async () => {
    const clock = scriptedClock();
    clock.freeze();
    const { pool } = await startPool({ threads: 0 }, clock);
    const random = seeded(3);
    for (let step = 0; step < 300; step++) {
      clock.step(random.between(0, 130));
      const ids = [pool.next(), pool.fill(new BigUint64Array(random.between(1, 50)))[0], BigInt(pool.nextString())];
      for (const id of ids) expect(timeOf(id)).toBeGreaterThanOrEqual(clock.now() - 101);
      for (let count = 0; count < 200; count++) pool.next();
    }
  });

  test.each([0, 2])('nothing is older than maxAgeMs, however the clock moves on (threads: %i)', async (threads) => {
    const clock = scriptedClock();
    clock.freeze();
    const { pool } = await startPool({ maxAgeMs: 40, threads }, clock);
    const random = seeded(1);
    for (let step = 0; step < 200; step++) {
      clock.step(random.between(1, 60));
      // Past the cache, which threads have checked by a beat in real time.
      const ids = pool.fill(new BigUint64Array(5000));
      expect(timeOf(ids[0])).toBeGreaterThanOrEqual(clock.now() - 41);
      expect(timeOf(ids.at(-1))).toBeLessThanOrEqual(clock.now());
    }
  });

  test('going idle does not throw away the current tick', async () => {
    const layout = defineLayout({ epoch: 0, tickMs: 60_000, bits: { timestamp: 30, sequence: 2 } });
    const clock = scriptedClock();
    clock.freeze();
    const { pool } = await startPool({ layout, onExhausted: 'throw' }, clock);
    const first = pool.next();
    await sleep(500);
    expect([pool.next(), pool.next(), pool.next()]).toEqual([first + 1n, first + 2n, first + 3n]);
  });
});

describe('single IDs spread over id % 16', () => {
  // With 15 degrees of freedom, an even spread passes 60 less than once in a million runs.
  function chiSquare(ids) {
    const counts = Array(16).fill(0);
    for (const id of ids) counts[Number(id % 16n)]++;
    return counts.reduce((sum, count) => sum + (count - ids.length / 16) ** 2 / (ids.length / 16), 0);
  }

  test('at ten requests a second, and are fresh', async () => {
    const { pool } = await startPool();
    const ids = [];
    while (ids.length < 48) {
      const before = Date.now();
      ids.push(pool.next());
      expect(timeOf(ids.at(-1))).toBeGreaterThanOrEqual(before - 101);
      await sleep(100);
    }
    expect(chiSquare(ids)).toBeLessThan(60);
  });

  test.each(['next', 'nextAsync', 'takeStrings'])('from %s, each after a whole run went in a batch', async (method) => {
    const clock = scriptedClock();
    clock.freeze();
    // With two threads, passing over a late ring could leave the frozen tick too few IDs.
    const { pool } = await startPool({ threads: 1 }, clock);
    const ids = [];
    while (ids.length < 320) {
      clock.step(1000);
      // Until the next beat a batch may start in the cache, and so end short of a run's end.
      let last = (await pool.take(4096)).at(-1);
      while (last % 4096n !== 4095n) last = (await pool.take(4096 + 4095 - Number(last % 4096n))).at(-1);
      ids.push(BigInt(await (method === 'takeStrings' ? pool.takeStrings(1) : pool[method]())));
    }
    expect(chiSquare(ids)).toBeLessThan(60);
  });

  test.each([
    ['a small batch in the same tick', [15], 5],
    ['a batch that leaves the end of a run', [2000, 2000], 1000],
    ['batches that come from the cache', Array(40).fill(32), 1000],
    ['a large batch in the same tick', [8192], 1000],
  ])('each after %s', async (_, sizes, stepMs) => {
    const clock = scriptedClock();
    clock.freeze();
    const { pool } = await startPool({ threads: 0 }, clock);
    const ids = [];
    while (ids.length < 640) {
      clock.step(stepMs);
      for (const size of sizes) pool.fill(new BigUint64Array(size));
      ids.push(pool.next());
    }
    expect(chiSquare(ids)).toBeLessThan(60);
  });

  test.each(['wait', 'throw'])('at one a tick, under the shortest maxAgeMs and %s', async (onExhausted) => {
    const clock = scriptedClock();
    clock.freeze();
    const { pool } = await startPool({ threads: 0, maxAgeMs: 10, onExhausted }, clock);
    const ids = Array.from({ length: 3000 }, () => {
      clock.step(1);
      return pool.next();
    });
    expect(chiSquare(ids)).toBeLessThan(60);
  });

  test('without skipping any while they use up every tick', async () => {
    const layout = defineLayout({ epoch: 0, tickMs: 10, bits: { timestamp: 40, sequence: 10 } });
    const clock = scriptedClock();
    clock.freeze();
    const { pool } = await startPool({ layout, threads: 0, onExhausted: 'throw' }, clock);
    while (pool.next() % 1024n !== 1023n);
    for (let tick = 0; tick < 20; tick++) {
      clock.step(10);
      expect(new Set(Array.from({ length: 1024 }, pool.next)).size).toBe(1024);
    }
  });

  test('each after two small batches', async () => {
    const clock = scriptedClock();
    clock.freeze();
    const { pool } = await startPool({}, clock);
    const ids = [];
    while (ids.length < 320) {
      // A new reader each time, as after a lull that has emptied the cache.
      const reader = attachPool(pool.share());
      clock.step(1000);
      for (let batch = 0; batch < 2; batch++) await reader.take(256);
      clock.step(1);
      ids.push(reader.next());
    }
    expect(chiSquare(ids)).toBeLessThan(60);
  });
});

describe('overlapping calls', () => {
  test('single IDs are served during a long take, which can be aborted', async () => {
    const { pool } = await startPool({ workerIds: ownLease({ count: 1 }) });
    const controller = new AbortController();
    const long = pool.take(200_000_000, { signal: controller.signal });
    const runs = new Runs();
    for (let round = 0; round < 20; round++) {
      runs.add(await pool.nextAsync());
      runs.add(pool.next());
      runs.addAll(await pool.take(1000));
    }
    const reason = new Error('enough');
    controller.abort(reason);
    await expect(long).rejects.toBe(reason);
    await expect(pool.nextAsync({ signal: controller.signal })).rejects.toBe(reason);
    await expect(pool.takeStrings(0, { signal: controller.signal })).rejects.toBe(reason);
    runs.add(pool.next());
  });

  test("one pool's long take does not starve another pool", async () => {
    const busy = (await startPool({ workerIds: ownLease({ count: 256 }), ringSize: 2 ** 22 })).pool;
    const { pool } = await startPool();
    const controller = new AbortController();
    const long = busy.take(100_000_000, { signal: controller.signal }).catch(() => 'aborted');
    for (let round = 0; round < 3; round++) await pool.nextAsync();
    controller.abort();
    expect(await long).toBe('aborted');
  });

  test('a thousand at once repeat nothing', async () => {
    const { pool } = await startPool();
    const random = seeded(2);
    const sizes = Array.from({ length: 1000 }, () => random.between(0, random.pick([3, 10_000])));
    const lists = await Promise.all(
      sizes.map(async (size) => {
        const runs = new Runs();
        runs.addAll(await pool.take(size));
        expect(runs.count).toBe(size);
        return runs.list;
      }),
    );
    expect(repeatedId(...lists)).toBeUndefined();
  });
});

test('a very wide sequence is entered near its start', async () => {
  const layout = defineLayout({ epoch: '2024-01-01T00:00:00Z', tickMs: 1000, bits: { timestamp: 31, sequence: 32 } });
  const { pool } = await startPool({ layout });
  expect(layout.decode(pool.next()).sequence).toBeLessThan(16_384);
});

test.each(['decimal', 'hex', 'base32', 'base62'])('takeStrings writes %s', async (format) => {
  const { pool } = await startPool();
  const before = pool.next();
  const texts = await pool.takeStrings(5000, { format });
  const ids = texts.map((text) => parseId(text, format));
  expect(ids.map((id) => formatId(id, format))).toEqual(texts);
  const runs = new Runs();
  for (const id of [before, ...ids, pool.next()]) runs.add(id);
  await expect(pool.takeStrings(1, { format: 'uint64le' })).rejects.toThrow(coded('ERR_INVALID_OPTION', /base62/));
});

test('fill takes an array from another realm', async () => {
  const { pool } = await startPool();
  const array = runInNewContext('new BigInt64Array(50)');
  expect(pool.fill(array)).toBe(array);
  expect(array[49]).toBeGreaterThan(array[0]);
});

test('stats is plain JSON that follows the pool', async () => {
  const { pool } = await startPool({ workerIds: '10-14' });
  pool.next();
  await pool.take(99);
  const stats = pool.stats();
  expect(JSON.parse(JSON.stringify(stats))).toEqual({
    issued: 100,
    prefetched: 0,
    buffered: expect.any(Number),
    discarded: expect.any(Number),
    exhaustedTicks: 0,
    waits: expect.any(Number),
    leadMs: 0,
    clockSteps: 0,
    leaseEndsAt: expect.any(Number),
    threads: [
      { workerIds: [10, 11, 12], restarts: 0, running: false },
      { workerIds: [13, 14], restarts: 0, running: false },
    ],
  });
  expect(stats.leaseEndsAt).toBeGreaterThan(Date.now());
});

test('close settles pending calls, ends the threads, and is final', async () => {
  const { pool, threads } = await startPool({ workerIds: ownLease({ count: 1 }), threads: 1 });
  pool.next();
  const pending = expect(pool.take(100_000_000)).rejects.toThrow(coded('ERR_CLOSED'));
  pool.next();
  const closing = pool[Symbol.asyncDispose]();
  expect(pool.next).toThrow(coded('ERR_CLOSED'));
  await Promise.all([pending, closing, pool.close()]);
  expect(threads.size).toBe(0);
  expect(pool.share).toThrow(coded('ERR_CLOSED'));
  expect(() => pool.fill(new BigUint64Array(0))).toThrow(coded('ERR_CLOSED'));
  for (const call of [pool.ready(), pool.nextAsync(), pool.take(0), pool.takeRuns(0), pool.takeStrings(1)]) {
    await expect(call).rejects.toThrow(coded('ERR_CLOSED'));
  }
  expect(pool.stats()).toMatchObject({ buffered: 0, leaseEndsAt: null });
  expect(pool.workerIds).toEqual([]);
});

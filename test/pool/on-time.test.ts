// Which tick an ID carries, by policy and load.

import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { attachPool, defineLayout, layouts } from '../../dist/index.js';
import { eventually } from '../support/load.js';
import { frozenPool, ownLease, startPool, timeOf } from '../support/pools.js';
import { root } from '../support/process.js';
import { seeded } from '../support/random.js';

/** Each gives the first of `size` IDs, or one ID. */
const methods = {
  next: (reader) => reader.next(),
  nextString: (reader) => BigInt(reader.nextString()),
  nextAsync: (reader) => reader.nextAsync(),
  fill: (reader, size) => reader.fill(new BigUint64Array(size))[0],
  take: async (reader, size) => (await reader.take(size))[0],
  takeRuns: async (reader, size) => (await reader.takeRuns(size))[0].first,
  takeStrings: async (reader, size) => BigInt((await reader.takeStrings(size))[0]),
  batches: async (reader, size) => (await reader.batches(size).next()).value[0],
  stream: async (reader, count) => (await reader.stream({ count, format: 'uint64le' }).toArray())[0].readBigUInt64LE(),
};

describe('under light load', () => {
  test.each([
    {},
    { threads: 0 },
    { threads: 2 },
    { maxAgeMs: 10 },
    { maxAgeMs: 0, onExhausted: 'throw' },
    { maxAgeMs: 0, onExhausted: 'borrow' },
  ])('every method gives the present tick, with %j', async (options) => {
    const { pool, clock } = await frozenPool(options);
    const readers = [pool, attachPool(pool.share())];
    const random = seeded(1);
    for (let call = 0; call < 400; call++) {
      clock.step(random.pick([0, 1, 1, 2, 7, 40, 300]));
      const name = random.pick(Object.keys(methods));
      const id = await methods[name](random.pick(readers), random.between(1, 20));
      expect(timeOf(id), name).toBe(clock.now());
    }
  });

  test('two replicas that are asked in turn give no ID below one from an earlier millisecond', async () => {
    const script = `import { createPool, hostLease } from 'flakepool';
      const pool = await createPool({ workerIds: hostLease() });
      process.stdin.on('data', () => console.log(pool.nextString()));`;
    const replicas = [0, 1].map(() => {
      const child = spawn(process.execPath, ['--input-type=module', '-e', script], { cwd: root });
      onTestFinished(() => void child.stdin.end());
      return { child, lines: createInterface({ input: child.stdout })[Symbol.asyncIterator]() };
    });
    const random = seeded(2);
    let [last, outOfOrder] = [0n, 0];
    for (let request = 0; request < 600; request++, await sleep(3)) {
      const { child, lines } = random.pick(replicas);
      child.stdin.write('?');
      const id = BigInt((await lines.next()).value);
      if (id <= last) outOfOrder++;
      last = id;
    }
    expect(outOfOrder).toBe(0);
  });

  test('a call that the present tick cannot hold goes back only as far as it must', async () => {
    const { pool, clock } = await frozenPool({ workerIds: ownLease({ count: 1 }) });
    for (const [count, ticksBack] of [
      [4096, 0],
      [4097, 1],
      [3 * 4096, 2],
    ]) {
      clock.step(30);
      const ids = await pool.take(count);
      expect([timeOf(ids[0]), timeOf(ids.at(-1))]).toEqual([clock.now() - ticksBack, clock.now()]);
      clock.step(2);
      expect(timeOf(pool.next())).toBe(clock.now());
    }
  });

  test.each(['throw', 'borrow'])('%s saves past ticks for a burst', async (onExhausted) => {
    const { pool, clock } = await frozenPool({ workerIds: ownLease({ count: 1 }), onExhausted });
    clock.step(1000);
    expect(timeOf(pool.next())).toBe(clock.now() - 40);
  });

  test('IDs that a reader skips do not have to pass through a ring', async () => {
    const options = { layout: layouts.mastodon, ringSize: 4, threads: 1, timeoutMs: 40 };
    for (const onExhausted of ['wait', 'throw']) {
      const { pool } = await startPool({ ...options, onExhausted });
      for (let call = 0; call < 10; call++, await sleep(10)) pool.next();
      expect(pool.stats().discarded).toBeLessThan(1000);
    }
  });
});

test('a reader at the ceiling gets the ticks that it missed, and the present again once it slows down', async () => {
  const { pool, clock } = await frozenPool({ workerIds: ownLease({ count: 1 }), threads: 0 });
  const ids = new BigUint64Array(4096);
  for (let tick = 0; tick < 100; tick++, clock.step(1)) pool.fill(ids);
  clock.step(20);
  expect(timeOf(pool.fill(ids)[0])).toBe(clock.now() - 20);
  clock.step(100);
  expect(timeOf(pool.fill(ids)[0])).toBe(clock.now());
});

test('at 49% of the ceiling, IDs carry the present tick within 200 ms of a time at the ceiling', async () => {
  const { pool, clock } = await frozenPool({ workerIds: ownLease({ count: 1 }), threads: 0 });
  for (let tick = 0; tick < 130; tick++, clock.step(1)) pool.fill(new BigUint64Array(4096));
  for (let tick = 0; tick < 200; tick++, clock.step(1)) pool.fill(new BigUint64Array(2000));
  expect(timeOf(pool.next())).toBe(clock.now());
});

test('when heavy load has ended, IDs carry the present tick again', async () => {
  const { pool } = await startPool();
  while (pool.stats().threads.some(({ running }) => !running)) await pool.take(10_000);
  await eventually(() => pool.next() && pool.stats().threads.every(({ running }) => !running));
  for (let call = 0; call < 20; call++, await sleep(2)) {
    const beforeMs = Date.now();
    expect(timeOf(pool.next())).toBeGreaterThanOrEqual(beforeMs);
  }
});

test.each(['wait', 'borrow'])('with maxAgeMs: 0 and %s, no ID is older than its call at any load', async (policy) => {
  const { pool, threads } = await startPool({ workerIds: ownLease({ count: 1 }), maxAgeMs: 0, onExhausted: policy });
  const random = seeded(3);
  for (const endMs = Date.now() + 600; Date.now() < endMs; ) {
    if (random.chance(0.1)) await sleep(random.between(1, 5));
    const beforeMs = Date.now();
    const id = await random.pick(Object.values(methods))(pool, random.between(1, 20_000));
    expect(timeOf(id)).toBeGreaterThanOrEqual(beforeMs);
  }
  expect([threads.size, pool.stats().threads]).toEqual([0, []]);
});

test.each([
  [1, 1],
  [2, 1],
  [1, 16],
])('single IDs spread over id % 16 when %i ms pass between calls for %i', async (stepMs, perTick) => {
  const { pool, clock } = await frozenPool({ threads: 0 });
  const counts = Array(16).fill(0);
  for (let call = 0; call < 1600; call++, clock.step(stepMs)) {
    counts[Number(Array.from({ length: perTick }, pool.next)[0] % 16n)]++;
  }
  // With 15 degrees of freedom, an even spread passes 60 less than once in a million runs.
  expect(counts.reduce((sum, count) => sum + (count - 100) ** 2 / 100, 0)).toBeLessThan(60);
});

test.each([
  ["another reader's batch", 1, true],
  ['its own batch, with long ticks', 10, false],
])('single IDs spread over id % 16 in a tick that starts with %s', async (_, tickMs, hasOwnReader) => {
  const { pool, clock } = await frozenPool({ threads: 0, layout: defineLayout({ ...layouts.snowflake, tickMs }) });
  const reader = hasOwnReader ? attachPool(pool.share()) : pool;
  const counts = Array(16).fill(0);
  for (let call = 0; call < 800; call++, clock.step(10)) {
    pool.fill(new BigUint64Array(2000));
    counts[Number(reader.next() % 16n)]++;
  }
  expect(counts.reduce((sum, count) => sum + (count - 50) ** 2 / 50, 0)).toBeLessThan(60);
});

test.each([0, 2])('a long tick is not spent by 200 readers that each take %i IDs and then one', async (size) => {
  const layout = defineLayout({ ...layouts.snowflake, tickMs: 10 });
  const { pool } = await frozenPool({ layout, workerIds: ownLease({ count: 1 }), threads: 0, timeoutMs: 50 });
  for (let count = 0; count < 200; count++) {
    const reader = attachPool(pool.share());
    reader.fill(new BigUint64Array(size));
    reader.next();
  }
  expect(pool.stats().exhaustedTicks).toBe(0);
});

// Threads come with heavy load and go with it.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { attachPool, defineLayout, layouts } from '../../dist/index.js';
import { IdCache } from '../../dist/pool/reader/cache.js';
import { sleepSync } from '../../dist/time.js';
import { eventually } from '../support/load.js';
import { ownLease, startPool } from '../support/pools.js';
import { runScript } from '../support/process.js';
import { Runs } from '../support/runs.js';
import { scriptedClock } from '../support/scripted-clock.js';

const running = (pool) => pool.stats().threads.map((thread) => thread.running);

/** Draws without ever yielding, until nine tenths of 400,000 IDs in a row have come through the rings. */
function drawUntilPrefetched(pool, runs) {
  const ids = new BigUint64Array(1000);
  for (const endMs = Date.now() + 30_000; Date.now() < endMs; ) {
    const before = pool.stats().prefetched;
    for (let batch = 0; batch < 400; batch++) runs.addAll(pool.fill(ids));
    if (pool.stats().prefetched - before >= 360_000) return;
  }
  expect.fail('The rings never took over.');
}

test.each([
  ['one ID every 10 ms', (pool) => pool.next(), 10],
  ['10,000 IDs a second', (pool) => Array.from({ length: 100 }, pool.next), 10],
  ['bursts with rests between them', (pool) => pool.fill(new BigUint64Array(100_000)), 250],
])('%s starts no thread, and discards little', async (_, draw, pauseMs) => {
  const { pool, threads } = await startPool();
  for (const endMs = Date.now() + 1200; Date.now() < endMs; await sleep(pauseMs)) draw(pool);
  const { issued, prefetched, discarded } = pool.stats();
  expect([threads.size, prefetched, running(pool)]).toEqual([0, 0, [false, false]]);
  expect(discarded).toBeLessThan(issued / 5);
});

test('threads go on under heavy load whose readers each live for a moment', async () => {
  const { pool } = await startPool();
  drawUntilPrefetched(pool, new Runs());
  const [handle, ids] = [pool.share(), new BigUint64Array(4000)];
  const drawFor = (ms) => {
    for (const endMs = Date.now() + ms; Date.now() < endMs; sleepSync(1)) attachPool(handle).fill(ids);
  };
  drawFor(500);
  const before = pool.stats().prefetched;
  drawFor(500);
  expect(pool.stats().prefetched).toBeGreaterThan(before);
});

test.each([undefined, 2])('threads follow the load of a caller that never yields (threads: %s)', async (count) => {
  const { pool, threads, warnings } = await startPool({ threads: count });
  const runs = new Runs();
  for (let episode = 0; episode < 3; episode++) {
    drawUntilPrefetched(pool, runs);
    // Light load goes on meanwhile.
    for (; running(pool).includes(true); sleepSync(10)) runs.add(pool.next());
    sleepSync(120);
    runs.add(pool.next());
    const { discarded, prefetched } = pool.stats();
    for (let call = 0; call < 20; call++, sleepSync(10)) runs.add(pool.next());
    expect(pool.stats().prefetched).toBe(prefetched);
    expect(pool.stats().discarded - discarded).toBeLessThan(20);
  }
  await sleep(20);
  expect([threads.size, warnings]).toEqual([2, []]);
});

test('a low ceiling counts as heavy load too', async () => {
  const { pool } = await startPool({ layout: layouts.safeInteger, workerIds: ownLease({ count: 1 }) });
  for (const endMs = Date.now() + 30_000; pool.stats().prefetched === 0 && Date.now() < endMs; ) await pool.take(1000);
  expect(pool.stats().prefetched).toBeGreaterThan(0);
});

test('threads that load started are retired after a long rest, and others take their place', async () => {
  const { pool, threads, warnings } = await startPool();
  const runs = new Runs();
  drawUntilPrefetched(pool, runs);
  await sleep(20);
  expect(threads.size).toBe(2);
  await eventually(() => threads.size === 0);
  drawUntilPrefetched(pool, runs);
  await sleep(20);
  expect([threads.size, warnings]).toEqual([2, []]);
  expect(pool.stats().threads.map(({ restarts }) => restarts)).toEqual([0, 0]);
});

test.each([
  ['threads: 0, under heavy load,', '0', 5_000_000, 0],
  ['a default pool, under light load,', 'undefined', 1, 2],
])('%s never loads piscina', async (_, threads, count, listed) => {
  const { stdout, stderr } = await runScript(`
    import { createRequire } from 'node:module';
    import { createPool } from 'flakepool';
    const pool = await createPool({ workerIds: '60-61', threads: ${threads} });
    await pool.take(${count});
    const loaded = Object.keys(createRequire(import.meta.url).cache).filter((path) => path.includes('piscina'));
    console.log(loaded.length, pool.stats().prefetched, pool.stats().threads.length);`);
  expect([stdout, stderr]).toEqual([`0 0 ${listed}\n`, '']);
});

test('no async call loads piscina, which takes tens of milliseconds', async () => {
  const { stdout, stderr } = await runScript(`
    import Module from 'node:module';
    import { createPool } from 'flakepool';
    const load = Module._load;
    Error.stackTraceLimit = 50;
    Module._load = (name, ...rest) => {
      if (name === 'piscina' && !globalThis.stack) globalThis.stack = new Error().stack;
      return load(name, ...rest);
    };
    const pool = await createPool({ workerIds: '64-65' });
    while (pool.stats().prefetched === 0) await pool.take(1000);
    console.log(stack);`);
  expect([stdout, stderr]).toEqual([expect.stringContaining('findThreadFiles'), '']);
  expect(stdout).not.toMatch(/Supply|CallQueue/);
});

test('a process whose load has ended exits without close()', async () => {
  const script = `import { createPool } from 'flakepool';
    const pool = await createPool({ workerIds: '62-63' });
    while (pool.stats().prefetched === 0) pool.fill(new BigUint64Array(100_000));`;
  expect(await runScript(script)).toMatchObject({ code: 0, stderr: '' });
});

test.each([
  ['2 a second', 500, 1, 1, 1],
  ['10,000 a second, each with its own tick', 1, 10, 1, 2],
  ['10,000 a second, from saved past ticks', 10, 100, 38, 54],
  ['a burst every half second', 500, 8000, 1, 1000],
  ['a reader at the ceiling, between naps of its thread', 12, 12 * 4096, 38, 23_000],
])('a cache for %s is refilled with a fitting number', (_, gapMs, count, freshForMs, largest) => {
  const cache = new IdCache({ written: { add() {} }, discarded: { add() {} } });
  let most = 0;
  for (let nowMs = 1000; nowMs < 3000; nowMs += gapMs) {
    if (gapMs >= freshForMs) cache.discard(cache.size);
    for (let drawn = 0; drawn < count; drawn++, cache.position++) {
      if (cache.size > 0) continue;
      cache.settle();
      cache.restock(Math.max(cache.refillSize(nowMs, freshForMs), 1), false);
      most = Math.max(most, cache.size);
    }
  }
  expect(most).toBeLessThanOrEqual(largest);
  expect(most).toBeGreaterThan(0.8 * largest);
});

test('eight readers that want half of a small tick all get their share', async () => {
  const layout = defineLayout({ epoch: 0, tickMs: 1000, bits: { timestamp: 40, sequence: 10 } });
  const clock = scriptedClock();
  clock.freeze();
  clock.step(1000 - (clock.now() % 1000));
  const { pool } = await startPool({ layout, threads: 0, onExhausted: 'throw' }, clock);
  const readers = Array.from({ length: 8 }, () => attachPool(pool.share()));
  const drawAll = () => readers.flatMap(({ next }) => Array.from({ length: 30 }, next));
  const before = drawAll();
  clock.step(6);
  expect(new Set([...before, ...drawAll()]).size).toBe(480);
});

test('a cache stays small while skipping to spread single IDs throws its rest away', async () => {
  const clock = scriptedClock();
  clock.freeze();
  const { pool } = await startPool({ threads: 0 }, clock);
  for (let call = 0; call < 500; call++, clock.step(5)) {
    pool.fill(new BigUint64Array(15));
    pool.next();
  }
  const { issued, discarded } = pool.stats();
  expect(discarded).toBeLessThan(2 * issued);
});

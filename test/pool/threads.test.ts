import { once } from 'node:events';
import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { describe, expect, onTestFinished, test } from 'vitest';
import { attachPool, createPool, layouts } from '../../dist/index.js';
import { sleepSync } from '../../dist/time.js';
import { eventually } from '../support/load.js';
import { coded, ownLease, startPool, watchThreads } from '../support/pools.js';
import { root } from '../support/process.js';
import { seeded } from '../support/random.js';
import { Runs, repeatedId } from '../support/runs.js';
import { scriptedClock } from '../support/scripted-clock.js';

const { decode } = layouts.snowflake;
const sharedWord = () => new Int32Array(new SharedArrayBuffer(4));

function startReader(pool, seed) {
  const workerData = { handle: pool.share(), seed, stop: sharedWord(), progress: sharedWord() };
  const thread = new Worker(new URL('./attached-reader.js', import.meta.url), { workerData });
  const runs = [];
  thread.on('message', (lot) => runs.push(...lot));
  const exited = once(thread, 'exit');
  const rounds = () => Atomics.load(workerData.progress, 0);
  return {
    thread,
    runs,
    rounds,
    async advance() {
      const seen = rounds();
      while (rounds() < seen + 2) await Promise.race([sleep(2), exited]);
    },
    stop() {
      Atomics.store(workerData.stop, 0, 1);
      return exited;
    },
  };
}

describe('producer threads', () => {
  test('killed again and again under load are replaced, and nothing repeats', async () => {
    const { pool, threads, warnings } = await startPool({
      workerIds: ownLease({ count: 8 }),
      threads: 2,
      onExhausted: 'borrow',
    });
    const random = seeded(1);
    const runs = new Runs();
    let reading = true;
    const reader = (async () => {
      while (reading) runs.addAll(await pool.take(random.between(1, 100_000)));
    })();
    for (let kill = 0; kill < 16; kill++) {
      await sleep(random.between(0, 30));
      const victims = kill % 4 === 3 ? [...threads] : [random.pick([...threads])];
      await Promise.all(victims.map((thread) => thread.terminate()));
      await sleep(0);
      await eventually(() => pool.stats().threads.every(({ running }) => running));
    }
    reading = false;
    await reader;
    const workerIds = new Set(
      (await pool.take(1_000_000)).filter((id) => id % 4096n === 0n).map((id) => (id >> 12n) & 1023n),
    );
    expect(workerIds.size).toBe(8);
    expect(pool.stats().threads.reduce((sum, { restarts }) => sum + restarts, 0)).toBe(20);
    expect(warnings).toEqual(Array(20).fill(coded('ERR_THREAD_START', /being replaced/)));
    expect(threads.size).toBe(2);
  });

  test("a replacement starts above its predecessor's last tick", async () => {
    const clock = scriptedClock();
    clock.freeze();
    const { pool, threads } = await startPool(
      { workerIds: ownLease({ count: 1 }), threads: 1, onExhausted: 'borrow' },
      clock,
    );
    const before = await pool.take(5 * 4096);
    await [...threads][0].terminate();
    // A new reader has no floor of its own to hide a repeat behind.
    const [after] = await attachPool(pool.share()).take(100);
    expect(decode(after).timestamp).toBe(decode(before.at(-1)).timestamp + 1);
  });

  test("readers mint a stopped thread's slice themselves", async () => {
    const { pool, threads } = await startPool({ workerIds: [20, 21], threads: 2 });
    // With no await, the dispatcher cannot learn of this, and the thread just seems to have stopped.
    [...threads][0].terminate();
    const ids = pool.fill(new BigUint64Array(2_000_000)).subarray(-200_000);
    expect(new Set(ids.filter((id) => id % 4096n === 0n).map((id) => (id >> 12n) & 1023n))).toEqual(
      new Set([20n, 21n]),
    );
  });

  test('a stopped thread does not keep the others from borrowing', async () => {
    const clock = scriptedClock();
    clock.freeze();
    const { pool, threads } = await startPool(
      { workerIds: ownLease({ count: 2 }), threads: 2, onExhausted: 'borrow' },
      clock,
    );
    [...threads][0].terminate();
    expect(decode(pool.fill(new BigUint64Array(500_000)).at(-1)).timestamp).toBeGreaterThan(clock.now() + 50);
  });

  test.each([2, undefined])('that keep dying are warned of once, and come back later (threads: %s)', async (count) => {
    let killing = true;
    const { pool, threads, warnings } = await startPool({ threads: count });
    watchThreads((thread) => killing && thread.terminate());
    for (const thread of threads) thread.terminate();
    const failing = coded('ERR_THREAD_START', /3 times in a row/);
    const runs = new Runs();
    while (pool.stats().threads.some(({ restarts }) => restarts < 3)) runs.addAll(await pool.take(100_000));
    await expect(createPool({ workerIds: ownLease(), threads: 2, onWarning() {} })).rejects.toThrow(failing);
    expect(warnings.filter(({ message }) => !message.includes('being replaced'))).toEqual([failing]);
    killing = false;
    while (!pool.stats().threads.every(({ running }) => running)) runs.addAll(await pool.take(100_000));
  });

  /** The package, with one of the files that threads load replaced. */
  async function brokenCopy(file, source) {
    const dir = mkdtempSync(join(tmpdir(), 'flakepool-broken-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    for (const name of ['dist', 'package.json']) cpSync(join(root, name), join(dir, name), { recursive: true });
    symlinkSync(join(root, 'node_modules'), join(dir, 'node_modules'));
    writeFileSync(join(dir, 'dist/pool/producer', file), source);
    return import(pathToFileURL(join(dir, 'dist/index.js')).href);
  }

  test.each([
    ['cannot load', 'throw new Error("no such luck");', /no such luck/],
    ['has no task', 'export {};', /No handler/],
    ['fails its task', 'export default () => { throw new Error("bad task"); };', /bad task/],
    ['exits', 'export default () => process.exit(7);', /code.* 7/],
  ])('a thread that %s fails createPool, leaving no thread or lease', async (_, source, reason) => {
    const threads = watchThreads();
    const broken = await brokenCopy('producer-thread.js', source);
    const workerIds = ownLease({ among: '0-1', ttlMs: 600_000 });
    await expect(broken.createPool({ workerIds, threads: 2, onWarning() {} })).rejects.toThrow(
      coded('ERR_THREAD_START', reason),
    );
    expect(threads.size).toBe(0);
    expect((await startPool({ workerIds })).pool.workerIds).toEqual([0, 1]);
  });

  test('that crash holding an allotment fail no call, and are warned of once', async () => {
    const crashing = `import { Control } from '../memory/control.js';
      export default ({ memory, sliceIndex }) => {
        const slice = new Control(memory).slices[sliceIndex];
        slice.rounds.move();
        slice.setState('running');
        slice.setUnpublished(slice.position() + 2n ** 50n);
        throw new Error('crash');
      };`;
    const warnings = [];
    const broken = await brokenCopy('producer-thread.js', crashing);
    const pool = broken.getPool({ workerIds: ownLease(), onWarning: (warning) => warnings.push(warning) });
    onTestFinished(pool.close);
    const runs = new Runs();
    runs.addAll(pool.fill(new BigUint64Array(8_000_000)));
    while (warnings.length === 0) runs.addAll(await pool.take(100_000));
    runs.addAll(await pool.take(2_000_000));
    expect(warnings).toEqual([coded('ERR_THREAD_START', /3 times in a row \(crash\)/)]);
  });
});

describe('attached readers', () => {
  test.each([0, 2])('terminated at any moment block nobody, and nothing repeats (threads: %i)', async (threads) => {
    const { pool } = await startPool({ workerIds: ownLease({ count: 64 }), threads, ringSize: 20_000 });
    const random = seeded(2);
    const steady = startReader(pool, 0);
    const own = new Runs();
    const victims = [];
    for (let seed = 1; seed <= 12; seed++) {
      const victim = startReader(pool, seed);
      victims.push(victim);
      await victim.advance();
      own.addAll(await pool.take(random.between(1, 200_000)));
      await victim.thread.terminate();
      await steady.advance();
    }
    expect(await steady.stop()).toEqual([0]);
    const lists = [own.list, steady.runs, ...victims.map(({ runs }) => runs)];
    expect(lists.filter((list) => list.length > 0).length).toBeGreaterThan(10);
    expect(repeatedId(...lists)).toBeUndefined();
  });

  test("go on while the pool's own thread is blocked for longer than a host lease, and thread 0 is dead", async () => {
    const { pool, threads, warnings } = await startPool({ workerIds: ownLease({ ttlMs: 600 }), threads: 2 });
    const reader = startReader(pool, 0);
    await reader.advance();
    [...threads][0].terminate();
    sleepSync(1200);
    const rounds = reader.rounds();
    sleepSync(500);
    expect(reader.rounds()).toBeGreaterThan(rounds);
    expect(pool.stats().leaseEndsAt).toBeGreaterThan(Date.now() - 500);
    expect(await reader.stop()).toEqual([0]);
    expect(warnings.filter(({ code }) => code !== 'ERR_THREAD_START')).toEqual([]);
  });

  /** A reader of a pool whose own thread has been terminated, with its producers running and the cache stocked. */
  async function orphan(lease) {
    const source = `import(${JSON.stringify(pathToFileURL(join(root, 'dist/index.js')))}).then(async (flakepool) => {
      const workerIds = flakepool.${lease}({ among: '50-51', ttlMs: 400 });
      const pool = await flakepool.createPool({ workerIds, threads: 2, timeoutMs: 1000 });
      require('node:worker_threads').parentPort.postMessage(pool.share());
      setInterval(() => {}, 1000);
    })`;
    const owner = new Worker(source, { eval: true });
    const reader = attachPool((await once(owner, 'message'))[0]);
    for (let count = 0; count < 1000; count++) reader.next();
    await owner.terminate();
    await sleep(700);
    return reader;
  }

  test("keep a host lease going after the pool's own thread is terminated, with fresh IDs", async () => {
    const reader = await orphan('hostLease');
    const beforeMs = Date.now();
    expect(decode(reader.next()).timestamp).toBeGreaterThanOrEqual(beforeMs - 101);
    expect(decode((await reader.take(5_000_000)).at(-1)).timestamp).toBeGreaterThan(beforeMs + 400);
  });

  test('fail with ERR_LEASE_EXPIRED then, if the lease is one that they cannot renew', async () => {
    const reader = await orphan('memoryLease');
    await expect(reader.nextAsync()).rejects.toThrow(coded('ERR_LEASE_EXPIRED', /own thread has ended/));
  });

  test('start the threads by their own load', async () => {
    const { pool } = await startPool();
    const reader = startReader(pool, 0);
    await eventually(() => pool.stats().prefetched > 0);
    expect(await reader.stop()).toEqual([0]);
  });

  test('get ERR_CLOSED when the pool closes', async () => {
    const { pool } = await startPool();
    const reader = startReader(pool, 0);
    await reader.advance();
    const failed = expect(once(reader.thread, 'exit')).rejects.toThrow(/pool is closed/);
    const stopped = expect(reader.advance().then(reader.advance).then(reader.stop)).rejects.toThrow(/pool is closed/);
    await Promise.all([pool.close(), failed, stopped]);
  });

  test('refuse what is not a live handle', async () => {
    const { pool } = await startPool();
    const handle = pool.share();
    expect(attachPool(structuredClone(handle)).next()).toBeGreaterThan(0n);
    const refused = (message) => coded('ERR_INVALID_OPTION', message);
    for (const other of [undefined, {}, pool]) expect(() => attachPool(other)).toThrow(refused(/pool.share\(\)/));
    expect(() => attachPool(JSON.parse(JSON.stringify(handle)))).toThrow(refused(/lost its shared memory/));
    expect(() => attachPool({ ...handle, flakepoolHandle: 1 })).toThrow(refused(/another release/));
  });
});

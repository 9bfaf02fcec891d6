import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createPool, getPool, hostLease, layouts, memoryLease } from '../../dist/index.js';
import { defineLease } from '../../dist/lease/lease.js';
import { recordAfter } from '../../dist/lease/protocol/records.js';
import { HostStore } from '../../dist/lease/stores/host/store.js';
import { openPool } from '../../dist/pool/pool.js';
import { sleepSync } from '../../dist/time.js';
import { coded, ownLease, startPool, timeOf, watchThreads } from '../support/pools.js';
import { Runs } from '../support/runs.js';
import { scriptedClock } from '../support/scripted-clock.js';

test.each([hostLease, memoryLease])('a blocking loop that outlasts a %o keeps getting IDs', async (lease) => {
  const { pool } = await startPool({ workerIds: lease({ among: '0-3', ttlMs: 300, namespace: randomUUID() }) });
  const runs = new Runs();
  const endMs = Date.now() + 1200;
  while (Date.now() < endMs) runs.add(pool.next());
  expect(timeOf(runs.list.at(-1)[1])).toBeGreaterThan(endMs - 300);
  expect(pool.workerIds).toEqual([0, 1, 2, 3]);
});

test.each([hostLease, memoryLease])('a blocking call that borrows past a %o renews it', async (lease) => {
  const clock = scriptedClock();
  // With the clock stopped, waiting for the bound to come nearer would time out.
  clock.freeze();
  const workerIds = lease({ among: [9], ttlMs: 200, namespace: randomUUID() });
  const { pool } = await startPool({ workerIds, onExhausted: 'borrow', maxBorrowMs: 30_000, timeoutMs: 500 }, clock);
  expect(timeOf(pool.fill(new BigUint64Array(4096 * 1000)).at(-1))).toBe(clock.now() + 999);
});

test.each(['next', 'nextAsync'])(
  'a lease that lapsed while nobody wanted an ID is renewed by %s in silence',
  async (method) => {
    const { pool, warnings } = await startPool({ workerIds: ownLease({ ttlMs: 200 }) });
    sleepSync(400);
    const beforeMs = Date.now();
    expect(timeOf(await pool[method]())).toBeGreaterThanOrEqual(beforeMs);
    await sleep(100);
    expect(warnings).toEqual([]);
  },
);

test('health() starts a pool, and says at once whether it can mint', async () => {
  const clock = scriptedClock();
  const workerIds = ownLease({ among: [6] });
  const pool = openPool({ workerIds, onWarning() {} }, clock.cells);
  const rival = openPool({ workerIds, onWarning() {} });
  onTestFinished(rival.close);
  const failing = (code, message = /./) => ({ ok: false, code, message: expect.stringMatching(message) });
  expect(pool.health()).toEqual({ ok: true });
  expect(rival.health()).toEqual(failing('ERR_WORKER_IDS_TAKEN', /has 6/));
  clock.step(-60_000);
  expect(pool.health()).toEqual(failing('ERR_CLOCK_BACKWARDS'));
  clock.step(60_000);
  expect(pool.health()).toEqual({ ok: true });
  await pool.close();
  expect(pool.health()).toEqual(failing('ERR_CLOSED'));
  await expect.poll(rival.health, { timeout: 10_000 }).toEqual({ ok: true });
});

test('an idle pool keeps its lease, and a rival is told who holds it', async () => {
  const workerIds = ownLease({ among: [6], ttlMs: 1500 });
  const { pool } = await startPool({ workerIds });
  const threads = watchThreads();
  const warnings = [];
  const rival = createPool({ workerIds, maxBorrowMs: 0, onWarning: (warning) => warnings.push(warning) });
  const taken = coded('ERR_WORKER_IDS_TAKEN', new RegExp(`_${process.pid}_\\w+ has 6`));
  await expect(rival).rejects.toThrow(taken);
  expect([threads.size, warnings]).toEqual([0, [taken]]);
  expect(pool.stats().leaseEndsAt).toBeGreaterThan(Date.now());
});

test('a successor starts above what its predecessor borrowed', async () => {
  const workerIds = ownLease({ among: [6] });
  const { pool } = await startPool({ workerIds, onExhausted: 'borrow', maxBorrowMs: 400 });
  const last = (await pool.take(4_000_000)).at(-1);
  const successor = startPool({ workerIds });
  await pool.close();
  expect((await successor).pool.next()).toBeGreaterThan(last);
});

test('snowflake and twitter pools exclude each other', async () => {
  const { pool } = await startPool({ workerIds: '96-126' });
  const twitter = await startPool({
    workerIds: hostLease({ count: 1 }),
    layout: layouts.twitter,
    fields: { datacenter: 3 },
  });
  expect([pool.workerIds.length, twitter.pool.workerIds]).toEqual([31, [31]]);
});

test('free worker IDs are found in a wide layout that is mostly taken', async () => {
  const options = { layout: layouts.instagram, maxBorrowMs: 0 };
  const namespace = randomUUID();
  await startPool({ ...options, workerIds: memoryLease({ namespace, among: '0-4095', count: 4096 }) });
  await startPool({ ...options, workerIds: memoryLease({ namespace, among: '4096-8095', count: 4000 }) });
  const { pool } = await startPool({ ...options, workerIds: memoryLease({ namespace, among: '0-8191', count: 96 }) });
  expect(pool.workerIds[0]).toBe(8096);
});

test('bounds left by a clock that jumped forward are named as such', async () => {
  const workerIds = ownLease({ among: [6], ttlMs: 200 });
  const clock = scriptedClock();
  clock.step(3_600_000);
  const { pool } = await startPool({ workerIds }, clock);
  pool.next();
  await pool.close();
  const successor = createPool({ workerIds, maxBorrowMs: 0, onWarning() {} });
  await expect(successor).rejects.toThrow(coded('ERR_WORKER_IDS_TAKEN', /jumped forward.*ticks spent until/));
});

describe('with a store that needs the event loop', () => {
  function remoteLease(options) {
    const remote = { records: new Map(), down: false, onRequest() {} };
    const send = async (request) => {
      remote.onRequest(request);
      await sleep(1);
      if (remote.down) throw new Error('connect ECONNREFUSED redis://user:secret@127.0.0.1');
      const records = request.identities.map((key, index) => recordAfter(remote.records.get(key), request, index));
      for (const [index, record] of records.entries()) remote.records.set(request.identities[index], record);
      return { records };
    };
    const kind = { name: 'remoteLease', defaultTtlMs: 400, open: () => ({ name: 'the store', send }) };
    return { remote, workerIds: defineLease(kind, options) };
  }

  test('a blocking call fails at once before ready() and at the bound, and async calls wait through it', async () => {
    const pool = getPool({ workerIds: remoteLease({}).workerIds, timeoutMs: 50_000, onWarning() {} });
    onTestFinished(pool.close);
    expect(pool.next).toThrow(coded('ERR_LEASE_EXPIRED', /await pool.ready\(\)/));
    await pool.ready();
    const { leaseEndsAt } = pool.stats();
    let last = 0n;
    expect(() => {
      for (;;) last = pool.next();
    }).toThrow(coded('ERR_LEASE_EXPIRED', /lease ended/));
    expect(timeOf(last)).toBeLessThanOrEqual(leaseEndsAt);
    expect(timeOf((await pool.take(2_000_000)).at(-1))).toBeGreaterThan(leaseEndsAt);
  });

  test("requests and warnings run outside the context of the pool's first caller", async () => {
    const storage = new AsyncLocalStorage();
    const contexts = new Map();
    const note = (what) => contexts.set(what, contexts.get(what) ?? storage.getStore());
    const { remote, workerIds } = remoteLease({});
    remote.onRequest = ({ op }) => note(op);
    const pool = openPool({ workerIds, threads: 1, onWarning: () => note('warning') });
    watchThreads(() => note('thread'));
    await storage.run('a request', async () => {
      while (!contexts.has('renew')) await pool.take(1000);
      remote.down = true;
      await expect.poll(() => contexts.has('warning'), { timeout: 10_000 }).toBe(true);
      await pool.close();
    });
    expect([...contexts.keys()].sort()).toEqual(['read', 'release', 'renew', 'take', 'thread', 'warning']);
    expect(new Set(contexts.values())).toEqual(new Set([undefined]));
  });

  test('a blocking call that borrows up to the bound fails at once, and an async one goes on', async () => {
    const clock = scriptedClock();
    clock.freeze();
    const options = { workerIds: remoteLease({ count: 1 }).workerIds, onExhausted: 'borrow', maxBorrowMs: 30_000 };
    const { pool } = await startPool({ ...options, timeoutMs: 50_000 }, clock);
    expect(() => pool.fill(new BigUint64Array(4096 * 500))).toThrow(coded('ERR_LEASE_EXPIRED', /Borrowing.*take\(\)/));
    expect(timeOf((await pool.take(4096 * 500)).at(-1))).toBeGreaterThan(clock.now() + 800);
  });

  test('health() follows the lease', async () => {
    const { remote, workerIds } = remoteLease({});
    const pool = openPool({ workerIds, onWarning() {} });
    onTestFinished(pool.close);
    expect(pool.health()).toMatchObject({ ok: false, code: 'ERR_LEASE_STORE' });
    const becomes = (health) => expect.poll(pool.health, { timeout: 10_000 }).toMatchObject(health);
    await becomes({ ok: true });
    remote.down = true;
    await becomes({ ok: false, code: 'ERR_LEASE_EXPIRED', message: expect.stringContaining('ECONNREFUSED') });
    remote.down = false;
    await becomes({ ok: true });
  });

  test('an outage is warned of once, without the password, and is not final', async () => {
    const { remote, workerIds } = remoteLease({});
    const { pool, warnings } = await startPool({ workerIds, timeoutMs: 500 });
    remote.down = true;
    await expect(pool.take(100_000_000)).rejects.toThrow(coded('ERR_LEASE_EXPIRED', /ECONNREFUSED redis:\/\/127/));
    expect(pool.stats().leaseEndsAt).toBeLessThan(Date.now());
    remote.down = false;
    await pool.ready();
    expect(timeOf(pool.next())).toBeGreaterThan(Date.now() - 1000);
    expect(warnings.filter(({ code }) => code === 'ERR_LEASE_STORE')).toHaveLength(1);
    expect(warnings).toContainEqual(coded('ERR_LEASE_EXPIRED', /now renewed/));
  });

  test('worker IDs that were lost are replaced', async () => {
    const { remote, workerIds } = remoteLease({ among: '0-2', count: 2 });
    const { pool, warnings } = await startPool({ workerIds });
    const [lost] = pool.workerIds;
    const before = pool.next();
    remote.records.set(String(lost), { owner: 'rival', boundMs: Date.now() + 60_000 });
    await expect.poll(() => pool.workerIds, { timeout: 10_000 }).toEqual([0, 1, 2].filter((id) => id !== lost));
    const ids = await pool.take(2_000_000);
    expect(ids[0]).toBeGreaterThan(before);
    expect(ids.slice(-20_000).some((id) => layouts.snowflake.decode(id).worker === lost)).toBe(false);
    expect(warnings).toContainEqual(coded('ERR_LEASE_EXPIRED', `worker IDs ${lost} was lost`));
  });
});

test('an async call renews a lapsed host lease without waiting for the disk on the event loop', async () => {
  const clock = scriptedClock();
  const { pool, warnings } = await startPool({ threads: 0 }, clock);
  const sendSync = vi.spyOn(HostStore.prototype, 'sendSync');
  onTestFinished(() => sendSync.mockRestore());
  clock.pass(60_000);
  expect(clock.now() - timeOf(await pool.nextAsync())).toBeLessThan(30_000);
  expect([sendSync.mock.calls, warnings.filter(({ reason }) => reason !== 'lease-lapsed')]).toEqual([[], []]);
});

// Long leases, on a store in memory that can be made to fail.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { afterEach, describe, expect, test } from 'vitest';
import { customLease, FlakepoolError, layouts, listLeases, reserveWorkerIds } from '../../dist/index.js';
import { familyOf } from '../../dist/sequence/identity.js';
import { eventually } from '../support/load.js';
import { mapStore } from '../support/map-store.js';
import { coded, timeOf } from '../support/pools.js';
import { runScript } from '../support/process.js';
import { repeatsIn } from '../support/runs.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { failureOf, firstIdentities, ownerUntil, storeOf, take } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';
import { dayMs, minuteMs, scriptedPool } from './long-leases.js';

const own = ownerUntil(afterEach);

function setUp() {
  const clock = scriptedClock();
  /** `wrongMs` is how far the pool's clock is ahead of the store's. */
  const state = { isDown: false, wrongMs: 0, requests: [], extra: {} };
  const map = mapStore({ now: async () => clock.now() - state.wrongMs });
  const plain = (options?) => customLease(map, { namespace: 'n', ...options });
  const lease = (options?) =>
    wrapStore(plain(options), async (request, send) => {
      if (state.isDown) throw state.isDown === true ? new Error('connection refused') : state.isDown;
      state.requests.push(request);
      return { ...(await send(request)), ...state.extra };
    });
  const store = storeOf(plain(), { namespace: 'n', family: familyOf(layouts.snowflake) });
  return {
    state,
    clock,
    map,
    plain,
    start: (leaseOptions?, options?) => scriptedPool(own, { workerIds: lease(leaseOptions), ...options }, clock),
    occupy: (count) => store.send(take('others', firstIdentities(count), clock.now() + 2 * dayMs)),
    jump(ms) {
      state.wrongMs += ms;
      clock.step(ms);
    },
  };
}

test('the first renewal asks for ten minutes, and later ones add the age, up to a day', async () => {
  const { start, clock } = setUp();
  const { leftMs, renewAfter } = await start();
  expect(leftMs()).toBeLessThanOrEqual(15_000);
  // Past the look at the store, and not yet at the renewal.
  clock.pass(2600);
  await eventually(() => leftMs() > 15_000 || leftMs() < 9000);
  expect(leftMs() / minuteMs).toBeCloseTo(10.1, 0);
  await renewAfter(9 * minuteMs);
  expect(leftMs() / minuteMs).toBeCloseTo(19.1, 0);
  await renewAfter(2 * dayMs);
  expect(leftMs() / minuteMs).toBeCloseTo(24 * 60, 0);
});

test.concurrent.for([
  ['the defaults', true, {}],
  ['256 worker IDs to pick from', true, { lease: { among: '0-255' } }],
  ['64 and a count of 1', true, { lease: { among: '0-63', count: 1 } }],
  ['half free', true, { occupied: 508 }],
  ['768 reserved', true, { reserved: '0-767' }],
  ['a ttlMs', false, { lease: { ttlMs: 15_000 } }],
  ['255 worker IDs to pick from', false, { lease: { among: '0-254' } }],
  ['the twitter layout', false, { pool: { layout: layouts.twitter, fields: { datacenter: 1 } } }],
  ['one less than half free', false, { occupied: 509 }],
  ['769 reserved', false, { reserved: '0-768' }],
  ['a store that may forget', false, { extra: { mayForget: { cause: 'forgets', remedy: '' } } }],
])('with %s, whether the lease is long is %s', async ([, isLong, given], { expect, onTestFinished }) => {
  const { clock, plain, occupy } = setUp();
  if (given.occupied) await occupy(given.occupied);
  if (given.reserved) await reserveWorkerIds(plain(), given.reserved, { name: 'other' });
  const workerIds = wrapStore(plain(given.lease), async (request, send) => ({
    ...(await send(request)),
    ...given.extra,
  }));
  const { leftMs, renewAfter } = await scriptedPool(ownerUntil(onTestFinished), { workerIds, ...given.pool }, clock);
  for (let renewal = 0; renewal < 4; renewal++) await renewAfter();
  expect(leftMs() > 15_000).toBe(isLong);
});

test('in a roomy store it looks seldom and at few records', async () => {
  const { start, state } = setUp();
  const { renewAfter } = await start();
  for (let renewal = 0; renewal < 50; renewal++) await renewAfter();
  const reads = state.requests.filter(({ op }) => op === 'read');
  expect(reads.map(({ identities }) => identities.length)).toEqual([32, 96, 96]);
});

test('once the store is crowded the lease stops growing, and each renewal still raises its bound', async () => {
  const { start, occupy } = setUp();
  const { pool, lengthen, renewAfter } = await start();
  await lengthen();
  await occupy(600);
  await renewAfter(5 * minuteMs);
  await sleep(50);
  const boundMs = pool.stats().leaseEndsAt;
  await renewAfter();
  await renewAfter();
  expect(pool.stats().leaseEndsAt).toBe(boundMs + 2);
});

test('a crash loop never takes so many worker IDs that a start fails', async () => {
  const { clock, plain } = setUp();
  let mostTaken = 0;
  for (let crash = 0; crash < 12; crash++) {
    let isKilled = false;
    const workerIds = wrapStore(plain({ count: 16 }), (request, send) => (isKilled ? Promise.reject() : send(request)));
    // Each lives for two renewals, with seven others.
    const pools = await Promise.all(Array.from({ length: 8 }, () => scriptedPool(own, { workerIds }, clock)));
    for (const _ of [1, 2]) await Promise.all(pools.map(({ renewAfter }, index) => renewAfter(index ? 0 : 7600)));
    isKilled = true;
    await Promise.all(pools.map(({ pool }) => pool.close()));
    mostTaken = Math.max(mostTaken, (await listLeases(plain())).filter(({ state }) => state !== 'free').length);
  }
  expect(mostTaken).toSatisfy((taken) => taken > 384 && taken <= 768);
});

describe('while the store is down', () => {
  test('next and fill go on for a day with no await, and stop at the stored bound', async () => {
    const { start, state, clock } = setUp();
    const { pool, lengthen, renewAfter } = await start();
    await lengthen();
    await renewAfter(dayMs);
    state.isDown = true;
    const [endMs, ids] = [pool.stats().leaseEndsAt, []];
    while (clock.now() + 10 * minuteMs < endMs - 5000) {
      clock.pass(10 * minuteMs);
      const batch = new BigUint64Array(100);
      pool.fill(batch);
      ids.push(...batch, pool.next());
      expect(clock.now() - timeOf(ids.at(-1))).toBeLessThan(5000);
    }
    expect([ids.length, repeatsIn(ids), pool.health()]).toEqual([143 * 101, 0, { ok: true }]);
    clock.pass(endMs + 200 - clock.now());
    expect(() => pool.next()).toThrow(coded('ERR_LEASE_EXPIRED', new RegExp(`ended at ${new Date(endMs).toJSON()}`)));
    state.isDown = false;
    expect(await pool.nextAsync()).toBeGreaterThan(ids.at(-1));
  });

  test("a reader on another thread goes on, though the pool's own thread is blocked", async () => {
    const { start, state, clock } = setUp();
    const { pool, lengthen } = await start();
    await lengthen();
    state.isDown = true;
    const done = new Int32Array(new SharedArrayBuffer(4));
    const reader = new Worker(
      `const { workerData: { entry, handle, done }, parentPort } = require('node:worker_threads');
      import(entry).then(({ attachPool }) => {
        parentPort.postMessage('ready');
        Atomics.wait(done, 0, 0);
        try { parentPort.postMessage(attachPool(handle).next()); } finally { Atomics.store(done, 0, 2); Atomics.notify(done, 0); }
      });`,
      {
        eval: true,
        workerData: { entry: new URL('../../dist/index.js', import.meta.url).href, handle: pool.share(), done },
      },
    );
    await once(reader, 'message');
    clock.pass(5 * minuteMs);
    Atomics.store(done, 0, 1);
    Atomics.notify(done, 0);
    Atomics.wait(done, 0, 1, 20_000);
    expect(clock.now() - timeOf((await once(reader, 'message'))[0])).toBeLessThan(minuteMs);
  });

  test('ready() resolves, even if the store refuses the login', async () => {
    const { start, state, clock } = setUp();
    const { pool, warnings, lengthen } = await start();
    await lengthen();
    state.isDown = new FlakepoolError('ERR_LEASE_STORE', 'Wrong password.');
    clock.pass(8000);
    await pool.ready();
    await eventually(() => warnings.length > 0);
    clock.pass(20_000);
    await expect(pool.ready()).resolves.toBeUndefined();
  });

  test('the pool warns once, and of no lapse when the store is back', async () => {
    const { start, state, clock } = setUp();
    const { pool, warnings, lengthen, renewAfter } = await start();
    await lengthen();
    state.isDown = true;
    for (let call = 0; call < 6; call++) {
      clock.pass(20_000);
      await pool.nextAsync();
    }
    state.isDown = false;
    await renewAfter();
    expect(warnings.map(({ reason }) => reason)).toEqual(['store-unreachable']);
    expect(warnings[0].message).toMatch(/The pool mints until 20/);
  });
});

test.for([
  ['up', false, 0],
  ['down', true, 0],
  ['down, with threads', true, 1],
])('a clock that jumps five minutes ahead gets into no ID, with the store %s', async ([, isDown, threads]) => {
  const { start, state, clock, jump } = setUp();
  const { pool, lengthen } = await start({}, { threads, timeoutMs: 300 });
  await lengthen();
  state.isDown = isDown;
  const ids = [...(await pool.take(1000))];
  const endMs = pool.stats().leaseEndsAt;
  jump(5 * minuteMs);
  await eventually(() => !pool.health().ok);
  await expect(pool.take(1000)).rejects.toEqual(coded(expect.any(String), /clock/));
  expect(() => pool.next()).toThrow(/clock/);
  expect(pool.stats().leaseEndsAt).toBe(endMs);
  jump(-5 * minuteMs);
  ids.push(...(await eventually(() => pool.take(1000).catch(() => false))));
  expect([repeatsIn(ids), Math.max(...ids.map(timeOf)) <= clock.now()]).toEqual([0, true]);
});

test('a machine that has slept goes on once the store confirms the time', async () => {
  const { start, clock } = setUp();
  const { pool, lengthen } = await start();
  await lengthen();
  clock.step(2 * minuteMs);
  expect(() => pool.next()).toThrow(coded('ERR_LEASE_EXPIRED', /machine slept.*await pool.ready/));
  await pool.ready();
  expect(clock.now() - timeOf(pool.next())).toBeLessThan(5000);
});

test('a store that forgets only the last renewal is noticed, and the rows at risk start at that renewal', async () => {
  const { start, clock, map } = setUp();
  const { warnings, lengthen, renewAfter } = await start();
  await lengthen();
  const snapshot = new Map(map.entriesOf('n'));
  await renewAfter();
  const renewedAtMs = clock.now();
  for (const [key, value] of snapshot) map.entriesOf('n').set(key, value);
  await renewAfter();
  const { fromMs, toMs } = await eventually(() => warnings.find(({ reason }) => reason === 'writes-lost'));
  expect(renewedAtMs - fromMs).toSatisfy((ms) => ms >= 0 && ms < 5000);
  expect(toMs).toSatisfy((ms) => ms >= renewedAtMs + 7600 && ms <= clock.now() + 15_000);
});

test('a release that is sent again after a successor has come is no sign of lost writes', async () => {
  const { clock, plain } = setUp();
  const workerIds = wrapStore(plain(), async (request, send) => {
    if (request.op !== 'release') return send(request);
    await send(request);
    clock.pass(5);
    await scriptedPool(own, { workerIds: plain({ among: request.identities.map(Number) }) }, clock);
    return send(request);
  });
  const { pool, warnings, lengthen } = await scriptedPool(own, { workerIds }, clock);
  await lengthen();
  pool.next();
  await pool.close();
  await sleep(5);
  expect(warnings).toEqual([]);
});

test('a silent long lease is listed as held, and whoever wants it is told when it ends and what is free', async () => {
  const { start, state, clock, plain } = setUp();
  const { pool, lengthen } = await start();
  await lengthen();
  state.isDown = true;
  expect((await listLeases(plain())).map(({ state }) => state)).toEqual(Array(4).fill('held'));

  const exact = (among) => start({ among, ttlMs: 100 }, { maxBorrowMs: 0, workerIds: plain({ among, ttlMs: 100 }) });
  const { code, message } = await failureOf(exact([pool.workerIds[0]]));
  expect([code, /clear|clock/.test(message)]).toEqual(['ERR_WORKER_IDS_TAKEN', false]);
  expect(message).toContain(`comes free after ${new Date(pool.stats().leaseEndsAt).toJSON()}`);
  const rival = await exact(/free ones: ([\d,-]+)\./.exec(message)[1]);
  clock.pass(minuteMs);
  expect(repeatsIn([...(await pool.take(50_000)), ...(await rival.pool.take(50_000))])).toBe(0);
});

describe.concurrent('a process that ends by itself without close', () => {
  /** Prints the owners that its store holds at the exit, and what `program` has logged. */
  async function ownersAfter(program) {
    const { code, stdout, stderr } = await runScript(`
      import { createPool, customLease } from 'flakepool';
      import { setTimeout as sleep } from 'node:timers/promises';
      import { mapStore } from './test/support/map-store.js';
      const map = mapStore();
      const pool = await createPool({ workerIds: customLease(map, { namespace: 'n' }) });
      const owners = () => [...map.entriesOf('n').values()].filter((text) => JSON.parse(text).owner).length;
      const log = [];
      process.on('exit', () => console.log(JSON.stringify([owners(), ...log])));
      ${program}`);
    expect([code, stderr]).toEqual([0, '']);
    return JSON.parse(stdout);
  }

  test('gives its lease back', async () => {
    expect(await ownersAfter('pool.next();')).toEqual([0]);
  });

  test("first lets the program's own listener finish", async () => {
    const program = "process.once('beforeExit', async () => { await sleep(50); log.push(typeof pool.next()); });";
    expect(await ownersAfter(program)).toEqual([0, 'bigint']);
  });

  test('takes a lease anew if it goes on after all, and still ends', async () => {
    const program = `const first = pool.next();
      process.on('beforeExit', async () => owners() === 0 && log.push((await pool.take(9000))[0] > first, owners()));`;
    expect((await ownersAfter(program)).slice(1)).toEqual([true, 4]);
  });
});

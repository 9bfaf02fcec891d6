// Reservations, on stores that need no server.
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  createBackfill,
  createGenerator,
  createPool,
  customLease,
  defineLayout,
  FlakepoolError,
  hostLease,
  layouts,
  listLeases,
  reserveWorkerIds,
} from '../../dist/index.js';
import { clear } from '../../dist/lease/clients/clear.js';
import { NamespaceRecords } from '../../dist/lease/clients/namespace-records.js';
import { newOwner } from '../../dist/lease/protocol/owner.js';
import { newReservationOwner, reservedBoundMs } from '../../dist/lease/protocol/reservation-owner.js';
import { runSteps } from '../../dist/lease/protocol/steps.js';
import { systemTime } from '../../dist/sequence/clock.js';
import { familyOf } from '../../dist/sequence/identity.js';
import { mapStore } from '../support/map-store.js';
import { coded } from '../support/pools.js';
import { runCli } from '../support/process.js';
import { freshNamespace, ownerUntil, read, storeOf, take } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';

const own = ownerUntil(afterEach);
const taken = (message?) => coded('ERR_WORKER_IDS_TAKEN', message);
const quiet = { onWarning() {} };

function setUp(makeLease = hostLease) {
  const namespace = freshNamespace();
  const lease = (options?) => makeLease({ namespace, ttlMs: 100, ...options });
  return {
    lease,
    store: storeOf(lease(), { namespace, family: familyOf(layouts.snowflake) }),
    leases: (...args) => runCli(['leases', ...args, '--namespace', namespace]),
    reserve: (workerIds, name = 'sql', options = {}) =>
      reserveWorkerIds(lease(), workerIds, { name, ...quiet, ...options }),
    states: async () =>
      (await listLeases(lease())).map(({ workerId, state, name = '' }) => `${workerId} ${state} ${name}`.trim()),
  };
}

const inMap = (map = mapStore()) => setUp((options) => customLease(map, options));

describe.for([
  ['a directory', () => setUp()],
  ['a store of compare-and-set', () => inMap()],
])('in %s', ([, open]) => {
  test('pools and backfills pass over a reservation, and fail at once where there is nothing else', async () => {
    const { lease, reserve, states } = open();
    expect(await reserve('0-2')).toEqual({ workerIds: [0, 1, 2], neverUsed: [0, 1, 2] });
    expect(await states()).toEqual(['0 reserved sql', '1 reserved sql', '2 reserved sql']);
    const span = { from: '2020-01-01', to: '2020-02-01' };
    expect((await createBackfill({ workerIds: lease({ among: '0-3' }), ...span })).workerIds).toEqual([3]);
    expect(own(await createPool({ workerIds: lease({ among: '0-3', count: 1 }), ...quiet })).workerIds).toEqual([3]);

    const refusal = taken(/Reserved: 0-2 for "sql"\. (Lease fewer, or c|C)hoose/);
    // With this lease a wait would outlast the test.
    await expect(createPool({ workerIds: lease({ among: '0-2', ttlMs: 600_000 }) })).rejects.toEqual(refusal);
    await expect(createBackfill({ workerIds: lease({ among: '0-2' }), ...span })).rejects.toEqual(refusal);
  });

  test('the same name again changes nothing or adds, and another name gets none', async () => {
    const { lease, reserve, states } = open();
    await reserve([1, 2]);
    const before = await listLeases(lease());
    expect(await reserve('1-2')).toEqual({ workerIds: [1, 2], neverUsed: [] });
    await expect(reserve('0-1', 'other')).rejects.toEqual(taken(/Reserved: 1 for "sql"/));
    expect(await listLeases(lease())).toEqual(before);
    await reserve('2-3');
    expect(await states()).toEqual(['1 reserved sql', '2 reserved sql', '3 reserved sql']);
  });

  test('of rivals with different names one gets all, and with one name all succeed', async () => {
    const { reserve, states } = open();
    const results = await Promise.allSettled(['a', 'b', 'c'].map((name) => reserve('0-39', name)));
    const winners = ['a', 'b', 'c'].filter((_, index) => results[index].status === 'fulfilled');
    expect(winners).toHaveLength(1);
    await Promise.all([0, 1, 2].map(() => reserve('40-79', 'same')));
    expect(await states()).toEqual(
      Array.from({ length: 80 }, (_, id) => `${id} reserved ${id < 40 ? winners[0] : 'same'}`),
    );
  });

  test.for(['flakepool_id', 'Old Library/../é', '😀'.repeat(16), 'x'.repeat(64), 'free'])(
    'the name %s is kept',
    async (name) => {
      const { reserve, states } = open();
      await reserve([1023], name);
      expect(await states()).toEqual([`1023 reserved ${name}`]);
    },
  );
});

test('it waits for a holder that has stopped renewing, says so once, and starts above its bound', async () => {
  const { store, reserve } = setUp();
  const boundMs = Date.now() + 1500;
  await store.send(take(newOwner({ takenAtMs: Date.now(), ttlMs: 1500 }), ['5'], boundMs));
  const warnings = [];
  const { neverUsed } = await reserve('5-6', 'sql', { onWarning: ({ reason }) => warnings.push(reason) });
  expect(Date.now()).toBeGreaterThan(boundMs);
  expect([neverUsed, warnings]).toEqual([[6], ['waiting-for-worker-ids']]);
});

test('it reserves none while a pool goes on renewing one', async () => {
  const { lease, reserve, states } = setUp();
  own(await createPool({ workerIds: lease({ among: [6], ttlMs: 60_000 }) }));
  await expect(reserve('5-7')).rejects.toEqual(
    taken(new RegExp(`^The reservation needs 3 .*_${process.pid}_.* has 6`)),
  );
  expect(await states()).toEqual(['6 held']);
});

test('a rival that wins one of them in the race leaves the others as they were', async () => {
  const { lease, store } = inMap();
  await store.send(take('old', ['0'], 1234));
  const racing = wrapStore(lease(), async (request, send) => {
    if (request.op === 'take' && request.identities.includes('39'))
      await send(take('rival', ['39'], Date.now() + 3_600_000));
    return send(request);
  });
  await expect(reserveWorkerIds(racing, '0-39', { name: 'sql', ...quiet })).rejects.toEqual(taken(/rival has 39/));
  expect((await store.send(read('0', '38'))).records).toEqual([
    { owner: null, boundMs: 1234 },
    { owner: null, boundMs: 0 },
  ]);
});

describe('a reserver that is frozen until a pool has taken one of its worker IDs', () => {
  function reserveFrozenAfter(op) {
    const { lease, store, states } = inMap();
    const { monotonicMs } = systemTime;
    let frozenMs = 0;
    const clock = vi.spyOn(systemTime, 'monotonicMs').mockImplementation(() => monotonicMs() + frozenMs);
    onTestFinished(() => clock.mockRestore());
    const freezing = wrapStore(lease(), async (request, send) => {
      const reply = await send(request);
      if (frozenMs === 0 && request.op === op && request.identities.includes(op === 'take' ? '39' : '0')) {
        frozenMs = 20_000;
        await store.send(take('pool', ['39'], Date.now() + 3_600_000, (await store.send(read('39'))).records));
      }
      return reply;
    });
    const reserved = async () => (await states()).filter((state) => state.includes('reserved')).length;
    return { attempt: reserveWorkerIds(freezing, '0-39', { name: 'sql', ...quiet }), reserved };
  }

  test('reserves none', async () => {
    const { attempt, reserved } = reserveFrozenAfter('take');
    await expect(attempt).rejects.toEqual(taken(/pool has 39\. (?!.*may be reserved)/));
    expect(await reserved()).toBe(0);
  });

  test('names those that it had reserved already', async () => {
    const { attempt, reserved } = reserveFrozenAfter('renew');
    await expect(attempt).rejects.toEqual(taken(/pool has 39.* Worker IDs 0-38 may be reserved.*same name/));
    expect(await reserved()).toBe(39);
  });
});

test('a store that fails halfway through the takes gets back what was taken', async () => {
  const { lease, reserve } = inMap();
  const failing = wrapStore(lease(), (request, send) => {
    if (request.op === 'take' && request.identities.includes('39'))
      throw new FlakepoolError('ERR_LEASE_STORE', 'Full.');
    return send(request);
  });
  await expect(reserveWorkerIds(failing, '0-39', { name: 'sql' })).rejects.toEqual(coded('ERR_LEASE_STORE', /^Full.$/));
  expect((await reserve('0-39')).neverUsed).toHaveLength(40);
});

test('the same name again, where the clock is behind, waits for the time of the reservation or refuses', async () => {
  const { store, reserve } = setUp();
  // Pools may have minted with them until then.
  const takenAtMs = Date.now() + 300;
  await store.send(take(newReservationOwner('sql', takenAtMs), ['5'], reservedBoundMs));
  await store.send(take(newReservationOwner('sql', takenAtMs + 60_000), ['6'], reservedBoundMs));
  await reserve([5]);
  expect(Date.now()).toBeGreaterThanOrEqual(takenAtMs);
  await expect(reserve([6])).rejects.toEqual(coded('ERR_LEASE_STORE', /ID 6 was reserved at .* Set the clock right/));
});

test("it waits for the store's clock too, and refuses one that is far off", async () => {
  const { lease, store } = inMap();
  const behind = (ms) =>
    wrapStore(lease(), async (request, send) => ({ ...(await send(request)), storeTimeMs: Date.now() - ms }));
  const boundMs = Date.now();
  await store.send(take('a', ['5'], boundMs));
  await expect(reserveWorkerIds(behind(60_000), [5], { name: 'sql' })).rejects.toEqual(
    coded('ERR_LEASE_STORE', /clock/),
  );
  await reserveWorkerIds(behind(300), [5], { name: 'sql', ...quiet });
  expect(Date.now()).toBeGreaterThan(boundMs + 300);
});

test('with long ticks, a pool, then a generator under a reservation, then a pool repeat no ID', async () => {
  const { lease, leases } = setUp();
  const layout = defineLayout({ ...layouts.twitter, tickMs: 1000 });
  const options = { layout, fields: { datacenter: 3 }, ...quiet };
  const fromPool = async () => {
    const pool = await createPool({ workerIds: lease({ among: [7] }), ...options });
    return pool.take(100).finally(pool.close);
  };
  const ids = [...(await fromPool())];
  await reserveWorkerIds(lease(), [7], { name: 'generator', ...options });
  // As another library would, or a generator on another thread.
  const timestamp = Date.now();
  ids.push(layout.encode({ timestamp, datacenter: 3, worker: 7, sequence: 0 }));
  const flags = ['--layout', 'twitter', '--tick-ms', '1000', '--field', 'datacenter=3'];
  expect(await leases('clear', '7', '--yes', ...flags)).toMatchObject({ code: 0 });
  const backfill = createBackfill({ workerIds: lease({ among: [7] }), from: timestamp, to: timestamp, ...options });
  await expect(backfill).rejects.toEqual(taken());
  ids.push(...(await fromPool()));
  expect(new Set(ids).size).toBe(201);
});

test("clearing leaves spent what was minted by this clock, though the store's is behind", async () => {
  const map = mapStore({ now: async () => Date.now() - 5000 });
  const { lease, reserve } = inMap(map);
  await reserve('0-99');
  const mintedMs = Date.now();
  const records = new NamespaceRecords(lease(), layouts.snowflake);
  await runSteps(clear(records.contact, (await records.read()).found, 0, newOwner()));
  const entries = await listLeases(lease());
  expect(entries.filter(({ owner, boundMs }) => owner === null && boundMs >= mintedMs)).toHaveLength(100);
});

test('a generator on this thread does not stand in the way of its own reservation', async () => {
  createGenerator({ workerId: 900 }).next();
  expect((await setUp().reserve([900])).workerIds).toEqual([900]);
});

test.each([
  [['redis://:hunter2@host', [1], { name: 'a' }], /takes a lease.*not a string/],
  [[hostLease(), [1]], /takes an options object/],
  [[hostLease(), [1], {}], /^name must say who/],
  [[hostLease(), [1], { name: 'a'.repeat(65) }], /1 to 64 bytes/],
  [[hostLease(), [1], { name: 'a\nb' }], /control/],
  [[hostLease(), 1, { name: 'a' }], /workerIds cannot be 1/],
  [[hostLease(), [1024], { name: 'a' }], /0 to 1023/],
  [[hostLease(), '0-4096', { name: 'a', layout: layouts.instagram }], /at most 4096/],
  [[hostLease(), [1], { name: 'a', layout: layouts.twitter }], /datacenter/],
  [[hostLease(), [1], { name: 'a', layout: layouts.sonyflake }], /sequence lowest/],
])('wrong arguments are refused (%#)', async (args, message) => {
  await expect(reserveWorkerIds(...args)).rejects.toEqual(coded('ERR_INVALID_OPTION', message));
});

test('the command reserves, lists and ends a reservation', async () => {
  const { leases, store } = setUp();
  await store.send(take('a', ['1'], 1000));
  expect(await leases('reserve', '0-3', '--for', 'Old library')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /^Worker IDs 0-3 are reserved for "Old library" in .*\nNever used there before: 0,2-3.\n$/,
    ),
  });
  const [table, other, unnamed, plan] = await Promise.all([
    leases(),
    leases('reserve', '3', '--for', 'sql'),
    leases('reserve', '3'),
    leases('clear', '3'),
  ]);
  expect(table.stdout).toMatch(/\n0-3 +reserved +- +Old library\n\n1020 of 1024 worker IDs are free/);
  expect(other).toMatchObject({ code: 1, stderr: expect.stringContaining('ERR_WORKER_IDS_TAKEN') });
  expect(unnamed).toMatchObject({ code: 2, stderr: expect.stringContaining('--for NAME') });
  expect(plan).toMatchObject({ code: 1, stdout: expect.stringContaining('Stop it for good first') });
  expect(await leases('clear', '3', '--yes')).toMatchObject({ code: 0, stderr: '' });
  expect((await leases()).stdout).toMatch(/\n0-2 +reserved .*\n3 +free /);
});

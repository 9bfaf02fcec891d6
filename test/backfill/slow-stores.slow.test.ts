// Jobs on stores that are slow, stale or silent, and on threads that are busy.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { customLease, listLeases, reserveWorkerIds } from '../../dist/index.js';
import { newReservationOwner } from '../../dist/lease/protocol/reservation-owner.js';
import { sleepSync } from '../../dist/time.js';
import { eventually } from '../support/load.js';
import { mapStore } from '../support/map-store.js';
import { coded } from '../support/pools.js';
import { read, storeOf, take } from '../support/stores.js';
import { scripted, startBackfill, tenYears } from './support.js';

vi.setConfig({ maxConcurrency: 20 });

const workerIdsFor = async (workerIds, options?) => (await startBackfill({ workerIds, ...options })).workerIds;

test('no job blames the store for the 6 s in which its own thread was busy', async () => {
  const connecting = () => {
    const store = mapStore();
    const { list } = store;
    let calls = 0;
    // As a client's own time limit does, once the thread is free.
    store.list = (namespace) =>
      ++calls <= 2 ? sleep(10).then(() => Promise.reject(new Error('timeout'))) : list(namespace);
    return customLease(store, { among: [3] });
  };
  // The second reply of a quarantine is read long after its end.
  let [requests, wake] = [0, () => {}];
  const quarantined = scripted({ among: [3] }, async (request, apply) => {
    if (++requests === 2) await new Promise((resolve) => (wake = resolve));
    return { ...apply(request), quarantinedForMs: requests <= 2 ? 10 : 0 };
  });
  const waiting = workerIdsFor(quarantined.lease, { onWarning() {} });
  await eventually(() => requests === 2);
  const jobs = [
    waiting,
    workerIdsFor(connecting()),
    listLeases(connecting()),
    reserveWorkerIds(connecting(), [3], { name: 'a' }),
  ];
  sleepSync(6000);
  wake();
  expect(await Promise.all(jobs)).toEqual([[3], [3], [], { workerIds: [3], neverUsed: [3] }]);
});

test.concurrent('a store that takes 1.3 s a call serves a backfill, which spends no more than it needs', async () => {
  const store = mapStore({ now: async () => Date.now() });
  const slow =
    (name) =>
    (...args) =>
      sleep(1300).then(() => store[name](...args));
  const lease = customLease(
    { ...store, list: slow('list'), compareAndSet: slow('compareAndSet'), now: slow('now') },
    { count: 2 },
  );
  const workerIds = await workerIdsFor(lease);
  expect(await listLeases(customLease(store))).toEqual(
    workerIds.map((workerId) => ({ workerId, fields: {}, owner: null, boundMs: tenYears.to, state: 'free' })),
  );
  expect(workerIds).toHaveLength(2);
});

test.concurrent('a store that shows two stale replicas in turn is given up on, after few requests', async () => {
  let asked = 0;
  const { lease } = scripted({ among: [0] }, () => ({ records: [{ owner: null, boundMs: 1000 + (asked++ % 2) }] }));
  await expect(workerIdsFor(lease)).rejects.toEqual(coded('ERR_LEASE_STORE', /keeps refusing/));
  expect(asked).toBeLessThan(50);
});

test.concurrent('a list that still shows a cleared reservation is not believed', async () => {
  const map = mapStore();
  const lease = customLease(map, { namespace: 'n' });
  await reserveWorkerIds(lease, [5], { name: 'sql' });
  const stale = await map.list('n');
  map.list = async () => stale;
  const store = storeOf(lease, { namespace: 'n', family: JSON.parse(stale.get('layout')).layout });
  await store.send(take('pool', ['5'], Date.now() + 3_600_000, (await store.send(read('5'))).records));
  await expect(reserveWorkerIds(lease, [5], { name: 'sql' })).rejects.toEqual(coded('ERR_LEASE_STORE', /same name/));
});

test.concurrent('a reservation that was killed halfway is made by running it again, however short the ttlMs', async () => {
  const { lease, records } = scripted({ ttlMs: 100 }, (request, apply) => apply(request));
  records.set('5', { owner: newReservationOwner('sql', Date.now() - 9000), boundMs: Date.now() + 6000 });
  expect((await reserveWorkerIds(lease, '5-6', { name: 'sql', onWarning() {} })).workerIds).toEqual([5, 6]);
});

test.concurrent.for([
  ['is down', () => Promise.reject(new Error('connection refused')), /connection refused/],
  ['hangs', () => new Promise(() => {}), /no answer/],
  ['refuses every take', ({ identities }) => ({ records: identities.map(() => undefined) }), /keeps refusing/],
])('a store that %s is given up on', async ([, meddle, message], { expect }) => {
  const [{ lease }, quiet] = [scripted({}, meddle), { onWarning() {} }];
  const attempts = [workerIdsFor(lease, quiet), reserveWorkerIds(lease, [0], { name: 'a', ...quiet })];
  await Promise.all(attempts.map((attempt) => expect(attempt).rejects.toEqual(coded('ERR_LEASE_STORE', message))));
});

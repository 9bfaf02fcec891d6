// How many worker IDs a pool takes, which ones, and what it says of those in its way.
import { afterEach, describe, expect, test } from 'vitest';
import { createPool, customLease, hostLease, layouts, reserveWorkerIds } from '../../dist/index.js';
import { newOwner, parseOwner } from '../../dist/lease/protocol/owner.js';
import { familyOf } from '../../dist/sequence/identity.js';
import { mapStore } from '../support/map-store.js';
import { failureOf, firstIdentities, freshNamespace, ownerUntil, release, storeOf, take } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';

const own = ownerUntil(afterEach);

function setUp() {
  const namespace = freshNamespace();
  const leaseOf = (options) => hostLease({ namespace, ...options });
  const store = storeOf(leaseOf(), { namespace, family: familyOf(layouts.snowflake) });
  const start = async (workerIds) => own(await createPool({ workerIds, threads: 0, maxBorrowMs: 0, onWarning() {} }));
  return { leaseOf, store, start };
}

describe('the default count', () => {
  test('is 4 while half of the worker IDs are free, and then 1, down to the last', async () => {
    const { leaseOf, store, start } = setUp();
    const countOf = async (options) => {
      const pool = await start(leaseOf(options));
      const { length } = pool.workerIds;
      await pool.take(10_000);
      await pool.close();
      return length;
    };
    const occupy = (from, to) => store.send(take('a', firstIdentities(to).slice(from), Date.now() + 600_000));
    await occupy(0, 512);
    expect(await countOf()).toBe(4);
    await occupy(512, 513);
    expect([await countOf(), await countOf({ count: 4 }), await countOf({ among: '0-1023' })]).toEqual([1, 4, 4]);
    const records = (await store.send({ op: 'read', identities: firstIdentities(1023) })).records;
    await store.send(take('b', firstIdentities(1023), Date.now() + 600_000, records));
    expect((await start(leaseOf())).workerIds).toEqual([1023]);
  });

  test('costs one small read and one take in a store with room', async () => {
    const { leaseOf, start } = setUp();
    const requests = [];
    await start(
      wrapStore(leaseOf({ ttlMs: 600_000 }), (request, send) => {
        requests.push([request.op, request.identities.length]);
        return send(request);
      }),
    );
    expect(requests).toEqual([
      ['read', 32],
      ['take', 4],
    ]);
  });
});

test('the room for backfills is taken only when the rest run short, even of leases that ran out', async () => {
  const { leaseOf, store, start } = setUp();
  await store.send(take('a', firstIdentities(893), Date.now() + 600_000));
  await store.send(take('crashed', ['893'], 100));
  const [first, second, third, fourth] = (await start(leaseOf({ count: 4 }))).workerIds;
  expect([first, second, third, fourth >= 896]).toEqual([893, 894, 895, true]);
});

test('reserved worker IDs do not make a store crowded', async () => {
  const store = mapStore();
  await reserveWorkerIds(customLease(store), '0-699', { name: 'other region' });
  expect((await setUp().start(customLease(store))).workerIds).toHaveLength(4);
});

test('a lease that ran out is taken only when no other worker ID is free', async () => {
  const { leaseOf, store, start } = setUp();
  await store.send(take('paused', firstIdentities(20), 100));
  await store.send(release('paused', ['7'], [100]));
  expect((await start(leaseOf({ among: '0-20', count: 2 }))).workerIds).toEqual([7, 20]);
});

test.each([
  ['a longer ttlMs', () => newOwner({ takenAtMs: Date.now(), ttlMs: 86_400_000 }), 86_400_000, false],
  ['a longer ttlMs that its token does not state', () => newOwner(), 60_000, false],
  ['a bound beyond its own ttlMs', () => newOwner({ takenAtMs: Date.now(), ttlMs: 100 }), 60_000, true],
])('a holder with %s is described as such', async (_, ownerOf, aheadMs, blamesClock) => {
  const { leaseOf, store, start } = setUp();
  await store.send(take(ownerOf(), ['0'], Date.now() + aheadMs));
  const { code, message } = await failureOf(start(leaseOf({ among: '0', ttlMs: 100 })));
  expect(code).toBe('ERR_WORKER_IDS_TAKEN');
  expect([/clock/.test(message), /long lease/.test(message)]).toEqual([blamesClock, !blamesClock]);
});

test('a token gives back its terms, and fits every store', () => {
  const terms = { takenAtMs: Number.MAX_SAFE_INTEGER, ttlMs: 2 ** 31 - 1, mayBeLong: true };
  const owner = newOwner(terms);
  expect(parseOwner(owner)).toMatchObject({ pid: process.pid, terms });
  expect(owner).toMatch(/^[a-z0-9-]*_\d+_[\da-f]{47}$/);
  expect(parseOwner(newOwner()).terms).toBeUndefined();
  expect(parseOwner('someone')).toBeUndefined();
});

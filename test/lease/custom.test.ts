import { AsyncLocalStorage } from 'node:async_hooks';
import { afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { createBackfill, createPool, customLease, FlakepoolError } from '../../dist/index.js';
import { eventually, underLoad } from '../support/load.js';
import { mapStore } from '../support/map-store.js';
import { runScript } from '../support/process.js';
import {
  failureOf,
  held,
  ownerUntil,
  printed,
  read,
  recordsAfter,
  release,
  renew,
  storeOf,
  take,
} from '../support/stores.js';

const own = ownerUntil(afterEach);
const open = (store) => storeOf(customLease(store), { namespace: 'Old one' });
const namespace = '%4fld%20one';

// Later releases must open these, so this text never changes.
const format1 = [
  ['layout', '{"format":1,"layout":"family-a"}'],
  ['5', '{"format":1,"layout":"family-a","owner":"web-1_77_0a1b","boundMs":1800000000000,"revision":1}'],
  ['6', '{"format":1,"layout":"family-a","owner":null,"boundMs":1700000000000,"revision":2}'],
];

function storeWith(...entries) {
  const store = mapStore();
  for (const [key, value] of [...format1, ...entries]) store.entriesOf(namespace).set(key, value);
  return store;
}

test.each([
  [undefined, 'this is undefined'],
  ['mysql://app:hunter2@db/app', 'this is a string'],
  [Promise.resolve(mapStore()), 'awaited'],
  [mapStore({ list: undefined }), 'its list is not'],
  [mapStore({ compareAndSet: 1 }), 'its compareAndSet is not'],
  [mapStore({ now: 5 }), 'its now is not'],
  [mapStore({ name: '' }), 'its name is not'],
])('a store is checked when it is handed in (%#)', async (store, words) => {
  const error = await failureOf((async () => customLease(store))());
  expect(error).toMatchObject({ code: 'ERR_INVALID_OPTION', message: expect.stringContaining(words) });
  expect(printed(error)).not.toContain('hunter2');
});

describe('entries', () => {
  test('format 1 is read, and is what is written', async () => {
    expect(await recordsAfter(open(storeWith()), read('5', '6'))).toEqual([
      held('web-1_77_0a1b', 1_800_000_000_000),
      held(null, 1_700_000_000_000),
    ]);
    const store = mapStore();
    await open(store).send(take('web-1_77_0a1b', ['5', '6'], 1_800_000_000_000));
    await open(store).send(release('web-1_77_0a1b', ['6'], [1_700_000_000_000]));
    expect([...store.entriesOf(namespace)]).toEqual(format1);
  });

  test('fields and keys that a later release may add are passed over', async () => {
    const store = open(storeWith(['6', format1[2][1].replace('{', '{ "more": [], ')], ['more', 'anything']));
    expect(await recordsAfter(store, take('b', ['6'], 5, [held(null, 1_700_000_000_000)]))).toEqual([held('b', 5)]);
    expect(await store.identities()).toEqual(['5', '6']);
  });

  const entry = (fields) => JSON.stringify({ ...JSON.parse(format1[1][1]), ...fields });
  test.each([
    ['5', '', /"5" of the namespace "%4fld%20one" in the test store is damaged.*delete the entry/],
    ['5', 'null', /damaged/],
    ['5', format1[1][1].slice(0, -9), /damaged/],
    ['5', entry({ owner: '' }), /damaged/],
    ['5', entry({ owner: undefined }), /damaged/],
    ['5', entry({ boundMs: '1' }), /damaged/],
    ['5', entry({ boundMs: -1 }), /damaged/],
    ['5', entry({ boundMs: 2 ** 53 }), /damaged/],
    ['5', entry({ revision: null }), /damaged/],
    ['5', entry({ format: 2 }), /format version 2.*Upgrade/],
    ['layout', '{"format":2}', /format version 2.*Upgrade/],
    ['layout', '{"format":1}', /"layout" .* lacks format or layout/],
  ])('with %s set to %s every request is refused, and nothing is written', async (key, value, message) => {
    const store = storeWith([key, value]);
    const owner = 'web-1_77_0a1b';
    const adapted = open(store);
    const before = [...store.entriesOf(namespace)];
    for (const request of [read('5'), take('b', ['5'], 5), renew(owner, ['5'], 2e12), release(owner, ['5'], [0])]) {
      await expect(adapted.send(request)).rejects.toMatchObject({
        code: 'ERR_LEASE_STORE',
        message: expect.stringMatching(message),
      });
    }
    expect([...store.entriesOf(namespace)]).toEqual(before);
  });
});

describe('a pool fails with ERR_LEASE_STORE, naming the store, when', () => {
  const never = () => new Promise(() => {});
  const throwing = (thrown) => () => {
    throw thrown;
  };
  function* endless() {
    for (let key = 0; ; key++) yield [`key${key}`, ''];
  }
  const cases = [
    ['list gives nothing', { list: async () => {} }, /list of .* gave undefined/],
    ['list gives an object', { list: async () => ({ 1: 'a' }) }, /an object/],
    ['list gives text', { list: async () => '' }, /a string/],
    ['list gives rows', { list: async () => [{ key: '1', value: 'a' }] }, /an entry that is an object/],
    ['list gives numbers as keys', { list: async () => [[1, 'a']] }, /a key that is 1/],
    ['list gives buffers', { list: async () => [['1', Buffer.from('a')]] }, /a value that is an object/],
    ['list repeats a key', { list: async () => [...format1, ...format1] }, /"layout" twice/],
    ['list never ends', { list: async () => endless() }, /more than 200000/],
    ['its iterable throws', { list: async () => ({ [Symbol.iterator]: throwing(new Error('torn')) }) }, /torn/],
    ['list throws at once', { list: throwing(new Error('no redis://a:hunter2@b')) }, /no redis:\/\/b/],
    ['list throws null', { list: throwing(null) }, /null/],
    ['list throws what cannot be printed', { list: throwing(Object.create(null)) }, /cannot be read/],
    ['list throws a coded error', { list: throwing(new FlakepoolError('ERR_CLOSED', 'shut')) }, /shut/],
    ['list hangs', { list: never }, /no answer/],
    ['compareAndSet gives a count', { compareAndSet: async () => 1 }, /gave 1, and must resolve to true or false/],
    ['compareAndSet gives nothing', { compareAndSet: async () => {} }, /gave undefined/],
    ['compareAndSet rejects', { compareAndSet: () => Promise.reject('full') }, /full/],
    ['compareAndSet hangs', { compareAndSet: never }, /no answer/],
    ['compareAndSet always refuses', { compareAndSet: async () => false }, /keeps refusing|no answer/],
    ['now gives a Date', { now: async () => new Date() }, /now of .* gave an object \(Date\)/],
    ['now gives NaN', { now: async () => Number.NaN }, /gave NaN/],
    ['now gives seconds', { now: async () => Date.now() / 1000 }, /1970/],
    ['now hangs', { now: never }, /no answer/],
  ];
  // All at once, since a failure that may pass is waited out.
  let failures;
  beforeAll(() => {
    const start = ([, methods]) =>
      createPool({ workerIds: customLease(mapStore(methods), { ttlMs: 1000 }), onWarning() {} });
    failures = cases.map((row) => start(row).catch((error) => error));
  });

  test('a call hangs that no holder is timing', async () => {
    await expect(open(mapStore({ list: never })).identities()).rejects.toThrow(/its list gave no answer/);
  });

  test.for(cases.map(([name, , words], index) => [name, words, index]))('%s', async ([, words, index]) => {
    const error = await failures[index];
    expect(error).toMatchObject({ code: 'ERR_LEASE_STORE', message: expect.stringMatching(words) });
    expect(error.message).toContain('the test store');
    expect(printed(error)).not.toContain('hunter2');
  });
});

test('timers run between the requests to a store that answers at once', async () => {
  const store = open(mapStore());
  let fired = false;
  setTimeout(() => (fired = true));
  for (let left = 100_000; left > 0 && !fired; left--) await store.send(read('1'));
  expect(fired).toBe(true);
});

test('a start costs one list, and a renewal or release one write for each worker ID', async () => {
  const now = vi.fn(async () => Date.now());
  const store = mapStore({ now });
  const start = async () => own(await createPool({ workerIds: customLease(store, { count: 4, ttlMs: 600_000 }) }));
  await start();
  expect(store.calls).toEqual({ list: 1, compareAndSet: 5 });
  await (await start()).close();
  expect(store.calls).toEqual({ list: 2, compareAndSet: 13 });
  expect(now).toHaveBeenCalledTimes(2);

  const pool = own(await createPool({ workerIds: customLease(store, { count: 4, ttlMs: 300 }), onWarning() {} }));
  await eventually(() => store.calls.compareAndSet >= 13 + 4 * 4);
  await pool.close();
  expect(store.calls.list).toBe(3);
});

test("a store whose client joins the caller's transaction is called outside it, so a rollback undoes no lease", async () => {
  const transaction = new AsyncLocalStorage();
  const committed = mapStore();
  const current = () => transaction.getStore() ?? committed;
  const workerIds = customLease(
    {
      name: 'the ORM',
      list: (name) => current().list(name),
      compareAndSet: (...args) => current().compareAndSet(...args),
    },
    { among: '0' },
  );
  const backfill = () => createBackfill({ workerIds, from: '2020-01-01T00:00Z', to: '2020-01-02T00:00Z' });
  await transaction.run(mapStore(), backfill);
  await expect(backfill()).rejects.toMatchObject({ code: 'ERR_WORKER_IDS_TAKEN' });
});

test("a write that the store acknowledged counts, though the store's clock then fails", async () => {
  const store = open(mapStore({ now: () => Promise.reject(new Error('no clock')) }));
  await store.send(take('a', ['1'], 100));
  expect(await recordsAfter(store, renew('a', ['1'], 200))).toEqual([held('a', 200)]);
});

describe('with answers that mislead', () => {
  test('a write whose reply is lost, or that the client repeats, is not a lost lease', async () => {
    const inner = mapStore();
    let fault;
    const store = open({
      ...inner,
      async compareAndSet(...args) {
        const written = await inner.compareAndSet(...args);
        const now = args[1] === '1' && fault;
        if (now) fault = undefined;
        if (now === 'lost') throw new Error('reset');
        return now === 'repeated' ? inner.compareAndSet(...args) : written;
      },
    });
    for (const [index, request] of [take('a', ['1'], 100), renew('a', ['1'], 200)].entries()) {
      fault = 'lost';
      await expect(store.send(request)).rejects.toThrow('reset');
      fault = 'repeated';
      expect(await recordsAfter(store, request)).toEqual([held('a', 100 * (index + 1))]);
    }
  });

  test('a take that a list shows, but the store never kept, is not a lease', async () => {
    const inner = storeWith();
    const shown = [];
    const store = open({
      ...inner,
      list: async () => [...format1, ...shown],
      async compareAndSet(name, key, expected, value) {
        if (key !== '1' || shown.length > 0) return inner.compareAndSet(name, key, expected, value);
        shown.push([key, value]);
        inner.entriesOf(name).set(key, format1[1][1]);
        throw new Error('no majority');
      },
    });
    await expect(store.send(take('a', ['1'], 100))).rejects.toThrow('no majority');
    await expect(store.send(take('a', ['1'], 100))).rejects.toThrow(/keeps refusing/);
  });

  test('a renewal that adds nothing is not confirmed by a stale list', async () => {
    const inner = mapStore();
    let stale;
    const store = open({ ...inner, list: async (name) => stale?.pop() ?? inner.list(name) });
    await store.send(take('a', ['1'], 100));
    stale = [[...(await inner.list(namespace))]];
    await open(inner).send(take('b', ['1'], 200, [held('a', 100)]));
    expect(await recordsAfter(store, renew('a', ['1'], 0, null))).toEqual([held('b', 200)]);
  });

  test.each([
    ['a lapsed renewal', renew('a', ['1'], 300, null)],
    ['a release', release('a', ['1'], [150])],
  ])('%s finds a record gone only if it is', async (_, request) => {
    for (const isGone of [false, true]) {
      const inner = mapStore();
      let staleLists = 0;
      const store = open({ ...inner, list: async (name) => (staleLists-- > 0 ? [] : inner.list(name)) });
      await store.send(take('a', ['1'], 100));
      // As after a renewal whose reply was lost.
      await open(inner).send(renew('a', ['1'], 200));
      if (isGone) inner.entriesOf(namespace).clear();
      else staleLists = 2;
      const { before, records } = await store.send(request);
      expect((before ?? records)[0] === undefined).toBe(isGone);
    }
  });

  test('lists that lag, and writes that are repeated, raise no warning of lost writes', async () => {
    const inner = mapStore();
    let writes = 0;
    let laggingLists = 0;
    const store = {
      ...inner,
      // Each time that the adapter has to look, it first sees the namespace as it was before any write.
      list: async (name) => (laggingLists-- > 0 ? [] : inner.list(name)),
      async compareAndSet(...args) {
        const written = await inner.compareAndSet(...args);
        if (!written || ++writes % 3 !== 0) return written;
        laggingLists = 2;
        return false;
      },
    };
    const load = own(underLoad({ workerIds: customLease(store, { among: '0', ttlMs: 600 }) }));
    await eventually(() => writes > 9);
    expect(load.warnings.map(({ code }) => code)).not.toContain('ERR_WRITES_LOST');
    await load.mintsAfter(Date.now());
  });
});

test('a pool on a store without sockets waits for its lease, and then lets the process exit', async () => {
  const result = await runScript(`
    import { createPool, customLease } from 'flakepool';
    import { mapStore } from './test/support/map-store.js';
    console.log(typeof (await createPool({ workerIds: customLease(mapStore()) })).next());`);
  expect(result).toMatchObject({ code: 0, stdout: 'bigint\n', stderr: '' });
});

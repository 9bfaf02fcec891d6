const { exerciseUnderFakes, fakeNow } = require('./faked-time.cjs');

test('under fake timers that were there before the package', async () => {
  jest.useFakeTimers({ now: fakeNow });
  await exerciseUnderFakes(require('flakepool'));
  jest.useRealTimers();
}, 50_000);

test('values belong to the realm of the test', async () => {
  const { createPool, FlakepoolError } = require('flakepool');
  const { layouts } = require('flakepool/layout');
  const pool = await createPool({ workerIds: [7], threads: 1, layout: layouts.discord, fields: { process: 3 } });
  const ids = await pool.take(2);
  expect(ids).toBeInstanceOf(BigUint64Array);
  expect(pool.layout.decode(ids[0])).toMatchObject({ worker: 7, process: 3 });
  expect(pool.stats().threads).toStrictEqual([{ workerIds: [7], restarts: 0, running: expect.any(Boolean) }]);
  // structuredClone gives values of Node's own realm.
  const foreign = structuredClone(new BigUint64Array(1));
  expect(foreign).not.toBeInstanceOf(BigUint64Array);
  expect(pool.fill(foreign)[0] > ids[1]).toBe(true);
  await expect(pool.take(1, { signal: AbortSignal.abort('stop') })).rejects.toBe('stop');
  expect(await pool.stream({ count: 3, format: 'uint64le' }).toArray()).toMatchObject([{ length: 24 }]);
  await pool.close();
  expect(() => pool.next()).toThrow(FlakepoolError);
}, 50_000);

import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Ioredis from 'ioredis';
import pg from 'pg';
import { createCluster } from 'redis';
import { expect, onTestFinished, test } from 'vitest';
import { getPool, hostLease, layouts, memoryLease, postgresLease, redisLease, storeLease } from '../../dist/index.js';
import { coded } from '../support/pools.js';
import { root, run } from '../support/process.js';

test('a CommonJS file evaluated twenty times, against two copies of the package, has one pool', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'flakepool-reload-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const name of ['dist', 'package.json']) cpSync(join(root, name), join(dir, 'copy', name), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(dir, 'node_modules'));
  writeFileSync(
    join(dir, 'ids.cjs'),
    `const { getPool, hostLease } = require(globalThis.copy);
     const pool = getPool({ workerIds: hostLease() });
     module.exports = { pool, id: pool.next() };`,
  );
  const script = `
    let threads = 0;
    process.on('worker', () => threads++);
    const loads = Array.from({ length: 20 }, (_, index) => {
      globalThis.copy = index % 2 ? ${JSON.stringify(join(root, 'dist/index.js'))} : './copy/dist/index.js';
      delete require.cache[require.resolve('./ids.cjs')];
      return require('./ids.cjs');
    });
    const distinct = (key) => new Set(loads.map((load) => load[key])).size;
    process.on('exit', () => console.log(distinct('pool'), distinct('id'), threads));`;
  expect(await run(process.execPath, ['-e', script], { cwd: dir })).toMatchObject({ stdout: '1 20 0\n', stderr: '' });
});

test('a name gives one pool until it is closed, and refuses another layout or other fields', async () => {
  const workerIds = memoryLease({ among: '0-3' });
  const options = { name: 'orders', workerIds, layout: layouts.twitter, fields: { datacenter: 1 } };
  const pool = getPool(options);
  const first = pool.next();
  expect(getPool({ ...options, maxAgeMs: 50 })).toBe(pool);
  for (const other of [{ fields: { datacenter: 2 } }, { layout: layouts.snowflake, fields: {} }]) {
    expect(() => getPool({ ...options, ...other })).toThrow(coded('ERR_INVALID_OPTION', /"orders"/));
  }
  expect(getPool({ ...options, name: 'users' })).not.toBe(pool);
  expect(() => getPool({ ...options, name: 7 })).toThrow(coded('ERR_INVALID_OPTION', /name/));

  const closing = pool.close();
  const successor = getPool(options);
  expect(successor.next()).toBeGreaterThan(first);
  await Promise.all([closing, pool.close()]);
  expect(getPool(options)).toBe(successor);
  await successor.close();
});

test.each([
  [() => memoryLease({ among: '0-7' }), /store the lease directory .* where this call has memoryLease/],
  [() => storeLease({ among: '0-7', url: 'redis://:hunter2@127.0.0.1:1' }), /this call has redis:\/\/127.0.0.1:1\./],
  [() => hostLease({ among: '0-7', dir: '/elsewhere' }), /store at .* where this call has \/elsewhere/],
  [() => hostLease({ among: '0-7', namespace: 'other' }), /namespace .* where this call has "other"/],
  [() => [3], /worker IDs 0-7 where this call has 3/],
  [() => undefined, /worker IDs 0-7 where this call has 0-1023/],
])('a later call with another lease is refused until the pool is closed: %s', async (other, message) => {
  const get = (workerIds) => getPool({ name: 'leases', workerIds });
  const pool = get(hostLease({ among: '0-7' }));
  const first = pool.next();
  expect(() => get(other())).toThrow(coded('ERR_INVALID_OPTION', message));
  expect(get(storeLease({ among: '0-3,4-7' })).next()).toBeGreaterThan(first);
  await pool.close();
  await get(other()).close();
});

/** Gives what `getPool` warns of when it is called with each lease in turn. No pool starts, so nothing connects. */
async function warningsOf(...leases) {
  const warnings = [];
  const get = (workerIds) => getPool({ name: 'reloaded', workerIds, onWarning: (warning) => warnings.push(warning) });
  const pool = get(leases[0]);
  try {
    for (const lease of leases) expect(get(lease)).toBe(pool);
  } finally {
    await pool.close();
  }
  await new Promise(setImmediate);
  return warnings;
}

const lazy = { lazyConnect: true };

test.each([
  (port) => storeLease({ url: `postgres://app:hunter2@127.0.0.1:${port}/shop` }),
  (port) => storeLease({ url: `postgres://127.0.0.1:1/shop?schema=s${port}` }),
  (port) => postgresLease(new pg.Pool({ connectionString: `postgres://app:hunter2@127.0.0.1:${port}/shop` })),
  (port) => postgresLease(new pg.Pool(), { schema: `s${port}` }),
  (port) => redisLease(new Ioredis(port, '127.0.0.1', lazy)),
  (port) => redisLease(new Ioredis.Cluster([{ host: '127.0.0.1', port }], lazy)),
  (port) => redisLease(createCluster({ rootNodes: [{ url: `redis://:hunter2@127.0.0.1:${port}` }] })),
])('a new client of the same store is accepted, and one of another is refused: %s', async (leaseAt) => {
  expect(await warningsOf(leaseAt(1), leaseAt(1))).toEqual([]);
  await expect(warningsOf(leaseAt(1), leaseAt(2))).rejects.toEqual(
    coded('ERR_INVALID_OPTION', /^(?!.*hunter2).*its store at/),
  );
});

test('another count, or a client that hides its address, gets the same pool and one warning', async () => {
  const counts = [4, 2, 2].map((count) => hostLease({ count }));
  expect(await warningsOf(...counts)).toEqual([coded('ERR_INVALID_OPTION', /count 4 where this call has 2/)]);
  const hidden = (options?) => postgresLease(new pg.Pool({ stream: () => undefined }), options);
  expect(await warningsOf(hidden(), hidden(), hidden())).toEqual([coded('ERR_INVALID_OPTION', /another client/)]);
  await expect(warningsOf(hidden(), hidden({ namespace: 'other' }))).rejects.toThrow(/the namespace/);
});

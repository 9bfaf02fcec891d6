import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getPool, hostLease, layouts, memoryLease } from '../../dist/index.js';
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
  [() => memoryLease({ among: '0-7' }), /store hostLease where this call has memoryLease/],
  [() => hostLease({ among: '0-7', dir: '/elsewhere' }), /store at .* where this call has \/elsewhere/],
  [() => hostLease({ among: '0-7', namespace: 'other' }), /namespace .* where this call has "other"/],
  [() => [3], /worker IDs 0-7 where this call has 3/],
  [() => hostLease({ among: '0-7', count: 2 }), /count 4 where this call has 2/],
])('a later call with another lease gets the same pool, and one warning: %s', async (other, message) => {
  const warnings = [];
  const get = (workerIds) => getPool({ name: 'leases', workerIds, onWarning: (warning) => warnings.push(warning) });
  const pool = get(hostLease({ among: '0-7' }));
  onTestFinished(pool.close);
  for (const lease of [hostLease({ among: '0-3,4-7' }), other(), other()]) expect(get(lease)).toBe(pool);
  await new Promise(setImmediate);
  expect(warnings).toEqual([coded('ERR_INVALID_OPTION', message)]);
});

import { cpSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getPool, layouts, memoryLease } from '../../dist/index.js';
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
  expect(await run(process.execPath, ['-e', script], { cwd: dir })).toMatchObject({ stdout: '1 20 2\n', stderr: '' });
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

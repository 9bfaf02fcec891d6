import mysql from 'mysql2';
import { expect, test } from 'vitest';
import { layouts, mysqlLease } from '../../dist/index.js';
import { planLease } from '../../dist/lease/lease.js';
import { failureOf, printed } from '../support/stores.js';

test.each([
  ['a URL', 'mysql://app:hunter2@127.0.0.1/app', 'not a string'],
  ['a cluster of pools', mysql.createPoolCluster(), 'createPool'],
  ['a pool with no database', mysql.createPool({ host: '127.0.0.1', password: 'hunter2' }), 'names its database'],
])('%s is refused', async (_, pool, words) => {
  const error = await failureOf((async () => mysqlLease(pool))());
  expect(error).toMatchObject({ code: 'ERR_INVALID_OPTION', message: expect.stringContaining(words) });
  expect(printed(error)).not.toContain('hunter2');
});

test('pools of one address are one place, which holds no password', () => {
  const placeOf = (url) => planLease(mysqlLease(mysql.createPool(url)), layouts.snowflake).kind.place;
  expect(placeOf('mysql://app:hunter2@127.0.0.1:1/a')).toBe(placeOf('mysql://app:other@127.0.0.1:1/a'));
  expect(placeOf('mysql://app:hunter2@127.0.0.1:1/a')).not.toBe(placeOf('mysql://app:hunter2@127.0.0.1:1/b'));
});

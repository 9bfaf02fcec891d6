import { MongoClient } from 'mongodb';
import { afterEach, expect, test } from 'vitest';
import { layouts, mongoLease } from '../../dist/index.js';
import { planLease } from '../../dist/lease/lease.js';
import { connect, failureOf, ownerUntil, printed } from '../support/stores.js';

const own = ownerUntil(afterEach);
const dbAt = (url, options) => own(connect.mongodb(url, options)).client;

test.each([
  ['a URL', 'mongodb://app:hunter2@127.0.0.1/app'],
  ['a client', new MongoClient('mongodb://app:hunter2@127.0.0.1/app')],
  ['a collection', new MongoClient('mongodb://app:hunter2@127.0.0.1/app').db().collection('a')],
])('%s is not a Db', async (_, db) => {
  const error = await failureOf((async () => mongoLease(db))());
  expect(error).toMatchObject({ code: 'ERR_INVALID_OPTION', message: expect.stringContaining('client.db()') });
  expect(printed(error)).not.toContain('hunter2');
});

test('databases of one address are one place, which holds no password', () => {
  const placeOf = (url) => planLease(mongoLease(dbAt(url)), layouts.snowflake).kind.place;
  expect(placeOf('mongodb://app:hunter2@127.0.0.1:1/a')).toBe(placeOf('mongodb://app:other@127.0.0.1:1/a'));
  expect(placeOf('mongodb://127.0.0.1:1/a')).not.toBe(placeOf('mongodb://127.0.0.1:1/b'));
  expect(placeOf('mongodb://127.0.0.1:1/a')).not.toBe(placeOf('mongodb://127.0.0.1:2/a'));
});

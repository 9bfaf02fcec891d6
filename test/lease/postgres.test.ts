import pg from 'pg';
import { afterEach, expect, test } from 'vitest';
import { layouts } from '../../dist/index.js';
import { planLease } from '../../dist/lease/lease.js';
import { postgresLease } from '../../dist/lease/stores/postgres/postgres.js';
import { connect, failureOf, ownerUntil, printed } from '../support/stores.js';

const own = ownerUntil(afterEach);

test.each([
  ['nothing', undefined, 'not undefined'],
  ['a URL', 'postgres://app:hunter2@127.0.0.1/app', 'not a string'],
  ['a single client', new pg.Client({ password: 'hunter2' }), 'a pg.Client will not do'],
  ['the class', pg.Pool, 'not a function'],
])('%s is not a pool', async (_, pool, words) => {
  const error = await failureOf((async () => postgresLease(pool))());
  expect(error).toMatchObject({ code: 'ERR_INVALID_OPTION', message: expect.stringContaining(words) });
  expect(printed(error)).not.toContain('hunter2');
});

test.each(['pg', 'postgres'])('clients of %s with one address are one place, which holds no password', (name) => {
  const placeOf = (url) => planLease(postgresLease(own(connect[name](url)).client), layouts.snowflake).kind.place;
  const place = placeOf('postgres://app:hunter2@127.0.0.1:1/a?password=hunter2');
  expect(place).toBe(placeOf('postgres://app:other@127.0.0.1:1/a?password=other'));
  expect(place).not.toBe(placeOf('postgres://app:hunter2@127.0.0.1:1/b?password=hunter2'));
  expect(place).not.toContain('hunter2');
});

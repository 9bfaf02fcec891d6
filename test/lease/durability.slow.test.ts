// Each store says in every reply whether it may forget a write, and stops saying so once its remedy is followed.
import { afterEach, expect, test, vi } from 'vitest';
import { mysqlLease, postgresLease, redisLease } from '../../dist/index.js';
import { notDurable, watchDurability } from '../../dist/lease/stores/durability.js';
import { blockWith } from '../docs/pages.js';
import { hasMariadb, startMariadb } from '../support/database-servers.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect, ownerUntil, read, release, renew, storeOf, take } from '../support/stores.js';

const own = ownerUntil(afterEach);

/** What a newly opened store says, which must be the same in each of its replies. */
async function forgetfulnessOf(lease) {
  const store = storeOf(lease);
  const said = [];
  for (const request of [read('1'), take('a', ['1'], 100), renew('a', ['1'], 200), release('a', ['1'], [150])]) {
    said.push((await store.send(request)).mayForget);
  }
  expect(said).toEqual(Array(4).fill(said[0]));
  return said[0];
}

test.skipIf(!hasRedis).each(['ioredis', 'redis'])('Redis through %s', async (name) => {
  const server = own(await startRedis());
  const { client } = own(connect[name](server.url));
  const marked = redisLease(client, { durable: true });
  expect((await forgetfulnessOf(marked)).cause).toMatch(/appendonly no, appendfsync everysec/);
  for (const line of blockWith('stores', 'appendfsync always').trim().split('\n')) {
    await server.cli('config', 'set', ...line.split(' '));
  }
  expect(await forgetfulnessOf(marked)).toBeUndefined();
  expect((await forgetfulnessOf(redisLease(client))).cause).toBe('is not marked durable');
});

test.skipIf(!hasPostgres)('PostgreSQL', async () => {
  const { client } = own(connect.pg(own(await startPostgres()).url));
  const lease = postgresLease(client);
  expect(await forgetfulnessOf(lease)).toBeUndefined();
  await client.query('ALTER TABLE flakepool_leases SET UNLOGGED');
  await client.query((await forgetfulnessOf(lease)).remedy.replace('Run: ', ''));
  expect(await forgetfulnessOf(lease)).toBeUndefined();
  await client.query('ALTER SYSTEM SET fsync = off');
  await client.query('SELECT pg_reload_conf()');
  await vi.waitFor(async () => expect((await forgetfulnessOf(lease))?.cause).toBe('runs with fsync off'), 10_000);
});

test.skipIf(!hasMariadb)('MariaDB', async () => {
  const { client } = own(connect.mysql2(own(await startMariadb()).url));
  const lease = mysqlLease(client);
  expect(await forgetfulnessOf(lease)).toBeUndefined();
  await client.query('ALTER TABLE flakepool_entries ENGINE = MEMORY');
  await client.query((await forgetfulnessOf(lease)).remedy.replace('Run: ', ''));
  expect(await forgetfulnessOf(lease)).toBeUndefined();
  await client.query('SET GLOBAL innodb_flush_log_at_trx_commit = 2');
  expect((await forgetfulnessOf(lease)).cause).toBe('runs with innodb_flush_log_at_trx_commit = 2');
});

test('settings that got no answer are not taken on trust, and are read again each minute', async () => {
  const mayForget = { cause: 'is careless', remedy: 'Take care.' };
  const read = vi.fn().mockRejectedValueOnce(new Error('down')).mockResolvedValueOnce({});
  const report = watchDurability(read.mockResolvedValue(notDurable('The store', mayForget.cause, mayForget.remedy)));
  await expect(report()).rejects.toThrow('down');
  expect([await report(), await report()]).toEqual([{}, {}]);
  const uptime = vi.spyOn(process, 'uptime').mockReturnValue(process.uptime() + 61);
  own({ close: () => uptime.mockRestore() });
  await report();
  expect(await report()).toMatchObject({ mayForget, cautions: [{ reason: 'store-not-durable' }] });
  expect(await report()).toMatchObject({ mayForget });
  expect(read).toHaveBeenCalledTimes(3);
});

// A lease must not use up the connections of the database that it lives in. Each pool has a client of its own.
import { describe, expect, test, vi } from 'vitest';
import { mongoLease, mysqlLease, postgresLease, redisLease } from '../../dist/index.js';
import { hasMariadb, hasMongo, startMariadb, startMongo } from '../support/database-servers.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect, ownerUntil } from '../support/stores.js';
import { mostConnectionsWhileStalled } from './stalled-store.js';

/** Only MariaDB runs what is in such a comment. */
function asMysqlReadsIt(pool) {
  pool.pool.on('connection', (connection) => {
    const query = connection.query.bind(connection);
    connection.query = (options, ...rest) => query({ ...options, sql: options.sql.replace('/*M!', '/*') }, ...rest);
  });
  return pool;
}

// They only wait, so all run at once.
vi.setConfig({ maxConcurrency: 9 });

describe.concurrent('connections do not pile up', () => {
  test.skipIf(!hasMariadb).for([
    ['a table is locked', 'LOCK TABLES flakepool_entries READ', 9],
    ['a backup locks everything', 'FLUSH TABLES WITH READ LOCK', 9],
    ['rows are locked', 'BEGIN; SELECT * FROM flakepool_entries FOR UPDATE', 9],
    ['the server ends no wait', 'BEGIN; SELECT * FROM flakepool_entries FOR UPDATE', 16, asMysqlReadsIt],
  ])('in MariaDB while %s', async ([, lock, limit, adapt = (pool) => pool], { onTestFinished }) => {
    const own = ownerUntil(onTestFinished);
    const { url } = own(await startMariadb());
    const admin = own(connect.mysql2(url, { connectionLimit: 1, multipleStatements: true })).client;
    const most = await mostConnectionsWhileStalled({
      makeLease: (options) => mysqlLease(adapt(own(connect.mysql2(url)).client), options),
      stall: () => admin.query(lock),
      resume: () => admin.query('UNLOCK TABLES; COMMIT'),
      count: async () => (await admin.query('SHOW PROCESSLIST'))[0].length - 1,
    });
    expect(most).toBeLessThanOrEqual(limit);
  });

  const standbys = (names) => [`ALTER SYSTEM SET synchronous_standby_names = '${names}'`, 'SELECT pg_reload_conf()'];
  test.skipIf(!hasPostgres).for([
    ['a table is locked', ['BEGIN; LOCK flakepool_leases'], ['COMMIT']],
    ['its synchronous standby is gone', standbys('gone'), standbys('')],
  ])('in PostgreSQL while %s', async ([, stall, resume], { onTestFinished }) => {
    const own = ownerUntil(onTestFinished);
    const { url } = own(await startPostgres());
    const [admin, watcher] = [0, 1].map(() => own(connect.pg(url, { max: 1, idleTimeoutMillis: 0 })).client);
    const runAll = async (statements) => {
      for (const statement of statements) await admin.query(statement);
    };
    const most = await mostConnectionsWhileStalled({
      makeLease: (options) => postgresLease(own(connect.pg(url, { application_name: 'lease' })).client, options),
      stall: () => runAll(stall),
      resume: () => runAll(resume),
      count: async () =>
        (await watcher.query("SELECT FROM pg_stat_activity WHERE application_name = 'lease'")).rowCount,
    });
    expect(most).toBeLessThanOrEqual(5);
  });

  test.skipIf(!hasMongo)('in MongoDB while a backup locks it', async ({ onTestFinished }) => {
    const own = ownerUntil(onTestFinished);
    const { url } = own(await startMongo());
    const admin = own(connect.mongodb(url)).client.admin();
    const most = await mostConnectionsWhileStalled({
      makeLease: (options) => mongoLease(own(connect.mongodb(url)).client, options),
      stall: () => admin.command({ fsync: 1, lock: true }),
      resume: () => admin.command({ fsyncUnlock: 1 }),
      count: async () => (await admin.command({ serverStatus: 1 })).connections.current - 3,
    });
    expect(most).toBeLessThanOrEqual(15);
  });

  test.skipIf(!hasRedis).for(['ioredis', 'redis'])(
    'in Redis while it pauses writes, through %s',
    async (name, { onTestFinished }) => {
      const own = ownerUntil(onTestFinished);
      const server = own(await startRedis());
      const most = await mostConnectionsWhileStalled({
        makeLease: (options) => redisLease(own(connect[name](server.url)).client, { durable: true, ...options }),
        stall: () => server.cli('client', 'pause', 60_000, 'write'),
        resume: () => server.cli('client', 'unpause'),
        count: async () => (await server.cli('client', 'list')).split('\n').length - 1,
      });
      expect(most).toBe(1);
    },
  );
});

import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { FlakepoolError, mysqlLease, storeLease } from '../../dist/index.js';
import { mysqlStore } from '../../dist/lease/stores/compare-and-set/mysql.js';
import { checkLeaseStore } from '../../dist/testing/index.js';
import { blockWith } from '../docs/pages.js';
import { hasMariadb, startMariadb } from '../support/database-servers.js';
import { startRelay } from '../support/relay.js';
import {
  connect,
  failureOf,
  firstIdentities,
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
import { expectWarningOfLoss } from './lost-writes-checks.js';

const own = ownerUntil(afterEach);

describe.skipIf(!hasMariadb)('on a server', () => {
  const ownForAll = ownerUntil(afterAll);
  let server;
  let admin;
  beforeAll(async () => {
    server = ownForAll(await startMariadb());
    admin = ownForAll(connect.mysql2(server.url, { multipleStatements: true })).client;
    await admin.query(
      "CREATE USER app IDENTIFIED BY 'hunter2'; CREATE TABLE other (a INT); GRANT SELECT ON other TO app",
    );
  });
  afterEach(() => admin.query('DROP TABLE IF EXISTS flakepool_entries'));

  const urlOf = (login, database = 'app', port = server.port) => `mysql://${login}@127.0.0.1:${port}/${database}`;
  const poolOn = (url = server.url, options = {}) => own(connect.mysql2(url, options)).client;
  const open = (pool = poolOn()) => storeOf(mysqlLease(pool), { namespace: 'orders' });
  const definition = async () => (await admin.query('SHOW CREATE TABLE flakepool_entries'))[0];

  test('a single connection is refused', async () => {
    const connection = await poolOn().getConnection();
    expect(() => mysqlLease(connection)).toThrow(/a connection will not do/);
  });

  test('the store keeps the contract where text ignores case and the client counts changed rows', async () => {
    await expect(
      checkLeaseStore(mysqlStore(poolOn(server.url, { flags: ['-FOUND_ROWS'] }), 'app')),
    ).resolves.toBeUndefined();
  });

  test('looking makes no table, and many that start at once make it without an error', async () => {
    expect(await open().identities()).toEqual([]);
    await expect(definition()).rejects.toThrow(/doesn't exist/);
    const pool = poolOn(server.url, { connectionLimit: 12 });
    for (let round = 0; round < 5; round++) {
      await admin.query('DROP TABLE IF EXISTS flakepool_entries');
      const replies = await Promise.all(
        firstIdentities(12).map((rival) => recordsAfter(open(pool), take(rival, ['1'], 100))),
      );
      expect(new Set(replies.map(([record]) => record.owner)).size).toBe(1);
    }
  });

  test("a user who cannot create tables is told so, and works after the manual's SQL, which makes the same table", async () => {
    await open().send(take('a', ['1'], 100));
    const made = await definition();
    await admin.query('DROP TABLE flakepool_entries');
    const store = open(poolOn(urlOf('app:hunter2')));
    await expect(store.send(take('a', ['1'], 100))).rejects.toThrow(/denied.*Create the table and grant/);
    await admin.query(blockWith('stores', 'CREATE TABLE flakepool_entries'));
    expect(await definition()).toEqual(made);
    await store.send(take('a', ['1'], 100));
    await store.send(renew('a', ['1'], 200));
    expect(await recordsAfter(store, release('a', ['1'], [150]))).toEqual([held(null, 150)]);
  });

  test('with autocommit off and another database in use, a write is committed to the right table', async () => {
    const name = 'odd `one?';
    await admin.query('CREATE DATABASE ??', [name]);
    const pool = own(
      connect.mysql2(undefined, {
        host: '127.0.0.1',
        port: server.port,
        user: 'root',
        database: name,
        connectionLimit: 1,
      }),
    ).client;
    await pool.query('SET autocommit = 0');
    await pool.query('USE app');
    await open(pool).send(take('a', ['1'], 100));
    expect((await pool.query('SELECT @@in_transaction AS open'))[0]).toEqual([{ open: 0 }]);
    expect((await admin.query('SELECT name FROM ??.flakepool_entries', [name]))[0]).toHaveLength(2);
  });

  test('a small pool is enough, and a busy one that will not wait for a connection is told to', async () => {
    const pool = poolOn(server.url, { connectionLimit: 2, waitForConnections: false });
    const request = take('a', firstIdentities(4), 100);
    const busy = await Promise.all([pool.getConnection(), pool.getConnection()]);
    expect((await failureOf(open(pool).send(request))).wayOut).toMatch(/waitForConnections: true/);
    for (const connection of busy) connection.release();
    expect(await recordsAfter(open(pool), request)).toEqual(Array(4).fill(held('a', 100)));
  });

  test("a URL that asks for TLS in another client's words is refused, and with ssl={} sends nothing in the clear", async () => {
    for (const query of ['ssl-mode=REQUIRED', 'sslmode=require', 'sslaccept=strict', 'useSSL=true']) {
      expect(() => storeOf(storeLease({ url: `${server.url}?${query}` }))).toThrow(/without TLS.*ssl=true/);
    }
    const store = own(storeOf(storeLease({ url: `${server.url}?ssl={}` })));
    await expect(store.send(read('1'))).rejects.toThrow(/secure connection|certificate/);
  });

  test('an acknowledged write survives a crash', async () => {
    const store = open();
    await store.send(take('a', ['1'], 100));
    await server.restart();
    expect(await vi.waitFor(() => recordsAfter(open(), read('1')), 20_000)).toEqual([held('a', 100)]);
  });

  test('a server that has become read-only is named as such, and left for the new primary at its address', async () => {
    const demoted = own(await startMariadb());
    const demotedAdmin = poolOn(demoted.url);
    for (const pool of [admin, demotedAdmin]) {
      await pool.query('CREATE USER mover');
      await pool.query('GRANT ALL ON app.* TO mover');
      await open(pool).send(take('a', ['1'], 100));
    }
    const relay = own(await startRelay(demoted.port));
    const store = open(poolOn(urlOf('mover', 'app', relay.port)));
    await store.send(renew('a', ['1'], 200));
    await demotedAdmin.query('SET GLOBAL read_only = 1');
    relay.targetPort = server.port;
    const error = await failureOf(store.send(renew('a', ['1'], 300)));
    expect(error).not.toBeInstanceOf(FlakepoolError);
    expect(error.wayOut).toMatch(/failover.*primary/);
    expect(await recordsAfter(store, renew('a', ['1'], 300))).toEqual([held('a', 300)]);
  });

  test.each([
    ['app:hunter2-not', 'app', /Access denied.*user and password/],
    ['root', 'absent', /Unknown database.*Check the pool's database/],
  ])('the login %s to %s is refused for good, and not shown', async (login, database, message) => {
    const error = await failureOf(open(poolOn(urlOf(login, database))).send(read('1')));
    expect(error).toMatchObject({ code: 'ERR_LEASE_STORE', message: expect.stringMatching(message) });
    expect(printed(error)).not.toContain('hunter2');
  });

  test.each(['TRUNCATE', 'DROP'])('a holder warns after %s TABLE', async (verb) => {
    const pool = poolOn();
    await expectWarningOfLoss(
      (options) => mysqlLease(pool, options),
      () => admin.query(`${verb} TABLE flakepool_entries`),
    );
  });
});

import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import postgres3 from 'postgres3';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { FlakepoolError } from '../../dist/errors.js';
import { createBackfill } from '../../dist/index.js';
import { postgresLease } from '../../dist/lease/stores/postgres/postgres.js';
import { runScript } from '../support/process.js';
import { startRelay } from '../support/relay.js';
import { hasPgbouncer, hasPostgres, startPgbouncer, startPostgres } from '../support/servers.js';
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

const own = ownerUntil(afterEach);

// Later releases must open these, so this text never changes.
const format1 = `
  CREATE TABLE flakepool_namespaces (namespace text PRIMARY KEY, format integer NOT NULL, layout text NOT NULL);
  CREATE TABLE flakepool_leases (
    namespace text NOT NULL, identity bigint NOT NULL, owner text, bound_ms bigint NOT NULL,
    PRIMARY KEY (namespace, identity));
  INSERT INTO flakepool_namespaces VALUES ('%4fld%20one', 1, 'family-a');
  INSERT INTO flakepool_leases VALUES
    ('%4fld%20one', 5, 'web-1_77_0a1b', 1800000000000), ('%4fld%20one', 6, NULL, 1700000000000);`;

describe.skipIf(!hasPostgres)('on a server', () => {
  const ownForAll = ownerUntil(afterAll);
  let server;
  let admin;
  beforeAll(async () => {
    // Left to itself, this server would lose the last ten seconds' commits in a crash.
    const settings = {
      synchronous_commit: 'off',
      wal_writer_delay: '10s',
      default_transaction_isolation: 'serializable',
    };
    server = ownForAll(await startPostgres({ settings }));
    admin = ownForAll(connect.pg(server.url)).client.on('error', () => {});
    await admin.query("CREATE ROLE app LOGIN PASSWORD 'hunter2'; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
  });
  afterEach(() => admin.query('DROP TABLE IF EXISTS flakepool_leases, flakepool_namespaces'));

  const urlOf = (login, database = 'postgres') => `postgres://${login}@127.0.0.1:${server.port}/${database}`;
  const openOn = (pool) => storeOf(postgresLease(pool), { namespace: 'Old one' });
  const open = (url = server.url, options = {}) => openOn(own(connect.pg(url, options)).client);
  const contents = async () =>
    (
      await admin.query(`TABLE flakepool_namespaces; SELECT * FROM flakepool_leases ORDER BY identity;
        SELECT table_name, column_name, data_type, is_nullable FROM information_schema.columns
        WHERE table_name LIKE 'flakepool%' ORDER BY table_name, ordinal_position`)
    ).map(({ rows }) => rows);

  test('format 1 is read, and is what is written', async () => {
    await admin.query(format1);
    expect(await recordsAfter(open(), read('5', '6'))).toEqual([
      held('web-1_77_0a1b', 1_800_000_000_000),
      held(null, 1_700_000_000_000),
    ]);
    const fixture = await contents();
    await admin.query('DROP TABLE flakepool_leases, flakepool_namespaces');
    const store = open();
    await store.send(take('web-1_77_0a1b', ['5', '6'], 1_800_000_000_000));
    await store.send(release('web-1_77_0a1b', ['6'], [1_700_000_000_000]));
    expect(await contents()).toEqual(fixture);
  });

  test.each([
    ["UPDATE flakepool_leases SET owner = ''", /identity = 5 is damaged.*delete the row/],
    ['UPDATE flakepool_leases SET bound_ms = -1', /identity = 5 is damaged/],
    ['UPDATE flakepool_leases SET bound_ms = 9007199254740992', /identity = 5 is damaged/],
    [
      'ALTER TABLE flakepool_leases ALTER bound_ms DROP NOT NULL; UPDATE flakepool_leases SET bound_ms = NULL',
      /damaged/,
    ],
    ['UPDATE flakepool_namespaces SET format = 2', /format version 2.*Upgrade/],
    ["UPDATE flakepool_namespaces SET layout = ''", /public.flakepool_namespaces .* is damaged/],
    ['DELETE FROM flakepool_namespaces', /damaged: it is missing/],
    ['ALTER TABLE flakepool_leases DROP owner', /owner.*Check that flakepool_namespaces and flakepool_leases/],
  ])('after %s every request is refused, and nothing is written', async (damage, message) => {
    await admin.query(`${format1} ${damage}`);
    const before = await contents();
    const store = open();
    const owner = 'web-1_77_0a1b';
    for (const request of [read('5'), take('b', ['5'], 5), renew(owner, ['5'], 2e12), release(owner, ['5'], [0])]) {
      await expect(store.send(request)).rejects.toMatchObject({
        code: 'ERR_LEASE_STORE',
        message: expect.stringMatching(message),
      });
    }
    expect(await contents()).toEqual(before);
  });

  test('many that start at once make the tables without an error', async () => {
    const { client } = own(connect.pg(server.url, { max: 12 }));
    for (let round = 0; round < 5; round++) {
      await admin.query('DROP TABLE IF EXISTS flakepool_leases, flakepool_namespaces');
      const replies = await Promise.all(
        firstIdentities(12).map((rival) => recordsAfter(openOn(client), take(rival, ['1'], 100))),
      );
      expect(new Set(replies.map(([record]) => record.owner)).size).toBe(1);
    }
  });

  test('tables dropped under a holder are reported, then made again', async () => {
    const store = open();
    await store.send(take('a', ['1'], 100));
    await admin.query('DROP TABLE flakepool_leases, flakepool_namespaces');
    await expect(store.send(renew('a', ['1'], 200))).rejects.toThrow(/does not exist/);
    expect(await recordsAfter(store, renew('a', ['1'], 200))).toEqual([held('a', 200)]);
  });

  test('rivals that write the same rows in opposite orders do not deadlock', async () => {
    const identities = firstIdentities(3000);
    const stores = [open(), open(), open(), open()];
    await Promise.all(stores.map((store) => store.send(read())));
    for (let round = 1; round <= 3; round++) {
      await Promise.all(
        stores.map((store, rival) => store.send(renew('a', rival % 2 ? identities : identities.toReversed(), round))),
      );
    }
    expect(await recordsAfter(stores[0], read(...identities))).toEqual(identities.map(() => held('a', 3)));
  });

  test('an acknowledged write survives a crash, though the server commits lazily', async () => {
    const store = open();
    await store.send(read('1'));
    await admin.query('CHECKPOINT');
    await store.send(take('a', ['1'], 100));
    await server.restart();
    expect(await vi.waitFor(() => recordsAfter(store, read('1')), 20_000)).toEqual([held('a', 100)]);
  });

  test('a take that is repeated commits again, since the first commit may not have reached a standby', async () => {
    const writerOf = async () => (await admin.query('SELECT xmin::text, xmax::text FROM flakepool_leases')).rows;
    await open().send(take('a', ['1'], 100));
    const first = await writerOf();
    expect(await recordsAfter(open(), take('a', ['1'], 100))).toEqual([held('a', 100)]);
    expect(await writerOf()).not.toEqual(first);
  });

  test("the caller's connection is left as it was found", async () => {
    const { client } = own(connect.pg(server.url, { max: 1 }));
    const state = async () =>
      (
        await client.query(`SELECT pg_backend_pid(), now() = statement_timestamp() AS outside_transaction,
          current_setting('synchronous_commit') AS a, current_setting('lock_timeout') AS b,
          current_setting('transaction_isolation') AS c, (SELECT count(*) FROM pg_prepared_statements) AS statements,
          (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') AS locks`)
      ).rows;
    const before = await state();
    await openOn(client).send(take('a', ['1'], 100));
    expect(await state()).toEqual(before);
  });

  test('the tables go where the default search path points, whatever a session has set', async () => {
    await admin.query(`CREATE SCHEMA "Odd ""one'"`);
    const { client } = own(connect.pg(server.url, { max: 1, options: `-c search_path="Odd\\ ""one'"` }));
    await client.query('SET search_path = public');
    const store = openOn(client);
    await store.send(take('a', ['1'], 100));
    expect((await client.query('SHOW search_path')).rows).toEqual([{ search_path: 'public' }]);
    expect(await recordsAfter(openOn(client), read('1'))).toEqual([held('a', 100)]);
    await admin.query(`DROP TABLE "Odd ""one'".flakepool_leases, "Odd ""one'".flakepool_namespaces`);
  });

  test("a role that cannot create tables is told so, and works after the manual's SQL", async () => {
    const store = open(urlOf('app:hunter2'));
    await expect(store.send(read('1'))).rejects.toThrow(/permission denied.*Create the tables and grant/);
    const manual = readFileSync(new URL('../../docs/stores.md', import.meta.url), 'utf8');
    await admin.query(/```sql\n(CREATE TABLE.*?)```/s.exec(manual)[1]);
    await store.send(take('a', ['1'], 100));
    await store.send(renew('a', ['1'], 200));
    expect(await recordsAfter(store, release('a', ['1'], [150]))).toEqual([held(null, 150)]);
  });

  test.each([
    ['app:hunter2-not', 'postgres', /password authentication failed/],
    ['nobody:hunter2', 'postgres', /password authentication failed/],
    ['app', 'postgres', /password/],
    ['app:hunter2', 'absent', /"absent" does not exist/],
  ])('the login %s to %s is refused for good, and not shown', async (login, database, message) => {
    const error = await failureOf(open(urlOf(login, database)).send(read('1')));
    expect(error).toMatchObject({ code: 'ERR_LEASE_STORE', message: expect.stringMatching(message) });
    expect(printed(error)).not.toContain('hunter2');
  });

  test('a connection that dies in the middle of a request is a passing failure', async () => {
    const store = open(server.url, { application_name: 'victim' });
    await store.send(read('1'));
    const blocker = await admin.connect();
    await blocker.query('BEGIN; LOCK flakepool_leases');
    const failure = failureOf(store.send(take('a', ['1'], 100)));
    await vi.waitFor(async () => {
      const { rowCount } = await admin.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE application_name = 'victim' AND wait_event_type = 'Lock'`);
      expect(rowCount).toBe(1);
    }, 4000);
    await blocker.query('COMMIT');
    blocker.release();
    expect(await failure).not.toBeInstanceOf(FlakepoolError);
    expect(await recordsAfter(store, read('1'))).toEqual([undefined]);
  });

  test('an idle connection that dies does not end the process', async () => {
    const result = await runScript(`
      import { postgresLease } from './dist/lease/stores/postgres/postgres.js';
      import { connect, read, storeOf } from './test/support/stores.js';
      const [victim, killer] = ['idler', 'killer'].map((application_name) => connect.pg('${server.url}', { application_name }));
      const store = storeOf(postgresLease(victim.client));
      await store.send(read('1'));
      const removed = new Promise((resolve) => victim.client.once('remove', resolve));
      await killer.client.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'idler'");
      await removed;
      console.log((await store.send(read('1'))).records);
      await Promise.all([victim.close(), killer.close()]);`);
    expect(result).toMatchObject({ code: 0, stdout: '[ undefined ]\n', stderr: '' });
  });

  describe('where every new table is open to the API, as on Supabase', () => {
    const roles = ['anon', 'authenticated', 'service_role'];
    const defaults = 'ALTER DEFAULT PRIVILEGES IN SCHEMA public';
    beforeAll(() =>
      admin.query(
        `${roles.map((role) => `CREATE ROLE ${role};`).join('')} ${defaults} GRANT ALL ON TABLES TO ${roles}`,
      ),
    );
    afterAll(() => admin.query(`${defaults} REVOKE ALL ON TABLES FROM ${roles}`));
    const wipeAs = (role, table = 'flakepool_leases') => admin.query(`SET LOCAL ROLE ${role}; DELETE FROM ${table}`);

    test.each(['pg', 'postgres'])('the tables that %s makes are not, and backfills repeat nothing', async (name) => {
      const warnings = [];
      const workerIds = postgresLease(own(connect[name](server.url)).client, { among: '0-7' });
      const ids = new Set();
      for (let run = 0; run < 8; run++) {
        const { at } = await createBackfill({
          workerIds,
          from: 1.6e12,
          to: 1.6e12,
          onWarning: (warning) => warnings.push(warning),
        });
        for (let row = 0; row < 1000; row++) ids.add(at(1.6e12));
        for (const role of roles) {
          for (const table of ['flakepool_leases', 'flakepool_namespaces']) await wipeAs(role, table).catch(() => {});
        }
      }
      expect([ids.size, warnings.filter(({ reason }) => reason !== 'backfill-room-low')]).toEqual([8000, []]);
      await expect(wipeAs('anon')).rejects.toThrow(/permission denied/);
    });

    test('tables that were made by hand are refused, with a statement that closes them', async () => {
      await admin.query(format1);
      await wipeAs('anon');
      const store = open();
      const error = await failureOf(store.send(take('a', ['1'], 100)));
      expect(error).toMatchObject({
        code: 'ERR_INVALID_OPTION',
        message: expect.stringContaining('as anon, authenticated'),
      });
      await admin.query(/REVOKE.*/.exec(error.message)[0]);
      await expect(wipeAs('anon')).rejects.toThrow(/permission denied/);
      expect(await recordsAfter(store, take('a', ['1'], 100))).toEqual([held('a', 100)]);
    });
  });

  test('looking makes no table, and needs only SELECT', async () => {
    expect(await open().identities()).toEqual([]);
    await expect(admin.query('TABLE flakepool_leases')).rejects.toThrow(/does not exist/);
    await admin.query(`${format1} GRANT SELECT ON flakepool_leases, flakepool_namespaces TO app`);
    const store = open(urlOf('app:hunter2'));
    expect(await store.identities()).toEqual(['5', '6']);
    expect(await recordsAfter(store, read('6'))).toEqual([held(null, 1_700_000_000_000)]);
  });

  test('a full server and a lock that is not let go each get their own advice', async () => {
    await admin.query(`${format1} CREATE ROLE crowded LOGIN PASSWORD 'a' CONNECTION LIMIT 0`);
    expect((await failureOf(open(urlOf('crowded:a')).send(read('5')))).wayOut).toMatch(/limit on connections/);
    const blocker = await admin.connect();
    await blocker.query('BEGIN; LOCK flakepool_leases');
    const error = await failureOf(open().send(take('a', ['1'], 100)));
    await blocker.query('COMMIT');
    blocker.release();
    expect(error.wayOut).toMatch(/Another transaction has locked/);
  });

  const sqlOf3 = (url, options) => {
    const client = postgres3(url, options);
    return { client, close: () => client.end({ timeout: 0 }) };
  };

  test('after a failover behind one address, each client leaves the standby, as the manual says', async () => {
    const demoted = own(await startPostgres());
    const relay = own(await startRelay(demoted.port));
    const url = `postgres://postgres@127.0.0.1:${relay.port}/postgres`;
    const settings = { target_session_attrs: 'primary' };
    const clients = [connect.pg(url), connect.postgres(url, settings), sqlOf3(url, settings)].map(own);
    const stores = clients.map(({ client }) => openOn(client));
    for (const store of [open(), ...stores]) await store.send(take('a', ['1'], 100));
    await demoted.stop({ clean: true });
    writeFileSync(join(demoted.dir, 'data/standby.signal'), '');
    // A standby's log never says what `start` waits for.
    void demoted.start().catch(() => {});
    // The address lags, and leads to the standby for a while.
    await vi.waitFor(async () => {
      const error = await failureOf(stores[0].send(renew('a', ['1'], 200)));
      expect(error.wayOut).toMatch(/failover.*primary/);
    }, 20_000);
    const early = stores.slice(1).map((store) => store.send(renew('a', ['1'], 200)).catch(() => {}));
    const seen = relay.connections;
    await vi.waitUntil(() => relay.connections >= seen + 2, 20_000);
    relay.targetPort = server.port;
    for (const store of stores) {
      expect(await vi.waitFor(() => recordsAfter(store, renew('a', ['1'], 300)), 20_000)).toEqual([held('a', 300)]);
    }
    await Promise.all(early);
  });

  describe.each([
    [4, connect.postgres],
    [3, sqlOf3],
  ])('through postgres.js %i', (_, connectTo) => {
    const sqlAt = (url, options) => own(connectTo(url, options)).client;

    test("a transaction's sql and a reserved one are refused", async () => {
      const sql = sqlAt(server.url);
      await expect(sql.begin((inner) => postgresLease(inner))).rejects.toThrow(/a transaction's will not do/);
      const reserved = await sql.reserve();
      expect(() => postgresLease(reserved)).toThrow(/a transaction's will not do/);
      reserved.release();
    });

    test('a write inside a transaction that was begun by hand is no lease', async () => {
      const sql = sqlAt(server.url, { max: 1 });
      const store = openOn(sql);
      await store.send(read('1'));
      await sql`BEGIN`;
      expect((await failureOf(store.send(take('a', ['1'], 100)))).wayOut).toMatch(/a client of its own/);
      await sql`ROLLBACK`;
      expect(await recordsAfter(store, read('1'))).toEqual([undefined]);
    });

    test('many make the tables without a notice, and share them with pg, through a crash', async () => {
      const notices = [];
      const sql = sqlAt(server.url, { onnotice: (notice) => notices.push(notice) });
      await Promise.all(firstIdentities(8).map((rival) => openOn(sql).send(take('a', [rival], 100))));
      expect(notices).toEqual([]);
      await server.restart();
      expect(await vi.waitFor(() => recordsAfter(open(), read('0', '7')), 20_000)).toEqual([
        held('a', 100),
        held('a', 100),
      ]);
    });

    test('a failure leaves the connection fit for use, and shows no password', async () => {
      const sql = sqlAt(urlOf('app:hunter2'), { max: 1 });
      await expect(openOn(sql).send(read('1'))).rejects.toThrow(/permission denied.*Create the tables and grant/);
      expect(await sql`SELECT 1 AS one`).toMatchObject([{ one: 1 }]);
      const error = await failureOf(openOn(sqlAt(urlOf('app:hunter2-not'))).send(read('1')));
      expect(error.message).toMatch(/password authentication failed.*Check the pool's/);
      expect(printed(error)).not.toContain('hunter2');
    });
  });

  test.skipIf(!hasPgbouncer)('a pooler that goes away is a passing failure', async () => {
    const pooler = own(await startPgbouncer(server));
    const { client } = own(connect.pg(pooler.url));
    const store = openOn(client);
    await store.send(take('a', ['1'], 100));
    await Promise.all([once(client, 'error'), pooler.stop()]);
    expect(await failureOf(store.send(read('1')))).not.toBeInstanceOf(FlakepoolError);
    await pooler.start();
    expect(await recordsAfter(store, read('1'))).toEqual([held('a', 100)]);
  });
});

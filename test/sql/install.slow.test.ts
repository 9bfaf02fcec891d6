// What the script makes, for whom, and what it refuses.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { defineLayout, layouts } from '../../dist/layout/index.js';
import { repeatsIn } from '../support/runs.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { createRole, increases, manualBlock, newDatabase, psql, script } from './database.js';

const released = readFileSync(new URL('script-0.2.0.sql', import.meta.url), 'utf8');
const { sonyflake: _, ...leasable } = layouts;
const custom = (tickMs, bits) => defineLayout({ epoch: '2020-01-01', tickMs, bits });
const allLayouts = Object.entries({
  ...leasable,
  'ticks of 7 ms': custom(7, { timestamp: 39, worker: 16, sequence: 8 }),
  'ticks of a second': custom(1000, { timestamp: 31, worker: 2, sequence: 30 }),
  'a wide sequence': custom(1, { timestamp: 40, sequence: 23 }),
  'a sequence of one bit': custom(1, { timestamp: 53, worker: 9, sequence: 1 }),
});

describe.skipIf(!hasPostgres)('the script', () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.cleanup());

  async function installed(text = script()) {
    const database = await newDatabase(server);
    const owner = await database.connect();
    await owner.query(text);
    return { database, owner };
  }

  test.each(allLayouts)('agrees with the library on %s', async (_, layout) => {
    const { timestamp: _time, sequence: _sequence, worker = 0, ...others } = layout.bits;
    const fields = Object.fromEntries(Object.keys(others).map((name) => [name, 3]));
    const workerId = 2 ** worker - 1;
    const { owner } = await installed(script({ layout, workerId, fields }));
    const beforeMs = Date.now();
    const ids = await owner.mint(300);
    expect(increases(ids)).toBe(true);
    expect(ids[0] >= layout.minIdAt(beforeMs) && ids.at(-1) <= layout.maxIdAt(Date.now())).toBe(true);
    for (const id of ids) expect({ worker: 0, ...layout.decode(id) }).toMatchObject({ worker: workerId, ...fields });

    await owner.query("SET TIME ZONE 'Asia/Kathmandu'");
    const lastMs = Math.min(layout.endsAt, Date.UTC(2200)) - 1;
    for (const ms of [layout.epoch, beforeMs, beforeMs + 1, lastMs]) {
      const lowest = layout.minIdAt(ms);
      const lateInMs = new Date(ms).toISOString().replace('Z', '999Z');
      expect(await owner.value(`SELECT flakepool_id_min('${lateInMs}')`)).toBe(String(lowest));
      const time = await owner.value(`SELECT extract(epoch FROM flakepool_id_time(${layout.maxIdAt(ms)})) * 1000`);
      expect(Number(time)).toBe(layout.decode(lowest).timestamp);
    }
  });

  test('gives bounds for times outside the layout, and null for null', async () => {
    const { owner } = await installed();
    const times = "'-infinity', '1990-01-01', '2500-01-01', 'infinity', NULL";
    const highest = String(2n ** 63n - 1n);
    const bounds = await owner.column(`SELECT flakepool_id_min(unnest(ARRAY[${times}]::timestamptz[]))`);
    expect(bounds).toEqual(['0', '0', highest, highest, null]);
  });

  test('mints nothing once the layout has ended', async () => {
    const { owner } = await installed(script({ layout: custom(1, { timestamp: 30, worker: 10, sequence: 12 }) }));
    await expect(owner.mint()).rejects.toMatchObject({
      code: '2200H',
      message: expect.stringContaining('no tick left'),
    });
  });

  test('runs again, in a transaction and from rivals at once, and leaves the session and the count alone', async () => {
    const database = await newDatabase(server);
    const clients = await Promise.all(Array.from({ length: 4 }, () => database.connect()));
    const notices = [];
    for (const client of clients) client.on('notice', ({ message }) => notices.push(message));
    // Ahead of the clock, where only the count keeps IDs apart.
    const text = script({ spentMs: Date.now() + 9000 });
    await Promise.all(clients.map((client) => client.query(text)));
    const [migration, writer] = clients;
    const ids = await writer.mint(10);
    const settings = "SELECT current_setting('search_path') || current_setting('client_min_messages')";
    const before = await migration.value(settings);
    await migration.query(`BEGIN; ${script()}`);
    expect(await migration.value(settings)).toBe(before);
    ids.push(...(await writer.mint(10_000)));
    await migration.query('COMMIT');
    ids.push(...(await writer.mint(10)));
    expect({ increases: increases(ids), notices }).toEqual({ increases: true, notices: [] });
  });

  test("takes over from 0.2.0's script under traffic, and keeps its count, defaults and grants", async () => {
    await createRole(server, 'app');
    const database = await newDatabase(server, { hasScriptedClock: true });
    const owner = await database.connect();
    await owner.query(`${released} ${manualBlock('CREATE TABLE orders')} ${manualBlock('GRANT EXECUTE')}
      GRANT INSERT, SELECT ON orders TO app`);
    const app = await database.connect('app');
    const insert = async () =>
      (await app.column('INSERT INTO orders (total) SELECT generate_series(1, 500) RETURNING id')).map(BigInt);
    const ids = await insert();
    // Behind the last ID, where only the count keeps IDs increasing.
    await database.shiftClock(-9000);
    // The old script again is what a rollback of the application would run.
    for (const text of [script(), released, script()]) {
      let isDone = false;
      const migration = owner.query(text).finally(() => {
        isDone = true;
      });
      while (!isDone) ids.push(...(await insert()));
      await migration;
      ids.push(...(await insert()));
    }
    expect(increases(ids)).toBe(true);
    expect(await app.value('SELECT lastval()')).toBe(String(ids.at(-1)));
  });

  test("does not take over from 0.2.0's script while that mints a year ahead, and names the way out", async () => {
    const database = await newDatabase(server, { hasScriptedClock: true });
    const owner = await database.connect();
    await owner.query(released);
    await database.shiftClock(365 * 86_400_000);
    const ids = await owner.mint();
    await database.shiftClock(0);
    const { message } = await owner.query(script()).catch((error) => error);
    expect(increases([...ids, ...(await owner.mint(5000))])).toBe(true);
    await owner.query(`${/DROP FUNCTION .*/.exec(message)[0]}; ${script({ workerId: 6 })}`);
    expect(layouts.snowflake.decode((await owner.mint())[0]).timestamp).toBeLessThanOrEqual(Date.now());
  });

  test("makes lastval() give each connection its own last ID, with no grant but the manual's", async () => {
    await createRole(server, 'app');
    const { database, owner } = await installed(script() + manualBlock('GRANT EXECUTE'));
    const app = await database.connect('app');
    for (const count of [1, 1, 10_000]) {
      const [ours, theirs] = [await app.mint(count), await owner.mint(count)];
      expect(await app.value('SELECT lastval()')).toBe(String(ours.at(-1)));
      expect(await owner.value('SELECT lastval()')).toBe(String(theirs.at(-1)));
    }
  });

  test('leaves lastval() to the later column beside a serial, and currval() to the serial', async () => {
    const { owner } = await installed(`${script()}
      CREATE TABLE serial_last (id bigint DEFAULT flakepool_id(), n serial);
      CREATE TABLE serial_first (n serial, id bigint DEFAULT flakepool_id())`);
    await owner.query('INSERT INTO serial_last DEFAULT VALUES');
    expect(await owner.value('SELECT lastval()')).toBe('1');
    const id = await owner.value('INSERT INTO serial_first DEFAULT VALUES RETURNING id');
    const currval = (column) => owner.value(`SELECT currval(pg_get_serial_sequence('serial_first', '${column}'))`);
    expect([await owner.value('SELECT lastval()'), await currval('n'), await currval('id')]).toEqual([id, '1', null]);
  });

  test('lets none of its sequences be dropped', async () => {
    const { owner } = await installed();
    const sequences = await owner.column("SELECT oid::regclass::text FROM pg_class WHERE relkind = 'S'");
    expect(sequences.length).toBe(5);
    for (const name of sequences) await expect(owner.query(`DROP SEQUENCE ${name}`)).rejects.toThrow('depend on it');
  });

  test.each([
    ['worker ID', { workerId: 6 }, /worker ID or fields other/],
    ['field', { layout: layouts.twitter, fields: { datacenter: 1 } }, /worker ID or fields other/],
    ['epoch', { layout: layouts.unix }, /not made for this layout/],
    ['tick', { layout: defineLayout({ ...layouts.snowflake, tickMs: 10 }) }, /not made for this layout/],
  ])('is refused over another %s, and changes nothing', async (_, changes, message) => {
    const { owner } = await installed();
    await expect(owner.query(script(changes))).rejects.toThrow(message);
    expect(layouts.snowflake.decode((await owner.mint())[0]).worker).toBe(5);
    expect(await owner.value("SELECT count(*) FROM pg_sequences WHERE schemaname = 'flakepool_state'")).toBe('5');
  });

  test('changes its worker ID as the error advises, and changes back with its count kept', async () => {
    const spentMs = Date.now() + 9000;
    const { owner } = await installed(script({ spentMs }));
    const ids = await owner.mint(5000);
    for (const workerId of [6, 5]) {
      const { message } = await owner.query(script({ spentMs, workerId })).catch((error) => error);
      await owner.query(`${/first run: (.*)/.exec(message)[1]}; ${script({ spentMs, workerId })}`);
      ids.push(...(await owner.mint(5000)));
      expect(layouts.snowflake.decode(ids.at(-1)).worker).toBe(workerId);
    }
    expect(repeatsIn(ids)).toBe(0);
  });

  test.each(['flakepool_id()', 'flakepool_id_time(bigint)'])('does not replace your own %s', async (signature) => {
    const { owner } = await installed(`CREATE FUNCTION ${signature} RETURNS bigint RETURN 1`);
    await expect(owner.query(script())).rejects.toThrow(`${signature} exists, and was not made for this layout`);
  });

  test('gives one count to all functions with one worker ID, whatever their names and schemas', async () => {
    const spentMs = Date.now() + 9000;
    const { owner } = await installed(script({ spentMs }) + script({ spentMs, name: 'second' }));
    await owner.query(`CREATE SCHEMA "Tenant 1"; SET search_path = "Tenant 1"; ${script({ spentMs })} RESET ALL`);
    const calls = 'flakepool_id(), second(), "Tenant 1".flakepool_id()';
    const ids = await owner.column(`SELECT unnest(ARRAY[${calls}]) FROM generate_series(1, 5000)`);
    expect([ids.length, repeatsIn(ids)]).toEqual([15_000, 0]);
  });

  test('keeps any name a name', async () => {
    const { database, owner } = await installed('CREATE TABLE kept ()');
    const names = [
      'x"(); DROP TABLE kept; --',
      "x'); DROP TABLE kept; --",
      '$flakepool$ $id$ $$',
      'a\n\\q\n:name ? %s \\',
      'app.NewId',
      'select',
      'é😀'.repeat(9),
      'n'.repeat(58),
    ];
    for (const name of names) {
      await psql(database.urlFor('migrator'), `SET client_encoding = LATIN1;\n${script({ name }).repeat(2)}`);
      const [mint, time] = [name, `${name}_time`].map((text) => owner.escapeIdentifier(text));
      expect(await owner.value(`SELECT ${time}(${mint}()) <= clock_timestamp()`)).toBe(true);
      await expect(owner.query(script({ name, workerId: 6 }))).rejects.toThrow(/worker ID or fields other/);
    }
    const made = await owner.column("SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace");
    expect(made.sort()).toEqual(names.flatMap((name) => [name, `${name}_time`, `${name}_min`]).sort());
    await owner.query('TABLE kept');
  });

  test("serves another role with the manual's grant, whatever its search_path", async () => {
    const { database, owner } = await installed(script() + manualBlock('CREATE TABLE orders'));
    await createRole(server, 'app');
    await owner.query('GRANT INSERT, SELECT ON orders TO app; CREATE SCHEMA own; GRANT ALL ON SCHEMA own TO app');
    const app = await database.connect('app');
    const insert = 'INSERT INTO public.orders (total) SELECT 1 FROM pg_catalog.generate_series(1, 5000) RETURNING id';
    await expect(app.query(insert)).rejects.toThrow('permission denied for function flakepool_id');
    await owner.query(manualBlock('GRANT EXECUTE') + script());

    // The function runs as its owner, so it must not find any of these.
    const trap = "LANGUAGE plpgsql AS 'BEGIN RAISE ''shadowed''; END'";
    await app.query(`
      CREATE FUNCTION own.clock_timestamp() RETURNS timestamptz ${trap};
      CREATE FUNCTION own.nextval(regclass) RETURNS bigint ${trap};
      CREATE FUNCTION own.setval(regclass, bigint) RETURNS bigint ${trap};
      CREATE FUNCTION own.shift(bigint, integer) RETURNS bigint ${trap};
      CREATE OPERATOR own.>> (FUNCTION = own.shift, LEFTARG = bigint, RIGHTARG = integer);
      CREATE DOMAIN pg_temp.int8 AS text CHECK (false);
      CREATE DOMAIN pg_temp.regclass AS text CHECK (false)`);
    for (const path of ['own, pg_catalog', "''", 'public']) {
      const ids = await app.column(`SET search_path = ${path}; ${insert}`);
      expect([ids.length, increases(ids.map(BigInt))]).toEqual([5000, true]);
    }
  });

  test("lets no API role at the sequences, under default privileges wider than Supabase's", async () => {
    await createRole(server, 'anon');
    const defaults = ['SEQUENCES', 'FUNCTIONS', 'SCHEMAS'].map(
      (kind) => `ALTER DEFAULT PRIVILEGES GRANT ALL ON ${kind} TO anon, PUBLIC;`,
    );
    const { database, owner } = await installed(defaults.join('') + script());
    const anon = await database.connect('anon');
    const sequences = await owner.column("SELECT oid FROM pg_class WHERE relkind = 'S'");
    expect(sequences.length).toBe(5);
    for (const oid of sequences) {
      await expect(anon.query(`SELECT setval(${oid}, 1)`)).rejects.toThrow('permission denied');
      await expect(anon.query(`SELECT nextval(${oid})`)).rejects.toThrow('permission denied');
    }
    expect(increases(await anon.mint(2))).toBe(true);
  });

  test('serves a role that may not make schemas, once the schema is made for it', async () => {
    await createRole(server, 'app');
    const database = await newDatabase(server);
    await database.asSuperuser('GRANT CREATE ON SCHEMA public TO app');
    const app = await database.connect('app');
    await expect(app.query(script())).rejects.toThrow('permission denied for database');
    await database.asSuperuser('CREATE SCHEMA flakepool_state AUTHORIZATION app');
    await app.query(script());
    expect(increases(await app.mint(2))).toBe(true);
  });

  test('is closed to other roles also where the search_path has a function of its name already', async () => {
    await createRole(server, 'app');
    const { owner } = await installed();
    await owner.query(`CREATE SCHEMA "Tenant 1"; SET search_path = "Tenant 1", public; ${script()}`);
    const isOpen = `SELECT has_function_privilege('app', '"Tenant 1".flakepool_id()', 'EXECUTE')`;
    expect(await owner.value(isOpen)).toBe(false);
  });

  test.each([
    ['in a clone, where the function could not reach its state', `${script()} DROP SCHEMA flakepool_state CASCADE`, {}],
    ["over another role's state, which would run with its rights", script(), { name: 'second' }],
    ["in another role's schema, likewise", 'CREATE SCHEMA flakepool_state', {}],
  ])('sends an administrator to the owner %s', async (_, before, changes) => {
    const { database, owner } = await installed(before);
    const administrator = await database.connect('postgres');
    const { message } = await administrator.query(script(changes)).catch((error) => error);
    expect(message).toMatch(/first run: SET ROLE migrator$/);
    await administrator.query(`${/first run: (.*)/.exec(message)[1]}; ${script(changes)} RESET ROLE`);
    // Now that it makes nothing, the administrator may run it.
    await administrator.query(script(changes));
    expect(await owner.value(`SELECT ${changes.name ?? 'flakepool_id'}()`)).toMatch(/^\d{19}$/);
  });

  test("serves two roles in an administrator's schema", async () => {
    await createRole(server, 'app');
    const database = await newDatabase(server);
    await database.asSuperuser('CREATE SCHEMA flakepool_state; GRANT ALL ON SCHEMA flakepool_state, public TO PUBLIC');
    for (const [workerId, name] of ['migrator', 'app'].entries()) {
      const id = await (await database.connect(name)).value(`${script({ name, workerId })} SELECT ${name}()`);
      expect(layouts.snowflake.decode(id).worker).toBe(workerId);
    }
  });

  test('keeps its count when a migration tool empties the schema', async () => {
    const text = script({ spentMs: Date.now() + 9000 });
    const { owner } = await installed(text);
    const ids = await owner.mint(5000);
    await owner.query(`DROP SCHEMA public CASCADE; CREATE SCHEMA public; ${text}`);
    expect(increases([...ids, ...(await owner.mint(5000))])).toBe(true);
  });
});

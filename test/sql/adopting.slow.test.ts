// docs/adopting.md and its script, followed to the letter under traffic.
import { copyFileSync, mkdtempSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createPool, storeLease } from '../../dist/index.js';
import { blockWith } from '../docs/pages.js';
import { root, run } from '../support/process.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { createRole, newDatabase, psql, script, shell } from './database.js';

const step = (words) => blockWith('adopting', words);
const [horizon, polling] = ['AS horizon', 'id < $2'].map((words) => blockWith('ordering', words));
const schemaWith = (key, foreignKey = 'bigint') => `
  CREATE TABLE orders (id ${key} PRIMARY KEY, total numeric);
  CREATE TABLE items (order_id ${foreignKey} REFERENCES orders);
  CREATE VIEW order_totals AS SELECT id${foreignKey === 'bigint' ? '' : '::integer'}, total FROM orders;
  GRANT SELECT, INSERT, UPDATE ON orders, items TO app;
  GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO app;`;

const againAfterLockTimeout = (work) =>
  work().catch((error) => (/lock timeout/.test(error.message) ? againAfterLockTimeout(work) : Promise.reject(error)));

/** Takes turns until stopped. `stop` rejects if any turn failed. */
function keepDoing(turn) {
  let isStopping = false;
  let turns = 0;
  const done = (async () => {
    for (; !isStopping; turns++) await turn().then(() => sleep(10));
  })();
  done.catch(() => {});
  const stop = () => {
    isStopping = true;
    return done;
  };
  onTestFinished(() => stop().catch(() => {}));
  async function goesOn() {
    for (const goal = turns + 15; turns < goal && !isStopping; ) await Promise.race([done, sleep(10)]);
  }
  return { stop, goesOn };
}

describe.skipIf(!hasPostgres)('adopting', () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
    await createRole(server, 'app');
  });
  afterAll(() => server.cleanup());

  async function setUp(schema) {
    const database = await newDatabase(server);
    const owner = await database.connect();
    await owner.query(schema);
    const cwd = mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'adopting-'));
    copyFileSync(join(root, 'docs/examples/adopt-table.js'), join(cwd, 'adopt-table.js'));
    symlinkSync(join(root, 'node_modules'), join(cwd, 'node_modules'));
    const url = database.urlFor('migrator');
    const options = { cwd, env: { DATABASE_URL: url, FLAKEPOOL_STORE: url } };
    const follow = (words) => shell(step(words), options);
    const adopt = (...args) => run(process.execPath, ['adopt-table.js', ...args], options);
    return { database, owner, url, cwd, follow, adopt };
  }

  /** Replicas that commit out of order, and a poller with one cursor and two ways to read. */
  async function trafficOn(database) {
    await database.asSuperuser('GRANT pg_read_all_stats TO app');
    const [written, seen] = [[], []];
    async function replica(insert) {
      const client = await database.connect('app');
      return keepDoing(async () => {
        await client.query('BEGIN');
        const id = await insert(client);
        await client.query(`INSERT INTO items VALUES (${id}); SELECT pg_sleep(random() / 200); COMMIT`);
        written.push(String(id));
      });
    }
    const reader = await database.connect('app');
    const cursor = () => seen.at(-1) ?? 0;
    const poller = (read) => keepDoing(async () => void seen.push(...(await read()).map(({ id }) => String(id))));
    const underLock = () =>
      `BEGIN; LOCK orders IN SHARE MODE; SELECT id FROM orders WHERE id > ${cursor()} ORDER BY id; COMMIT`;
    return {
      written,
      seen,
      returning: () => replica((client) => client.value('INSERT INTO orders (total) VALUES (1) RETURNING id')),
      lastval: () => replica((client) => client.value('INSERT INTO orders (total) VALUES (1); SELECT lastval()')),
      minting: (pool) =>
        replica((client) => client.value(`INSERT INTO orders VALUES (${pool.next()}, 2) RETURNING id`)),
      oldPoller: () => poller(async () => (await reader.query(underLock()))[2].rows),
      newPoller: () =>
        poller(async () => {
          const below = await reader.value(horizon);
          return (await reader.query(polling.replace('events', 'orders'), [cursor(), below])).rows;
        }),
    };
  }

  async function openPool(url) {
    const pool = await createPool({ workerIds: storeLease({ url }) });
    onTestFinished(() => pool.close());
    return pool;
  }
  const allGoOn = (...loops) => Promise.all(loops.map((loop) => loop.goesOn()));
  const definitionOf = `SELECT concat_ws(' ', column_default, identity_generation, pg_get_serial_sequence('orders', 'id'))
    FROM information_schema.columns WHERE (table_name, column_name) = ('orders', 'id')`;

  test.each([
    ['bigserial', 'bigint'],
    ['serial', 'integer'],
    ['bigint GENERATED ALWAYS AS IDENTITY', 'bigint'],
    ['integer GENERATED BY DEFAULT AS IDENTITY', 'integer'],
  ])('the steps and the way back lose no insert, and the poller no row, for %s', async (key, foreignKey) => {
    const { database, owner, url, follow, adopt } = await setUp(schemaWith(key, foreignKey));
    const before = await owner.value(definitionOf);
    const { written, seen, ...start } = await trafficOn(database);
    const old = [await start.returning(), await start.lastval()];
    let poller = start.oldPoller();
    await allGoOn(...old, poller);

    await follow('flakepool sql');
    if (foreignKey === 'integer') {
      const { stderr } = await adopt('orders', '--yes');
      expect(stderr.match(/^\S+(?= is)/gm).sort()).toEqual(['items.order_id', 'order_totals', 'orders.id']);
      await againAfterLockTimeout(() => psql(url, step('TYPE bigint')));
    }
    await follow('adopt-table.js orders\n');
    expect(await owner.value(definitionOf)).toBe(before);
    await follow('--yes');
    await allGoOn(...old, poller);
    expect(await owner.value(definitionOf)).toBe('flakepool_id()');
    await poller.stop();
    poller = start.newPoller();
    const minting = [await start.minting(await openPool(url)), await start.minting(await openPool(url))];
    await allGoOn(...old, ...minting, poller);
    const firstMinted = await owner.value('SELECT min(id) FROM orders WHERE total = 2');
    await expect.poll(() => seen.includes(firstMinted), { timeout: 20_000 }).toBe(true);

    for (const replica of minting) await replica.stop();
    await sleep(1000);
    await poller.stop();
    poller = start.oldPoller();
    await againAfterLockTimeout(() => follow('undo-orders.sql'));
    await allGoOn(...old, poller);
    expect(await owner.value(definitionOf)).toBe(before);

    // A second try works too.
    await follow('--yes');
    await allGoOn(...old);
    for (const replica of old) await replica.stop();
    await poller.goesOn();
    await poller.stop();
    const stored = await owner.column('SELECT id::text FROM orders ORDER BY orders.id');
    expect(seen).toEqual(stored);
    expect(written.sort()).toEqual(stored.sort());
  });

  test('the poller does miss rows if replicas mint before the default is switched', async () => {
    const { database, url } = await setUp(schemaWith('bigserial'));
    const { written, seen, ...start } = await trafficOn(database);
    const replicas = [await start.returning(), await start.minting(await openPool(url))];
    const poller = start.oldPoller();
    await allGoOn(...replicas, poller);
    for (const replica of replicas) await replica.stop();
    await poller.goesOn();
    await poller.stop();
    expect(seen.length).toBeLessThan(written.length);
  });

  const ready = (schema) => setUp(`${schema} ${script()} GRANT EXECUTE ON FUNCTION flakepool_id() TO app`);

  test('the script finds each trap, passes over what is harmless, and changes nothing', async () => {
    const { owner, adopt } = await setUp(`${schemaWith('bigserial')} ${script()}
      CREATE DOMAIN small AS integer;
      CREATE TABLE invoices (source bigint UNIQUE REFERENCES orders, quantity integer CHECK (quantity < 9));
      CREATE TABLE payments (invoice small REFERENCES invoices (source));
      CREATE TABLE audit ("orderId" numeric(18), order_ids integer[], last_order_id varchar(12),
        border_id integer, orders_id numeric(19), order_id text);
      CREATE VIEW renamed AS SELECT id AS code, total::integer FROM orders;
      CREATE MATERIALIZED VIEW newest AS SELECT max(code)::integer FROM renamed;
      CREATE INDEX by_cast ON items ((order_id::integer));
      ALTER TABLE items ADD short integer GENERATED ALWAYS AS (order_id::integer) STORED;
      ALTER TABLE orders ADD CONSTRAINT low CHECK (id < 1e9), ADD CHECK (id > 0);
      CREATE TABLE events (of bigint REFERENCES orders) PARTITION BY RANGE (of);
      CREATE FUNCTION ship(p_order_id integer) RETURNS integer RETURN 1;
      CREATE FUNCTION draw() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN nextval(''orders_id_seq''); END';
      CREATE TABLE quotes (id bigint DEFAULT nextval('orders_id_seq'));`);
    const before = await owner.value(definitionOf);
    const { code, stderr } = await adopt('orders', '--yes');
    const names = stderr
      .trim()
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' ')[0]);
    const expected =
      `payments.invoice audit."orderId" audit.order_ids audit.last_order_id newest by_cast items.short low
      events ship draw quotes app`.split(/\s+/);
    expect([code, names.sort(), await owner.value(definitionOf)]).toEqual([1, expected.sort(), before]);
    const accepted = await adopt('orders', ...names.flatMap((name) => ['--accept', name]));
    expect(accepted).toMatchObject({ code: 0, stdout: expect.stringContaining('is ready') });
  });

  test.each([
    ['CREATE TABLE orders (id bigserial); INSERT INTO orders VALUES (9e18);', 'has IDs above the new ones'],
    ['CREATE TABLE orders (id bigint);', 'neither a serial nor an identity'],
    ['CREATE TABLE orders (code bigserial);', 'Name its key with --column'],
    ['', 'does not exist'],
  ])('the script refuses: %s', async (schema, cause) => {
    const { adopt } = await ready(schema);
    expect(await adopt('orders', '--yes')).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  });

  test.each(['bigserial', 'bigint GENERATED ALWAYS AS IDENTITY'])(
    'a %s with odd names and partitions: the old sequence is out of reach, and small IDs can come back',
    async (key) => {
      const table = `"My Shop"."o'; --/x"`;
      const { owner, url, cwd, adopt } = await ready(`CREATE SCHEMA "My Shop";
        CREATE TABLE ${table} ("The Key" ${key}, n integer) PARTITION BY HASH ("The Key");
        CREATE TABLE part PARTITION OF ${table} FOR VALUES WITH (MODULUS 1, REMAINDER 0);`);
      const insert = () => owner.value(`INSERT INTO ${table} (n) VALUES (1) RETURNING "The Key"`);
      const findSequence = `pg_get_serial_sequence(${owner.escapeLiteral(table)}, 'The Key')`;
      const sequence = owner.escapeLiteral(await owner.value(`SELECT ${findSequence}`));
      await insert();
      const { stdout, stderr } = await adopt(table, '--column', 'The Key', '--yes');
      expect([stderr, await insert()]).toEqual(['', expect.stringMatching(/^\d{19}$/)]);
      expect((await adopt(table, '--column', 'The Key', '--yes')).stdout).toContain('already');
      await expect(owner.query(`SELECT currval(${sequence})`)).rejects.toThrow('does not exist');
      expect(await owner.value(`SELECT currval(${findSequence})`)).toBe(null);
      await psql(url, readFileSync(join(cwd, /undo-\S+sql/.exec(stdout)[0]), 'utf8').replace(/.*setval.*/, ''));
      expect(await insert()).toBe('2');
    },
  );

  test('the switch steps aside for a long transaction, and lets traffic pass', async () => {
    const { database, owner, adopt } = await ready(schemaWith('bigserial'));
    const [report, writer] = [await database.connect(), await database.connect('app')];
    await report.query('BEGIN; TABLE orders');
    const switching = adopt('orders', '--yes');
    const waiting = () => owner.value('SELECT count(*) FROM pg_locks WHERE NOT granted');
    await expect.poll(waiting, { timeout: 20_000 }).toBe('1');
    expect(await writer.value('INSERT INTO orders DEFAULT VALUES RETURNING id')).toBe('1');
    await report.query('COMMIT');
    expect(await switching).toMatchObject({ code: 0, stdout: expect.stringContaining('now uses') });
  });

  test('the horizon fails while a connection is hidden, as under SET ROLE, until the grant of the manual', async () => {
    for (const role of ['poller', 'authenticator']) await createRole(server, role);
    const database = await newDatabase(server);
    await database.asSuperuser('GRANT poller TO authenticator');
    const poller = await database.connect('poller');
    await expect.poll(() => poller.value(horizon)).toMatch(/^\d{19}$/);
    const writer = await database.connect('authenticator');
    await writer.query('SET ROLE poller; BEGIN');
    await expect(poller.query(horizon)).rejects.toThrow('cannot see what authenticator is doing');
    await database.asSuperuser('GRANT pg_read_all_stats TO poller');
    const held = await poller.value(horizon);
    await sleep(20);
    expect(await poller.value(horizon)).toBe(held);
    await (await database.connect('postgres')).query('SET track_activities = off; SELECT 1');
    await expect(poller.query(horizon)).rejects.toThrow('cannot see what postgres is doing');
  });
});

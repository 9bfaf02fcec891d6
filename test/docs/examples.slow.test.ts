import { spawnSync } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DuckDBInstance } from '@duckdb/node-api';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createPool, layouts, postgresLease } from '../../dist/index.js';
import { startService } from '../server/service.js';
import { run, start } from '../support/process.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { blocksIn, textOf } from './pages.js';

const newDir = () => mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'example-'));
const blockIn = (page, language) => blocksIn(textOf(page)).find((block) => block.language === language).code;
const timeSqlFor = (database) => new RegExp(`-- ${database}\nSELECT (.*), \\(id >> 12`).exec(textOf('docs/sql.md'))[1];
const knownId = '(SELECT 1050118621198921728 AS id) AS orders';

describe.skipIf(!hasPostgres)('with PostgreSQL', () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  let database: pg.Pool;
  beforeAll(async () => {
    server = await startPostgres();
    database = new pg.Pool({ connectionString: server.url });
  });
  afterAll(async () => {
    await database.end();
    await server.cleanup();
  });

  const ask = async (sql) => (await database.query({ text: sql, rowMode: 'array' })).rows[0][0];
  const environment = () => ({ DATABASE_URL: server.url, FLAKEPOOL_STORE: server.url });
  const leasesHeld = () => ask('select count(owner) from flakepool_leases');
  const rowsOf = (city, count) => Array.from({ length: count }, (_, row) => `${row},${city}\r\n`).join('');

  function load(text) {
    const file = join(newDir(), 'customers.csv');
    writeFileSync(file, text);
    return run(process.execPath, ['docs/examples/load-csv.js', file], { env: environment() });
  }

  test('load-csv.js: two loaders at once fill one primary key, each in the order of its file', async () => {
    const results = await Promise.all(['north', 'south'].map((city) => load(`name,city\r\n${rowsOf(city, 25_000)}`)));
    for (const result of results) {
      expect(result).toMatchObject({ code: 0, stderr: '', stdout: expect.stringMatching(/^Loaded 25000 rows/) });
    }
    const ranked = 'select name, row_number() over (partition by city order by id) - 1 as rank from customers';
    expect(await ask(`select count(*) from (${ranked}) ranked where name = rank::text`)).toBe('50000');
    expect(await leasesHeld()).toBe('0');
  });

  test('load-csv.js: text arrives as it was, and the query by time finds only the new rows', async () => {
    const { stdout } = await load('\ufeffcity,name\r\nÅre,"a ""b"",\n\\.\n\\N"\r\n\r\n,plain\r\n');
    expect(stdout).toMatch(/^Loaded 2 rows. The table has 2 from /);
    const { rows } = await database.query('select name, city from customers order by id desc limit 2');
    expect(rows).toEqual([
      { name: 'plain', city: '' },
      { name: 'a "b",\n\\.\n\\N', city: 'Åre' },
    ]);
  });

  test('load-csv.js: a file that turns bad loads nothing and leaves no lease', async () => {
    const result = await load(`name,city\r\n${rowsOf('west', 15_000)}too,many,columns\r\n`);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('line 15002') });
    expect(await ask("select count(*) from customers where city = 'west'")).toBe('0');
    expect(await leasesHeld()).toBe('0');
  });

  test("the manual's SQL gives an ID's time", async () => {
    expect(await ask(`SELECT ${timeSqlFor('PostgreSQL')} FROM ${knownId}`)).toEqual(
      new Date('2018-10-10T20:19:24.211Z'),
    );
  });

  test('migrate-table.js: two loaders beside a live pool, one of them killed and run again', async () => {
    // Ten unsorted years. Pairs of rows in different parts share a time, and every fifth row has the last midnight.
    await database.query(`
      CREATE TABLE legacy_orders (legacy_id integer PRIMARY KEY, created_at timestamptz NOT NULL, item text);
      CREATE TABLE orders (id bigint PRIMARY KEY, legacy_id integer UNIQUE, created_at timestamptz NOT NULL, item text);
      INSERT INTO legacy_orders
      SELECT n, CASE WHEN n % 5 = 0 THEN timestamptz '2024-01-01 00:00Z'
        ELSE timestamptz '2014-01-01 00:00Z' + (n / 2 * 123456789011 % 315000000000) * interval '1.000001 ms' END, 'old'
      FROM generate_series(1, 60000) AS n;
      ANALYZE legacy_orders`);
    const startLoader = (part) =>
      start(process.execPath, ['docs/examples/migrate-table.js', part], { env: environment() });

    const pool = await createPool({ workerIds: postgresLease(database, { count: 1 }) });
    onTestFinished(pool.close);
    let migrating = true;
    let liveRows = 0;
    const application = (async () => {
      for (; migrating; liveRows++) {
        await database.query("INSERT INTO orders VALUES ($1, NULL, now(), 'new')", [await pool.nextAsync()]);
        await sleep(5);
      }
    })();

    // An open transaction holds up the first loader's third batch, so that it is killed halfway.
    const obstacle = await database.connect();
    await obstacle.query('BEGIN; INSERT INTO orders VALUES (0, 25000, now())');
    const [doomed, other] = [startLoader('1/2'), startLoader('2/2')];
    const waiting = () =>
      ask("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid' AND query ~ '^INSERT INTO orders'");
    await expect.poll(waiting, { timeout: 40_000 }).toBe('1');
    doomed.child.kill('SIGKILL');
    expect((await doomed.done).signal).toBe('SIGKILL');
    await obstacle.query('ROLLBACK').finally(() => obstacle.release());
    await database.query('DELETE FROM legacy_orders WHERE legacy_id IN (10, 50000)');

    for (const result of await Promise.all([startLoader('1/2').done, other.done])) {
      expect(result).toMatchObject({ code: 0, stderr: '', stdout: expect.stringMatching(/^Copied [1-9]/) });
    }
    migrating = false;
    await application;

    const { rows } = await database.query(`
      SELECT count(*)::int AS rows, count(DISTINCT id >> 12 & 1023)::int AS workers,
        count(*) FILTER (WHERE shift <> '0' AND legacy_id % 5 <> 0)::int AS moved,
        extract(milliseconds FROM min(shift))::int AS least, extract(epoch FROM max(shift)) * 1000 = 1 AS crowd
      FROM orders, LATERAL (SELECT ${timeSqlFor('PostgreSQL')} - date_trunc('milliseconds', created_at) AS shift) AS decoded
      WHERE item = 'old'`);
    // Row 10 was copied before it was deleted. The second loader's 6,000 rows at midnight need two ticks.
    expect(rows).toEqual([{ rows: 59_999, workers: 3, moved: 0, least: 0, crowd: true }]);
    expect(liveRows).toBeGreaterThan(0);
    expect(await ask("SELECT count(*)::int FROM orders WHERE item = 'new'")).toBe(liveRows);
    expect(await startLoader('1/2').done).toMatchObject({ code: 0, stdout: 'Copied 0 rows.\n' });
  });

  test('migrate-table.js: rows that reach the old table meanwhile are counted, and copied by the next run', async () => {
    await database.query(`
      DROP TABLE IF EXISTS legacy_orders, orders;
      CREATE TABLE legacy_orders (legacy_id serial PRIMARY KEY, created_at timestamptz NOT NULL, item text);
      CREATE TABLE orders (id bigint PRIMARY KEY, legacy_id integer UNIQUE, created_at timestamptz NOT NULL, item text);
      INSERT INTO legacy_orders (created_at) SELECT timestamptz '2020-01-01 00:00Z' FROM generate_series(1, 6000)`);
    const migrate = () => run(process.execPath, ['docs/examples/migrate-table.js', '1/1'], { env: environment() });

    // The loader has chosen its span by the time that it waits for this lock.
    const obstacle = await database.connect();
    await obstacle.query('BEGIN; LOCK orders IN SHARE MODE');
    const first = migrate();
    await expect.poll(() => ask('SELECT count(*) FROM pg_locks WHERE NOT granted'), { timeout: 40_000 }).toBe('1');
    await database.query(`INSERT INTO legacy_orders (created_at)
      VALUES (now()), ('2015-01-01 00:00Z'), ('2020-01-01 00:00Z'), (now() + interval '1 day')`);
    await obstacle.query('COMMIT').finally(() => obstacle.release());

    for (const [result, said] of [
      [await first, /^Copied 6001 rows.\n3 more .* again/],
      [await migrate(), /^Copied 2 rows.\n1 more /],
      [await migrate(), /^Copied 0 rows.\n1 more /],
    ]) {
      expect(result).toMatchObject({ code: 0, stderr: '', stdout: expect.stringMatching(said) });
    }
    expect(await ask('SELECT count(DISTINCT id) FROM orders')).toBe('6003');
  });
});

test("the manual's SQL gives an ID's time in DuckDB", async () => {
  const duck = await (await DuckDBInstance.create()).connect();
  onTestFinished(() => duck.closeSync());
  const result = await duck.runAndReadAll(`SELECT ${timeSqlFor('DuckDB')} FROM ${knownId}`);
  expect(String(result.getRows())).toBe('2018-10-10 20:19:24.211');
});

test.skipIf(spawnSync('python3', ['-V']).error)("the manual's Python fetches packed IDs", async () => {
  const service = await startService();
  onTestFinished(() => service.stop());
  const program = `${blockIn('docs/servers.md', 'python').replace('http://127.0.0.1:8080', service.url)}print(ids[-1])`;
  const { stdout, stderr } = await run('python3', ['-c', program], { env: { no_proxy: '*' } });
  const [count, lastId] = stdout.split('\n');
  expect([count, stderr]).toEqual(['1000000', '']);
  expect(Math.abs(layouts.snowflake.decode(lastId).timestamp - Date.now())).toBeLessThan(60_000);
});

test('the OpenTelemetry example reports its IDs and its lease', async () => {
  expect(await run(process.execPath, ['docs/examples/open-telemetry.js'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^flakepool.ids.issued 3\nflakepool.lease.end \d{10}/),
  });
});

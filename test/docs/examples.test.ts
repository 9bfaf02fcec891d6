import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createPool, hostLease, layouts } from '../../dist/index.js';
import { run, start } from '../support/process.js';
import { hasPostgres, startPostgres } from '../support/servers.js';

const newDir = () => mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'example-'));

describe.skipIf(!hasPostgres)('load-csv.js', () => {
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
  const leasesHeld = () => ask('select count(owner) from flakepool_leases');
  const rowsOf = (city, count) => Array.from({ length: count }, (_, row) => `${row},${city}\r\n`).join('');

  function load(text) {
    const file = join(newDir(), 'customers.csv');
    writeFileSync(file, text);
    return run(process.execPath, ['docs/examples/load-csv.js', file], { env: { DATABASE_URL: server.url } });
  }

  test('two loaders at once fill one primary key, each in the order of its file', async () => {
    const results = await Promise.all(['north', 'south'].map((city) => load(`name,city\r\n${rowsOf(city, 25_000)}`)));
    for (const result of results) {
      expect(result).toMatchObject({ code: 0, stderr: '', stdout: expect.stringMatching(/^Loaded 25000 rows/) });
    }
    const ranked = 'select name, row_number() over (partition by city order by id) - 1 as rank from customers';
    expect(await ask(`select count(*) from (${ranked}) ranked where name = rank::text`)).toBe('50000');
    expect(await leasesHeld()).toBe('0');
  });

  test('text arrives as it was, and the query by time finds only the new rows', async () => {
    const { stdout } = await load('\ufeffcity,name\r\nÅre,"a ""b"",\n\\.\n\\N"\r\n\r\n,plain\r\n');
    expect(stdout).toMatch(/^Loaded 2 rows. The table has 2 from /);
    const { rows } = await database.query('select name, city from customers order by id desc limit 2');
    expect(rows).toEqual([
      { name: 'plain', city: '' },
      { name: 'a "b",\n\\.\n\\N', city: 'Åre' },
    ]);
  });

  test('a file that turns bad loads nothing and leaves no lease', async () => {
    const result = await load(`name,city\r\n${rowsOf('west', 15_000)}too,many,columns\r\n`);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('line 15002') });
    expect(await ask("select count(*) from customers where city = 'west'")).toBe('0');
    expect(await leasesHeld()).toBe('0');
  });
});

test('fastify-cluster.js repeats no ID across its processes, and stops cleanly', async () => {
  const dir = newDir();
  const env = { PORT: '0', FLAKEPOOL_STATE_DIR: dir };
  const { child, done } = start(process.execPath, ['docs/examples/fastify-cluster.js'], { env });
  onTestFinished(() => void child.kill());
  let printed = '';
  child.stdout.on('data', (text) => {
    printed += text;
  });
  await expect.poll(() => printed.match(/http:\S+\n/g)?.length, { timeout: 30_000 }).toBe(2);
  const url = `${/http:\S+/.exec(printed)[0]}/orders`;

  const ids = [];
  const clients = Array.from({ length: 20 }, async () => {
    for (let request = 0; request < 25; request++) ids.push((await (await fetch(url, { method: 'POST' })).json()).id);
  });
  await Promise.all(clients);
  expect(new Set(ids.filter((id) => typeof id === 'string')).size).toBe(500);
  const among = [...new Set(ids.map((id) => layouts.snowflake.decode(id).worker))];
  expect(among.length).toBe(2);

  child.kill('SIGTERM');
  expect(await done).toMatchObject({ code: 0, stderr: '' });
  // Leases that had been left to run out would be waited for, with a warning.
  const warnings = [];
  const workerIds = hostLease({ dir, among, count: 2 });
  await (await createPool({ workerIds, onWarning: (warning) => warnings.push(warning) })).close();
  expect(warnings).toEqual([]);
});

test('piscina-workers.js draws distinct IDs on its threads', async () => {
  expect(await run(process.execPath, ['docs/examples/piscina-workers.js'])).toMatchObject({
    code: 0,
    stderr: '',
    stdout: '12 tasks drew 600000 IDs, of which 600000 are distinct.\n',
  });
});

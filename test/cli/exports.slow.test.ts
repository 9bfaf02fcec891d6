// stamp and verify beside the programs that write and load real exports.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { DuckDBInstance } from '@duckdb/node-api';
import { parse } from 'csv-parse/sync';
import pg from 'pg';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { layouts } from '../../dist/layout/index.js';
import { root, run, runCli } from '../support/process.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { folderWith } from './files.js';

const stamp = (args, options) => runCli(['stamp', ...args.split(' ')], options);
const example = (name, args, cwd) =>
  run(process.execPath, [join(root, 'docs/examples', name), ...args.split(' ')], { cwd });
const timeOf = (id) => new Date(layouts.snowflake.decode(id).timestamp).toISOString();

describe.skipIf(!hasPostgres)('with PostgreSQL', () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.cleanup());

  test.each(['text', 'csv'])('what COPY writes as %s is stamped, and COPY loads it again', async (format) => {
    const client = new pg.Client({ connectionString: server.url });
    await client.connect();
    onTestFinished(() => client.end());
    const titles = ['"Untitled', 'a\tb\r\nc, d', 'screen 27"', '"Best" lamp', 'C:\\', null, ''];
    await client.query(
      'CREATE TEMP TABLE old (at timestamptz, title text); CREATE TEMP TABLE new (id bigint PRIMARY KEY, LIKE old)',
    );
    await client.query("INSERT INTO old SELECT '2021-03-04 10:15:00.5+00', unnest($1::text[])", [titles]);
    const cwd = folderWith({ old: await text(client.query(copyTo(`COPY old TO STDOUT (FORMAT ${format})`))) });
    const { stdout, stderr } = await stamp('old --header-line 0 --time-column 1', { cwd });
    expect(stderr).toBe('');
    await pipeline(Readable.from([stdout]), client.query(copyFrom(`COPY new FROM STDIN (FORMAT ${format})`)));
    const { rows } = await client.query('SELECT id, title FROM new ORDER BY id');
    expect(rows.map(({ id, title }) => [timeOf(id), title])).toEqual(
      titles.map((title) => ['2021-03-04T10:15:00.500Z', title]),
    );
  });

  test('--time-column takes its worker ID from --store, so that two hosts repeat no ID', async () => {
    const cwd = folderWith({ 'old.csv': `name,created_at\n${'a,2016-01-02 03:04:05+00\n'.repeat(4)}` });
    const onNewHost = () =>
      stamp('old.csv --time-column created_at --among 1000-1001', {
        cwd,
        env: { FLAKEPOOL_STORE: server.url, FLAKEPOOL_STATE_DIR: folderWith() },
      });
    const results = await Promise.all([onNewHost(), onNewHost()]);
    expect(new Set(results.flatMap(({ stdout }) => stdout.match(/^\d+/gm))).size).toBe(8);
    expect(await onNewHost()).toMatchObject({ code: 1, stderr: expect.stringContaining('ERR_WORKER_IDS_TAKEN') });
  });
});

describe('rekey-tables.js', () => {
  const customers = 'id,name,at,note\n1,"Ann, B",2020-01-01,""\n02,Bo,2020-02-01,\n';
  const orders =
    'id,customer_id,total,at\n1,02,1.50,2021-01-01\n2,1,7.00,2021-01-02\n3,,2.10,2021-01-03\n4,02,3,2021-01-04\n';
  const args = 'customers.csv orders.csv keyed --time-column at --utc';

  test('gives both tables new keys, and each order keeps its customer', async () => {
    const cwd = folderWith({ 'customers.csv': customers, 'orders.csv': orders });
    expect(await example('rekey-tables.js', args, cwd)).toMatchObject({ code: 0, stderr: '' });
    const [parents, children] = ['customers', 'orders'].map((name) =>
      parse(readFileSync(join(cwd, `keyed/${name}.csv`)), { columns: true }),
    );
    const nameOf = (id) => parents.find((parent) => parent.id === id)?.name;
    expect(children.map((row) => [row.old_id, nameOf(row.customer_id), row.total])).toEqual([
      ['1', 'Bo', '1.50'],
      ['2', 'Ann, B', '7.00'],
      ['3', undefined, '2.10'],
      ['4', 'Bo', '3'],
    ]);
    for (const { id, at } of [...parents, ...children]) expect(timeOf(id).slice(0, 10)).toBe(at);
    // To COPY, the first is an empty text and the second a null.
    expect(readFileSync(join(cwd, 'keyed/customers.csv'), 'utf8')).toMatch(/-01,""\n.*-01,\n$/);
  });

  test('writes nothing if a link is broken or an old key repeats', async () => {
    const cwd = folderWith({
      'customers.csv': `${customers}1,Cy,2020-03-01,\n`,
      'orders.csv': `${orders}5,9,1,2021-01-05\n`,
    });
    const { code, stderr } = await example('rekey-tables.js', args, cwd);
    expect([code, stderr.trim().split('\n').sort()]).toEqual([
      1,
      ['No customer has the id 9', 'Several customers have the id 1'],
    ]);
    expect(readdirSync(cwd)).not.toContain('keyed');
  });
});

test('parquet.js, to which the message for Parquet points, stamps a file and finds a duplicate', async () => {
  const cwd = folderWith();
  const duckdb = await (await DuckDBInstance.create()).connect();
  const ask = async (sql) =>
    (await duckdb.runAndReadAll(sql.replace(/\w+\.parquet/g, (name) => `'${join(cwd, name)}'`))).getRowsJson();
  await ask(
    `COPY (SELECT n, [n, 1.5] AS list, to_timestamp(1.6e9 + 999 - n) AS made FROM range(1000) t(n)) TO rows.parquet`,
  );
  const refusal = await stamp('rows.parquet', { cwd });
  const [, name] = /docs\/examples\/(\w+\.js)/.exec(refusal.stderr);

  expect(await example(name, 'stamp rows.parquet keyed.parquet --time-column made', cwd)).toMatchObject({
    code: 0,
    stderr: '',
  });
  expect(await ask('SELECT * EXCLUDE (id) FROM keyed.parquet')).toEqual(await ask('FROM rows.parquet'));
  const keys = await ask('SELECT id, typeof(id) FROM keyed.parquet');
  expect(keys.map(([id, type]) => [Date.parse(timeOf(id)), type])).toEqual(
    keys.map((_, n) => [1.6e12 + 1000 * (999 - n), 'BIGINT']),
  );
  expect(await example(name, 'stamp rows.parquet fresh.parquet', cwd)).toMatchObject({ code: 0, stderr: '' });
  expect(await example(name, 'verify fresh.parquet id', cwd)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/IDs +1,000/),
  });

  await ask('COPY (FROM keyed.parquet UNION ALL (FROM keyed.parquet LIMIT 1)) TO twice.parquet');
  expect(await example(name, 'verify twice.parquet id', cwd)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/duplicates +1\n/),
  });

  // Spark writes a table in parts, each of which numbers its rows from 0.
  await ask(
    'COPY (FROM rows.parquet LIMIT 600) TO part0.parquet; COPY (FROM rows.parquet OFFSET 600) TO part1.parquet',
  );
  expect(await example(name, 'stamp part0.parquet named.parquet --column key --time-column=made', cwd)).toMatchObject({
    code: 0,
  });
  expect(await ask('SELECT key >> 22 AS tick FROM named.parquet')).toEqual(
    await ask('SELECT id >> 22 AS tick FROM keyed.parquet LIMIT 600'),
  );
  expect(await example(name, 'stamp part*.parquet whole.parquet --time-column made', cwd)).toMatchObject({ code: 0 });
  expect(await ask('SELECT * REPLACE (id >> 22 AS id) FROM whole.parquet')).toEqual(
    await ask('SELECT * REPLACE (id >> 22 AS id) FROM keyed.parquet'),
  );
});

// The commands and queries of docs/sql.md, followed to the letter.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import mysql from 'mysql2/promise';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { layouts } from '../../dist/layout/index.js';
import { textOf } from '../docs/pages.js';
import { hasMariadb, startMariadb } from '../support/database-servers.js';
import { runCli } from '../support/process.js';
import { repeatsIn } from '../support/runs.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { connect, createRole, dump, manualBlock, newDatabase, psql, shell } from './database.js';

const [, id, time, worker] = /(\d{19}), each of these gives (.*) in UTC, and (\d+)/.exec(textOf('docs/sql.md'));
const table = `CREATE TABLE orders AS SELECT ${id} AS id`;
const expected = [new Date(`${time}Z`), Number(worker)];

describe.skipIf(!hasPostgres)('PostgreSQL', () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.cleanup());

  const cwd = mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'manual-'));
  const follow = (commands, env) => shell(commands, { cwd, env: { FLAKEPOOL_STORE: env.DATABASE_URL, ...env } });

  async function installed(options) {
    const database = await newDatabase(server, options);
    const url = database.urlFor('migrator');
    await follow(manualBlock('> flakepool.sql').repeat(2), { DATABASE_URL: url });
    await psql(url, manualBlock('CREATE TABLE orders'));
    return { database, url, client: await database.connect() };
  }

  test('gets the function, and finds rows by time through the index', async () => {
    const { client } = await installed();
    const query = manualBlock('CREATE TABLE orders').trim().split('\n').at(-1);
    expect(await client.value(query)).toBe('1');
    const plan = await client.column(`SET enable_seqscan = off; EXPLAIN ${query}`);
    expect(plan.join('\n')).toContain('Index Cond: (id >= ');
  });

  test("repeats the original's IDs in a clone, until the clone gets its own worker ID", async () => {
    const { database, url, client } = await installed({ hasScriptedClock: true });
    await createRole(server, 'app');
    await client.query(`${manualBlock('GRANT EXECUTE')} GRANT INSERT, SELECT ON orders TO app`);
    const clone = await newDatabase(server, { hasScriptedClock: true });
    await psql(clone.urlFor('migrator'), await dump(url));
    const writers = [await database.connect('app'), await clone.connect('app')];
    const insert = 'INSERT INTO orders (total) SELECT generate_series(1, 3000) RETURNING id';
    async function insertAt(ms) {
      await Promise.all([database.stopClockAt(ms), clone.stopClockAt(ms)]);
      return (await Promise.all(writers.map((writer) => writer.column(insert)))).flat();
    }
    expect(repeatsIn(await insertAt(Date.now()))).toBeGreaterThan(0);

    await follow(manualBlock('DROP SCHEMA'), { DATABASE_URL: url, CLONE_URL: clone.urlFor('migrator') });
    await clone.shiftClock(0);
    await writers[1].mint();
    const ids = await insertAt(Date.now() + 1);
    expect(repeatsIn(ids)).toBe(0);
    expect([...new Set(ids.map((id) => layouts.snowflake.decode(id).worker))]).toEqual([1000, 1001]);
  });

  test('leaves a clock that was a year ahead behind, as the error and the manual advise', async () => {
    const { database, url, client } = await installed({ hasScriptedClock: true });
    const insert = 'INSERT INTO orders (total) SELECT generate_series(1, 3000) RETURNING id';
    const yearMs = 365 * 86_400_000;
    const aheadMs = Date.now() + yearMs;
    await database.stopClockAt(aheadMs);
    const ids = await client.column(insert);
    await database.shiftClock(0);
    const { message } = await client.query(insert).catch((error) => error);
    expect(message).toMatch(/^flakepool: worker ID 1000 is spent up to .* keep worker ID 1000 reserved/);

    const advice = manualBlock('DROP FUNCTION').replace(/DROP FUNCTION [^']*/, /DROP FUNCTION .*/.exec(message)[0]);
    await follow(advice, { DATABASE_URL: url });
    const beforeMs = Date.now();
    ids.push(...(await client.column(insert)));
    const { worker, timestamp } = layouts.snowflake.decode(ids.at(-1));
    expect([worker, timestamp >= beforeMs && timestamp <= Date.now()]).toEqual([1002, true]);

    // When that time comes, neither the function nor a pool can mint with the old worker ID.
    await database.stopClockAt(aheadMs);
    ids.push(...(await client.column(insert)));
    expect(repeatsIn(ids)).toBe(0);
    const leases = JSON.parse((await runCli(['leases', '--json', '--store', url])).stdout);
    expect(leases).toMatchObject([1000, 1002].map((workerId) => ({ workerId, state: 'reserved' })));
  });

  test("gives an ID's time and worker", async () => {
    const client = await connect(server.url);
    await client.query(table);
    const [row] = (await client.query({ text: manualBlock('-- PostgreSQL'), rowMode: 'array' })).rows;
    expect([row[0], Number(row[1])]).toEqual(expected);
  });
});

test.skipIf(!hasMariadb)("MySQL gives an ID's time and worker, whatever the session's zone", async () => {
  const server = await startMariadb();
  onTestFinished(() => server.cleanup());
  const client = await mysql.createConnection({ uri: server.url, timezone: 'Z' });
  onTestFinished(() => client.end());
  await client.query(table);
  await client.query("SET time_zone = '+05:45'");
  const [[row]] = await client.query({ sql: manualBlock('-- MySQL'), rowsAsArray: true });
  expect([row[0], Number(row[1])]).toEqual(expected);
});

test("DuckDB gives an ID's time and worker", async () => {
  const client = await (await DuckDBInstance.create()).connect();
  await client.run(table);
  const [row] = (await client.runAndReadAll(manualBlock('-- DuckDB'))).getRowsJS();
  expect([row[0], Number(row[1])]).toEqual(expected);
});

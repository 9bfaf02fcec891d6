// The queries of docs/sql.md that take an ID apart, each in its own database.
import { DuckDBInstance } from '@duckdb/node-api';
import mysql from 'mysql2/promise';
import { expect, onTestFinished, test } from 'vitest';
import { textOf } from '../docs/pages.js';
import { hasMariadb, startMariadb } from '../support/database-servers.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { connect, manualBlock } from './database.js';

const [, id, time, worker] = /(\d{19}), each of these gives (.*) in UTC, and (\d+)/.exec(textOf('docs/sql.md'));
const table = `CREATE TABLE orders AS SELECT ${id} AS id`;
const expected = [new Date(`${time}Z`), Number(worker)];

async function started(start) {
  const server = await start();
  onTestFinished(() => server.cleanup());
  return server;
}

test.skipIf(!hasPostgres)("PostgreSQL gives an ID's time and worker", async () => {
  const client = await connect((await started(startPostgres)).url);
  await client.query(table);
  const [row] = (await client.query({ text: manualBlock('-- PostgreSQL'), rowMode: 'array' })).rows;
  expect([row[0], Number(row[1])]).toEqual(expected);
});

test.skipIf(!hasMariadb)("MySQL gives an ID's time and worker, whatever the session's zone", async () => {
  const client = await mysql.createConnection({ uri: (await started(startMariadb)).url, timezone: 'Z' });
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

// Databases on a real PostgreSQL, each with an owner who is no superuser, and a clock that a test can step or stop.
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { layouts } from '../../dist/layout/index.js';
import { scriptOf } from '../../dist/sql/script.js';
import { blockWith } from '../docs/pages.js';
import { cliPath, run } from '../support/process.js';
import { findProgram } from '../support/servers.js';

let made = 0;

/** The script for worker ID 5, reserved a minute ago. */
export function script(changes) {
  const usual = { name: 'flakepool_id', layout: layouts.snowflake, workerId: 5, fields: {} };
  return scriptOf({ ...usual, spentMs: Date.now() - 60_000, ...changes });
}

/** The block of docs/sql.md that holds `text`. */
export const manualBlock = (text) => blockWith('sql', text);

/** A client that is closed with the test. `column` gives the first column of the last statement's rows. */
export async function connect(url) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  client.column = async (text) =>
    [await client.query({ text, rowMode: 'array' })]
      .flat()
      .at(-1)
      .rows.map(([value]) => value);
  client.value = async (text) => (await client.column(text))[0];
  client.mint = async (count = 1) =>
    (await client.column(`SELECT flakepool_id() FROM generate_series(1, ${count})`)).map(BigInt);
  return client;
}

async function once(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(text).finally(() => client.end());
}

export function createRole(server, role) {
  const create = `CREATE ROLE ${role} LOGIN PASSWORD 'secret'`;
  return once(server.url, `DO $$ BEGIN ${create}; EXCEPTION WHEN duplicate_object THEN END $$`);
}

// The script runs unchanged: it is this database's own clock_timestamp() that is replaced.
const scriptedClock = `
  CREATE SCHEMA clock;
  CREATE TABLE clock.setting AS SELECT interval '0' AS shift, NULL::timestamptz AS stopped_at;
  GRANT USAGE ON SCHEMA clock TO PUBLIC;
  GRANT SELECT ON clock.setting TO PUBLIC;
  ALTER FUNCTION pg_catalog.clock_timestamp RENAME TO true_clock;
  CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz LANGUAGE plpgsql AS
    'BEGIN RETURN (SELECT coalesce(stopped_at, true_clock() + shift) FROM clock.setting); END'`;

export async function newDatabase(server, { hasScriptedClock = false } = {}) {
  const name = `db_${made++}`;
  const urlFor = (role) => `postgres://${role}:secret@127.0.0.1:${server.port}/${name}`;
  const asSuperuser = (text) => once(urlFor('postgres'), text);
  await createRole(server, 'migrator');
  await once(server.url, `CREATE DATABASE ${name} OWNER migrator`);
  if (hasScriptedClock) await asSuperuser(scriptedClock);
  return {
    name,
    urlFor,
    asSuperuser,
    connect: (role = 'migrator') => connect(urlFor(role)),
    shiftClock: (ms) => asSuperuser(`UPDATE clock.setting SET shift = '${ms} ms', stopped_at = NULL`),
    stopClockAt: (ms) => asSuperuser(`UPDATE clock.setting SET stopped_at = '${new Date(ms).toISOString()}'`),
  };
}

/** Runs psql or pg_dump of the server's version, and gives what it printed. */
export async function runClient(program, args, input) {
  const path = join(dirname(realpathSync(findProgram('postgres'))), program);
  const { code, stdout, stderr } = await run(path, args, { input });
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

/** Runs commands of the manual, and rejects if one fails. */
export async function shell(commands, options) {
  const programs = `node() { '${process.execPath}' "$@"; }; flakepool() { node '${cliPath}' "$@"; }`;
  const { code, stderr } = await run('bash', ['-eo', 'pipefail', '-c', `${programs}\n${commands}`], options);
  if (code !== 0) throw new Error(stderr);
}

export const psql = (url, input) => runClient('psql', ['-XqAt', '-v', 'ON_ERROR_STOP=1', url], input);
export const dump = (url, ...flags) => runClient('pg_dump', ['--exclude-schema=clock', ...flags, url]);

export const increases = (ids) => ids.every((id, index) => index === 0 || id > ids[index - 1]);

/** The script with one of its safeguards taken out. */
export function without(text, pattern, replacement = '') {
  const mutant = text.replace(pattern, replacement);
  if (mutant === text) throw new Error(`The script has no ${pattern}.`);
  return mutant;
}

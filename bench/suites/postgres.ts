// Keys in a PostgreSQL of the suite's own, with its default memory and durability. The kinds of key take turns.
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import pg from 'pg';
import { checkIds, leadOf } from '../check.js';
import { flakepool } from '../commands.js';
import { type Lab, succeeds } from '../lab.js';
import { megabytes, millions, none, times, whole } from '../report/format.js';
import { median } from '../statistics.js';
import { goal, type Line, type Suite } from '../suite.js';

/** What is used of the tests' module that starts servers. */
interface Servers {
  hasPostgres: boolean;
  startPostgres(options: { settings: object }): Promise<{ url: string; cleanup(): Promise<void> }>;
}

const keys = {
  bigserial: 'bigserial',
  '`flakepool_id()`': 'bigint DEFAULT flakepool_id()',
  'UUID v7': 'uuid DEFAULT uuid_v7()',
  'UUID v4': 'uuid DEFAULT gen_random_uuid()',
};

// PostgreSQL has no such function before version 18. Like that one, this orders the IDs of one millisecond too.
const uuidV7 = `CREATE FUNCTION uuid_v7() RETURNS uuid LANGUAGE plpgsql AS $$
  DECLARE us bigint := date_part('epoch', clock_timestamp()) * 1e6;
  BEGIN
    RETURN encode(int8send((us / 1000 << 16) | 28672 | (us % 1000 * 4)) || substr(uuid_send(gen_random_uuid()), 9), 'hex');
  END $$`;

/** Gives `undefined` where there is no PostgreSQL. */
async function onPostgres<Result>(lab: Lab, work: (db: pg.Client) => Promise<Result>): Promise<Result | undefined> {
  const servers: Servers = await import(new URL('../../../test/support/servers.js', import.meta.url).href);
  if (!servers.hasPostgres) return undefined;
  const server = await servers.startPostgres({ settings: { shared_buffers: '128MB', fsync: 'on' } });
  const db = new pg.Client(server.url);
  try {
    const [program, ...args] = flakepool(lab, 'sql', '--worker-ids', '1');
    const command = lab.start(program, args, ['ignore', 'pipe', 'pipe']);
    const [script] = await Promise.all([text(command.stdout as Readable), succeeds(command), db.connect()]);
    await db.query(`${script} SELECT flakepool_id(); ${uuidV7}`);
    return await work(db);
  } finally {
    await db.end();
    await server.cleanup();
  }
}

/** Rows a second. */
async function rateOf(db: pg.Client, statement: string, rows: number): Promise<number> {
  const startedMs = performance.now();
  await db.query(`${statement} FROM (SELECT generate_series(1, ${rows}) AS n) AS numbers`);
  return (1000 * rows) / (performance.now() - startedMs);
}

async function calls(lab: Lab): Promise<Line> {
  const pairs = await onPostgres(lab, async (db) => {
    const rateOfCalls = (call: string) => rateOf(db, `SELECT count(${call})`, 100_000);
    const rates = [];
    for (let round = 0; round < lab.scaled(15); round++) {
      rates.push([await rateOfCalls('flakepool_id()'), await rateOfCalls('gen_random_uuid()')]);
    }
    const { rows } = await db.query<{ id: string }>('SELECT flakepool_id() AS id FROM generate_series(1, 200000)');
    const ids = BigUint64Array.from(rows, ({ id }) => BigInt(id));
    lab.judge('flakepool_id()', { ...checkIds([ids]), leadMs: leadOf(ids.subarray(-1), [Date.now()]) });
    return rates;
  });
  const ratio = pairs ? median(pairs.map(([ours, theirs]) => ours / theirs)) : null;
  const from = pairs && [0, 1].map((side) => millions(median(pairs.map((pair) => pair[side])))).join(' / ');
  return goal('calls a second: `flakepool_id()` / `gen_random_uuid()`', ratio, '≥', 0.7, times, from);
}

/** Fills a table for each key, and then times the next inserts. */
async function inserts(lab: Lab): Promise<Line[]> {
  const [held, rounds] = [lab.scaled(5_000_000), 10];
  const tables = Object.values(keys).map((column, index) => ({
    name: `keyed_${index}`,
    column,
    rates: [] as number[],
  }));
  const measured = await onPostgres(lab, async (db) => {
    const insert = (name: string, rows: number) => rateOf(db, `INSERT INTO ${name} (n) SELECT n`, rows);
    const indexBytes = [];
    for (const { name, column } of tables) {
      await db.query(`CREATE TABLE ${name} (id ${column} PRIMARY KEY, n integer) WITH (autovacuum_enabled = false)`);
      await insert(name, held);
      const { rows } = await db.query<{ bytes: string }>(`SELECT pg_indexes_size('${name}') AS bytes`);
      indexBytes.push(Number(rows[0].bytes));
    }
    await db.query('CHECKPOINT');
    for (let round = 0; round < rounds; round++) {
      for (const { name, rates } of tables) rates.push(await insert(name, lab.scaled(50_000)));
    }
    return indexBytes;
  });
  return Object.keys(keys).map((key, index) => {
    const { rates } = tables[index];
    const figures = measured && {
      rate: median(rates),
      ratio: median(rates.map((rate, round) => rate / tables[0].rates[round])),
      indexBytes: measured[index],
    };
    const cells = {
      'primary key': key,
      'inserts a second, into 5 million rows': figures ? whole(figures.rate) : 'not measured',
      '/ bigserial': figures ? times(figures.ratio) : none,
      index: figures ? megabytes(figures.indexBytes) : none,
    };
    return { cells, figures: figures ?? {} };
  });
}

export default {
  about: 'minting inside PostgreSQL, and what each kind of key costs a table',
  rows: { 'sql-calls': calls, 'sql-inserts': inserts },
} satisfies Suite;

// Sixteen connections, two pools and a backfill fill one table, while one fault follows another.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createBackfill, createPool, defineLayout, layouts, listLeases, postgresLease } from '../../dist/index.js';
import { runCli } from '../support/process.js';
import { repeatsIn } from '../support/runs.js';
import { hasPgbouncer, startPgbouncer, startPostgres } from '../support/servers.js';
import { dump, newDatabase, psql, script, without } from './database.js';

// Few worker IDs and small ticks, so that writers meet, and ticks are spent all the time.
const layout = defineLayout({ ...layouts.snowflake, bits: { timestamp: 41, worker: 2, sequence: 5 } });
const layoutFlags = ['--bits', 'timestamp=41,worker=2,sequence=5'];
const patiently = { timeout: 30_000, interval: 20 };
// With no key, a repeat is kept and counted.
const table = 'CREATE TABLE orders (id bigint DEFAULT flakepool_id(), writer text)';
const insert = (rows) => `INSERT INTO orders (writer) SELECT 'sql' FROM generate_series(1, ${rows}) RETURNING id`;

/** Writers that go on until they are stopped, and connect again after any failure. */
class Crowd {
  /** Every ID that a writer saw, committed or not. */
  ids = [];
  /** How often each kind of turn has ended, and each error. */
  counts = {};
  #running = [];
  #isStopping = false;

  constructor(minters) {
    this.minters = minters;
    onTestFinished(() => this.stop());
  }

  /** `urlOf` gives each of the sixteen its address. */
  start(urlOf) {
    this.#isStopping = false;
    for (let index = 0; index < 16; index++)
      this.#write(urlOf(index), (client, turn) => this.#sqlTurn(client, turn + index));
    for (const [writer, mint] of Object.entries(this.minters)) {
      this.#write(urlOf(0), async (client) => {
        const ids = Array.from(await mint(), String);
        this.ids.push(...ids);
        await client.query('INSERT INTO orders SELECT unnest($1::bigint[]), $2', [ids, writer]);
        await sleep(5);
        return writer;
      });
    }
  }

  async stop() {
    this.#isStopping = true;
    await Promise.all(this.#running.splice(0));
  }

  /** Resolves when every kind of turn has ended several times more. */
  async goesOn() {
    const before = { ...this.counts };
    const kinds = ['single', 'bulk', 'rollback', 'cancelled', ...Object.keys(this.minters)];
    const behind = () => kinds.filter((kind) => (this.counts[kind] ?? 0) < (before[kind] ?? 0) + 16);
    await expect.poll(behind, patiently).toEqual([]);
  }

  async #sqlTurn(client, turn) {
    const collect = async (text) => this.ids.push(...(await client.query(text)).rows.map(({ id }) => id));
    const kind = ['single', 'bulk', 'rollback', 'cancelled'][turn % 4];
    if (kind === 'single' || kind === 'bulk') return collect(insert(kind === 'bulk' ? 100 : 1)).then(() => kind);
    await client.query('BEGIN');
    await collect(insert(20));
    if (kind === 'cancelled') {
      await client.query(`SET LOCAL statement_timeout = ${1 + (turn % 7)}`);
      await client.query(insert(100_000)).catch((error) => {
        if (error.code !== '57014') throw error;
      });
    }
    await client.query('ROLLBACK');
    return kind;
  }

  #write(url, takeTurn) {
    const count = (what) => {
      this.counts[what] = (this.counts[what] ?? 0) + 1;
    };
    const loop = async () => {
      for (let turn = 0; !this.#isStopping; await sleep(20)) {
        const client = new pg.Client(url).on('error', () => {});
        try {
          await client.connect();
          while (!this.#isStopping) count(await takeTurn(client, turn++));
        } catch (error) {
          count(`error: ${error.message}`);
        }
        await client.end();
      }
    };
    this.#running.push(loop());
  }
}

describe.skipIf(!hasPgbouncer)('a table with many writers', () => {
  let server;
  let pooler;
  beforeAll(async () => {
    server = await startPostgres();
    pooler = await startPgbouncer(server);
    const config = join(pooler.dir, 'pgbouncer.ini');
    writeFileSync(config, `${readFileSync(config, 'utf8').replace('postgres = ', '* = ')}server_login_retry = 0.2\n`);
    await pooler.restart();
  });
  afterAll(async () => {
    await pooler.cleanup();
    await server.cleanup();
  });

  /** `scriptFor` is given the URL of the lease store, which is a database of the same server. */
  async function gather(scriptFor) {
    const store = (await newDatabase(server)).urlFor('postgres');
    const connections = new pg.Pool({ connectionString: store }).on('error', () => {});
    onTestFinished(() => connections.end());
    const database = await newDatabase(server, { hasScriptedClock: true });
    await psql(database.urlFor('migrator'), `${await scriptFor(store)} ${table}`);

    const lease = (count) => postgresLease(connections, { count });
    const [from, to] = [Date.now() - 3_600_000, Date.now()];
    const backfill = await createBackfill({
      layout,
      workerIds: postgresLease(connections, { among: '3' }),
      from,
      to,
      onWarning() {},
    });
    const first = await createPool({ layout, workerIds: lease(1), threads: 0, onWarning() {} });
    // The second pool takes every worker ID that the store lets it have.
    await sleep(5);
    const taken = (await listLeases(lease(1), { layout })).filter(({ state }) => state !== 'free').length;
    const second = await createPool({ layout, workerIds: lease(4 - taken), threads: 0, onWarning() {} });
    onTestFinished(() => Promise.all([first.close(), second.close()]));

    let rowMs = to;
    const crowd = new Crowd({
      'first pool': () => first.take(100),
      'second pool': () => second.take(100),
      backfill: () => Array.from({ length: 10 }, () => backfill.at(rowMs--)),
    });
    // Half of them go through two connections of a transaction pooler.
    const startOn = ({ urlFor }) =>
      crowd.start((index) =>
        index % 2 ? urlFor('postgres').replace(`:${server.port}/`, `:${pooler.port}/`) : urlFor('postgres'),
      );
    startOn(database);
    return { crowd, database, startOn };
  }

  async function reservedScript(store) {
    const { code, stdout, stderr } = await runCli(['sql', '--worker-ids', '0', '--store', store, ...layoutFlags]);
    expect(code, stderr).toBe(0);
    expect(stderr).toContain(`of postgres://127.0.0.1:${server.port}/`);
    return stdout;
  }

  test('gets no ID twice through rollbacks, cancellations, a pooler, a crash, a restore and steps of the clock', async () => {
    const { crowd, database, startOn } = await gather(reservedScript);
    const idle = await database.connect();
    await idle.query('BEGIN');
    crowd.ids.push(...(await idle.column(insert(100))));
    await crowd.goesOn();
    await database.shiftClock(-400);
    await crowd.goesOn();
    await database.shiftClock(-5000);
    await crowd.goesOn();
    expect(Object.keys(crowd.counts).filter((what) => what.startsWith('error'))).toEqual([]);

    await server.restart();
    await crowd.goesOn();

    await crowd.stop();
    const restored = await newDatabase(server, { hasScriptedClock: true });
    await psql(restored.urlFor('migrator'), await dump(database.urlFor('migrator')));
    await restored.shiftClock(-9000);
    startOn(restored);
    await crowd.goesOn();
    await restored.shiftClock(0);
    await crowd.goesOn();
    await crowd.stop();

    const stored = await (await restored.connect()).column('SELECT id FROM orders');
    expect(stored.length).toBeGreaterThan(20_000);
    expect([repeatsIn(stored), repeatsIn(crowd.ids)]).toEqual([0, 0]);
  }, 180_000);

  test.each([
    ['lock', async (store) => without(await reservedScript(store), /PERFORM pg_advisory_xact_lock.*/)],
    ['reservation', () => script({ layout, workerId: 0 })],
  ])('gets IDs twice with the %s taken out', async (_, scriptFor) => {
    const { crowd } = await gather(scriptFor);
    await expect.poll(() => repeatsIn(crowd.ids), patiently).toBeGreaterThan(0);
  });
});

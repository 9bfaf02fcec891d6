// The manual's queries for polling, against two replicas.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { postgresLease } from '../../dist/index.js';
import { blocksIn, textOf } from '../docs/pages.js';
import { startPool } from '../support/pools.js';
import { seeded } from '../support/random.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { hasPostgres, startPostgres } from '../support/servers.js';

const [paging, horizon, polling] = blocksIn(textOf('docs/ordering.md')).map(({ code }) => code);

test.skipIf(!hasPostgres)('polling up to the horizon misses no row, and each part of it is needed', async () => {
  const server = await startPostgres();
  const db = new pg.Pool({ connectionString: server.url, max: 20 });
  onTestFinished(() => db.end().then(() => server.cleanup()));
  await db.query('CREATE TABLE events (id bigint PRIMARY KEY)');
  // One replica's clock is behind, and the other hands out old IDs.
  const slowClock = scriptedClock();
  slowClock.step(-500);
  const { pool: behind } = await startPool({ workerIds: postgresLease(db) }, slowClock);
  const { pool: stocked } = await startPool({ workerIds: postgresLease(db), onExhausted: 'throw' });

  const random = seeded(1);
  async function insert(pool, openMs) {
    const client = await db.connect();
    await client.query('BEGIN');
    await client.query('INSERT INTO events VALUES ($1)', [await pool.nextAsync()]);
    await sleep(openMs);
    await client.query('COMMIT');
    client.release();
  }
  async function write(pool) {
    for (const endMs = Date.now() + 3000; Date.now() < endMs; await sleep(3)) await insert(pool, random.between(0, 5));
  }
  let polls = true;
  async function poll(horizonQuery) {
    const seen = [];
    for (let last = false, rows = []; !last || rows.length > 0; await sleep(10)) {
      last = !polls;
      const below = horizonQuery ? [(await db.query(horizonQuery)).rows[0].horizon] : [];
      ({ rows } = await db.query(horizonQuery ? polling : paging, [seen.at(-1) ?? 0, ...below]));
      seen.push(...rows.map(({ id }) => id));
    }
    return seen;
  }

  const noMargin = horizon.replace("'1 second'", "'0 seconds'");
  const noTransactions = horizon.replace('min(xact_start)', 'max(now())');
  const feeds = Promise.all([horizon, undefined, noMargin, noTransactions].map(poll));
  await Promise.all([write(behind), write(stocked), sleep(1000).then(() => insert(stocked, 1800))]);
  await sleep(1100);
  polls = false;
  const [followed, ...flawed] = await feeds;
  const all = (await db.query('SELECT id FROM events ORDER BY id')).rows.map(({ id }) => id);
  expect(followed).toEqual(all);
  for (const seen of flawed) expect(seen.length).toBeLessThan(all.length);
  await Promise.all([behind.close(), stocked.close()]);
});

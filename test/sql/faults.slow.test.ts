// One fault at a time, with every ID collected. Where a safeguard is taken out too, IDs must repeat.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { defineLayout, layouts } from '../../dist/layout/index.js';
import { repeatsIn } from '../support/runs.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { dump, increases, newDatabase, psql, script, without } from './database.js';

const { snowflake } = layouts;
const timeOf = (id) => snowflake.decode(id).timestamp;
const narrow = (tickMs) => defineLayout({ ...snowflake, tickMs, bits: { timestamp: 41, worker: 10, sequence: 2 } });

describe.skipIf(!hasPostgres)('flakepool_id()', () => {
  let server;
  beforeAll(async () => {
    // Only a commit writes the log, so a crash loses all that it can.
    const settings = { wal_writer_delay: '10s', wal_buffers: '8MB', wal_level: 'minimal', max_wal_senders: 0 };
    server = await startPostgres({ settings: { ...settings, autovacuum: 'off' } });
  });
  afterAll(() => server.cleanup());

  async function installed(text = script(), hasScriptedClock = true) {
    const database = await newDatabase(server, { hasScriptedClock });
    const client = await database.connect();
    await client.query(text);
    return { database, client };
  }

  test('carries the tick of its call, also late in a transaction, and spreads over id % n', async () => {
    const { client } = await installed(script(), false);
    await client.query('BEGIN ISOLATION LEVEL SERIALIZABLE');
    const remainders = new Set();
    for (let call = 0; call < 200; call++) {
      const beforeMs = Date.now();
      const [id] = await client.mint();
      expect(timeOf(id)).toBeGreaterThanOrEqual(beforeMs);
      expect(timeOf(id)).toBeLessThanOrEqual(Date.now());
      remainders.add(id % 8n);
      await sleep(1);
    }
    expect(remainders.size).toBe(8);
  });

  test('sleeps out a spent tick, and keeps no lock after', async () => {
    const layout = narrow(50);
    const { database, client } = await installed(script({ layout }));
    const [watcher, other] = [await database.connect('postgres'), await database.connect()];
    const locks = () => watcher.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'");
    await client.query('BEGIN');
    const ids = await client.mint(20);
    expect(layout.decode(ids.at(-1)).timestamp).toBeLessThanOrEqual(Date.now());
    expect(await locks()).toBe('0');

    await database.stopClockAt(layout.decode(ids.at(-1)).timestamp);
    const waiting = other.mint(5);
    const state = `SELECT wait_event FROM pg_stat_activity WHERE pid = ${other.processID}`;
    await expect.poll(() => watcher.value(state)).toBe('PgSleep');
    await expect(
      client.query('SET statement_timeout = 150; SELECT flakepool_id() FROM generate_series(1, 5)'),
    ).rejects.toThrow('statement timeout');
    await database.shiftClock(0);
    expect(increases([...ids, ...(await waiting)])).toBe(true);
    expect(await locks()).toBe('0');
  });

  test('is not held up by a transaction that is open, or has failed', async () => {
    const { database, client } = await installed(script(), false);
    const [failed, other] = [await database.connect(), await database.connect()];
    await Promise.all([client.query('BEGIN'), failed.query('BEGIN'), other.query("SET lock_timeout = '5s'")]);
    const ids = [...(await client.mint(10_000)), ...(await failed.mint(10_000))];
    await expect(failed.query('SELECT flakepool_id() / 0')).rejects.toThrow('division by zero');
    expect(increases([...ids, ...(await other.mint(10_000)), ...(await client.mint())])).toBe(true);
  });

  test.each([300, 9500])('goes on through a step back of %i ms, and returns to the clock', async (ms) => {
    const { database, client } = await installed();
    const ids = await client.mint(5000);
    await database.shiftClock(-ms);
    ids.push(...(await client.mint(15_000)));
    expect(timeOf(ids.at(-1))).toBeLessThanOrEqual(Date.now());
    await database.shiftClock(0);
    await sleep(5);
    const beforeMs = Date.now();
    ids.push(...(await client.mint()));
    expect([increases(ids), timeOf(ids.at(-1)) >= beforeMs]).toEqual([true, true]);
  });

  test('runs at half speed at most while the clock is behind, however many call', async () => {
    const layout = narrow(10);
    const { database, client } = await installed(script({ layout }));
    const clients = await Promise.all(Array.from({ length: 8 }, () => database.connect()));
    const [first] = await client.mint();
    await database.shiftClock(-9000);
    const startMs = Date.now();
    const ids = (await Promise.all(clients.map((each) => each.mint(10)))).flat();
    const gainedMs = Math.max(...ids.map((id) => layout.decode(id).timestamp)) - layout.decode(first).timestamp;
    expect(repeatsIn(ids)).toBe(0);
    expect(gainedMs).toBeLessThanOrEqual((Date.now() - startMs) / 2);
  });

  test('makes progress with ticks of a second and a lead, under a timeout of less than two ticks', async () => {
    const { database, client } = await installed(script({ layout: narrow(1000) }));
    const ids = await client.mint();
    await database.shiftClock(-9000);
    await client.query('SET statement_timeout = 300');
    const failures = new Set();
    for (const endMs = Date.now() + 20_000; ids.length < 6 && Date.now() < endMs; ) {
      await client.mint().then(
        ([id]) => ids.push(id),
        ({ code }) => failures.add(code),
      );
    }
    expect([ids.length, increases(ids), [...failures]]).toEqual([6, true, ['57014']]);
    // It did not get there by waiting for the clock to catch up.
    expect(narrow(1000).decode(ids.at(-1)).timestamp - (Date.now() - 9000)).toBeGreaterThan(2000);
  });

  test('refuses a lead of over 10 s from the first call on, until the clock is right again', async () => {
    const { database, client } = await installed();
    const ids = await client.mint();
    await database.stopClockAt(timeOf(ids[0]) - 10_002);
    await expect(client.mint()).rejects.toMatchObject({
      code: '55000',
      message: expect.stringContaining('more than 10 s ahead'),
    });
    await database.stopClockAt(timeOf(ids[0]) - 9998);
    const riding = client.mint();
    await sleep(50);
    await database.shiftClock(0);
    expect(increases([...ids, ...(await riding), ...(await client.mint(5000))])).toBe(true);
  });

  test('does not let the draws of refused calls add up to a tick that was never logged', async () => {
    const { database, client } = await installed();
    await client.mint();
    await database.shiftClock(-60_000);
    const counter = "SELECT last_value FROM pg_sequences WHERE sequencename LIKE '%counter'";
    const refused = () => client.mint().catch(() => client.value(counter));
    expect(await refused()).toBe(await refused());
  });

  test.each([200, 9000])('keeps off the past of its worker ID with a clock that is %i ms behind', async (ms) => {
    const database = await newDatabase(server, { hasScriptedClock: true });
    await database.shiftClock(-ms);
    const client = await database.connect();
    const spentMs = Date.now();
    await client.query(script({ spentMs }));
    expect(timeOf((await client.mint())[0])).toBeGreaterThan(spentMs);
  });

  test('repeats nothing after a crash, and would without each of its four safeguards', async () => {
    const layout = narrow(1000);
    const tickMs = layout.decode(layout.minIdAt(Date.now())).timestamp;
    const mintOpen = (client) => client.query('BEGIN').then(() => client.mint(2));
    // `early` may commit. `late` comes just before the crash, after which the clock reads `afterMs` from the tick.
    const cases = [
      {
        what: 'a commit, and a step back',
        safeguard: [/PERFORM setval\('\S+_last_tick', tick\);/],
        early: ({ client }) => client.mint(2),
        afterMs: -990,
      },
      {
        what: "a commit that only read, in another's uncommitted tick, and a step back",
        safeguard: [/AND \(current_setting.*/],
        late: async ({ client, other }) => [...(await mintOpen(other)), ...(await client.mint())],
        afterMs: -990,
      },
      {
        what: 'no commit, and a restart within the tick',
        safeguard: ['greatest(spent, present, ', 'greatest(spent, '],
        late: ({ client }) => mintOpen(client),
        afterMs: 10,
      },
      {
        what: 'no commit, within a second of one, and a step back',
        safeguard: ['last_value + 1)', 'last_value)'],
        early: async ({ client, database }) => {
          await database.stopClockAt(tickMs - 1000);
          return client.mint(2).finally(() => database.stopClockAt(tickMs));
        },
        late: ({ client }) => mintOpen(client),
        afterMs: -990,
      },
    ];
    const runs = [];
    for (const { safeguard, ...steps } of cases) {
      const whole = script({ layout });
      for (const text of [whole, without(whole, ...safeguard)]) {
        const { database, client } = await installed(text);
        // The first call of a new function waits for the next tick, which a stopped clock would never reach.
        await database.shiftClock(tickMs - 30_050 - Date.now());
        await client.mint();
        await database.stopClockAt(tickMs);
        const run = { ...steps, database, client, other: await database.connect(), isWhole: text === whole };
        runs.push({ ...run, ids: (await run.early?.(run)) ?? [] });
      }
    }
    // The one commit among these comes first, so it saves none of the others.
    for (const run of runs) run.ids.push(...((await run.late?.(run)) ?? []));
    await server.restart();

    const found = await Promise.all(
      runs.map(async ({ what, database, isWhole, ids, afterMs }) => {
        const client = await database.connect();
        await database.shiftClock(tickMs + afterMs - Date.now());
        return { what, isWhole, repeats: repeatsIn([...ids, ...(await client.mint(4))]) > 0 };
      }),
    );
    expect(found).toEqual(runs.map(({ what, isWhole }) => ({ what, isWhole, repeats: !isWhole })));
  });

  test('repeats nothing after a crash that follows a commit which wrote only an unlogged table', async () => {
    const layout = narrow(1000);
    const tickMs = layout.decode(layout.minIdAt(Date.now())).timestamp;
    const { database, client } = await installed(`${script({ layout })} CREATE UNLOGGED TABLE staging (n integer)`);
    const other = await database.connect();
    await database.shiftClock(tickMs - 30_050 - Date.now());
    await client.mint();
    await database.stopClockAt(tickMs);
    await other.query('BEGIN');
    await other.mint();
    await client.query('BEGIN; INSERT INTO staging VALUES (1)');
    const ids = await client.mint();
    await client.query('COMMIT');
    await server.restart();
    const successor = await database.connect();
    await database.shiftClock(tickMs - 990 - Date.now());
    expect(repeatsIn([...ids, ...(await successor.mint(4))])).toBe(0);
  });

  test('waits for a frozen caller that has the lock, until its own lock_timeout', async () => {
    const { database, client } = await installed(script(), false);
    const frozen = await database.connect();
    await frozen.query(`SELECT pg_advisory_lock(${/xact_lock\((.*counter.*)\);/.exec(script())[1]})`);
    await client.query('SET lock_timeout = 50');
    await expect(client.mint()).rejects.toThrow('lock timeout');
    await frozen.query('SELECT pg_advisory_unlock_all()');
    expect(increases(await client.mint(2))).toBe(true);
  });

  test('goes on past a frozen caller that watches the clock', async () => {
    const { database, client } = await installed(script({ layout: narrow(50) }), false);
    const frozen = await database.connect();
    await frozen.query(
      `SELECT pg_advisory_lock(${/xact_lock\((.*moved_at.*)\);/.exec(script({ layout: narrow(50) }))[1]})`,
    );
    await client.query("SET lock_timeout = '7s'; SET statement_timeout = '30s'");
    expect(increases(await client.mint(5))).toBe(true);
    expect(await client.value('SHOW lock_timeout')).toBe('7s');
  });

  test('carries the present tick again after a crash', async () => {
    const { database, client } = await installed(script(), false);
    await client.mint();
    await server.restart();
    const beforeMs = Date.now();
    const [id] = await (await database.connect()).mint();
    expect(timeOf(id) >= beforeMs && timeOf(id) <= Date.now()).toBe(true);
  });

  test.each([[[]], [['--no-unlogged-table-data']]])('goes on from a dump %j under an earlier clock', async (flags) => {
    const { database, client } = await installed();
    const ids = await client.mint(5000);
    await client.query('BEGIN');
    ids.push(...(await client.mint(5000)));
    const restored = await newDatabase(server, { hasScriptedClock: true });
    await psql(restored.urlFor('migrator'), await dump(database.urlFor('migrator'), ...flags));
    await restored.shiftClock(-9000);
    const successor = await restored.connect();
    await successor.query(script());
    expect(increases([...ids, ...(await successor.mint(10_000))])).toBe(true);
  });
});

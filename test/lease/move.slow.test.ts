// `leases move` as the manual gives it, on real servers under traffic, with every ID collected.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, expect, test } from 'vitest';
import { createBackfill, reserveWorkerIds } from '../../dist/index.js';
import { blockWith } from '../docs/pages.js';
import { eventually } from '../support/load.js';
import { coded } from '../support/pools.js';
import { seeded } from '../support/random.js';
import { repeatsIn } from '../support/runs.js';
import { startRedis } from '../support/servers.js';
import { failureOf, freshNamespace, ownerUntil } from '../support/stores.js';
import { serversOwnedBy, storeKinds } from './any-store.js';
import { site } from './site.js';

const serverOf = serversOwnedBy(ownerUntil(afterAll));
const lacks = (...kinds) => process.platform === 'win32' || kinds.some((kind) => !storeKinds[kind].installed);
const [move] = blockWith('operating', 'FLAKEPOOL_MOVE_TO').split('\n');
const longAgo = { from: 15e11, to: 15e11 };

async function storeOf(kind) {
  const { url = 'host:' } = await serverOf(kind);
  return { url: kind === 'redis' ? `${url}?durable=true` : url };
}

function sitesOn(stores, workerBits, own, ids) {
  const namespace = freshNamespace();
  return stores.map((store) => site(store, workerBits, own, ids, namespace));
}

/** Spends the first tick of every worker ID that can still be backfilled, and says how many that was. */
async function backfillAll({ lease, layout }, ids) {
  for (let count = 0; ; count++) {
    const backfill = await createBackfill({ workerIds: lease(), layout, ...longAgo, onWarning() {} }).catch((error) => {
      if (error.code !== 'ERR_WORKER_IDS_TAKEN') throw error;
    });
    if (!backfill) return count;
    ids.push(backfill.at(longAgo.to));
  }
}

describe.concurrent('a move under traffic, killed at random points, run again and rolled back,', () => {
  for (const [seed, kinds] of [
    ['postgres', 'redis'],
    ['host', 'postgres'],
    ['redis', 'mysql'],
    ['mysql', 'mongo'],
  ].entries()) {
    const title = `from ${kinds.join(' to ')} repeats no ID, with long ticks and a pool that freezes`;
    test.skipIf(lacks(...kinds))(title, { timeout: 240_000 }, async ({ onTestFinished }) => {
      const [own, ids, random] = [ownerUntil(onTestFinished), [], seeded(seed)];
      const [old, fresh] = sitesOn(await Promise.all(kinds.map(storeOf)), 6, own, ids);
      const ownersIn = async (one) => String((await one.entries()).map(({ name }) => name));
      /** Each kill comes a moment after the run has changed something. */
      async function moveWithKills(from, to) {
        for (let kill = 0; kill < 3; kill++) {
          const before = (await ownersIn(from)) + (await ownersIn(to));
          const { child, done } = from.launch(move, to);
          await eventually(
            async () => child.exitCode !== null || (await ownersIn(from)) + (await ownersIn(to)) !== before,
          );
          await sleep(random.between(0, 15));
          child.kill('SIGKILL');
          await done;
        }
        return from.follow(move, to);
      }
      // Bounds of their own make these move one by one, which leaves more points for a kill.
      const { layout } = old;
      for (let workerId = 40; workerId < 56; workerId++) {
        const span = { from: longAgo.from, to: longAgo.to + workerId };
        ids.push(
          (await createBackfill({ workerIds: old.lease({ among: [workerId] }), layout, ...span })).at(span.from),
        );
      }
      const frozen = await old.process({ among: '0-47', count: 8 });
      const replica = await old.pool({ among: '0-47', count: 8 });

      frozen.freeze();
      expect(await moveWithKills(old, fresh)).toContain('Next, deploy');
      const deployed = await fresh.pool({ among: '0-55', count: 8 });
      await (await old.pool({ count: 8 })).close();
      frozen.wake();
      await frozen.mints();
      await frozen.mints();
      frozen.freeze();
      await replica.close();
      expect(await moveWithKills(old, fresh)).toContain('in the new store: 0-63.');
      const rest = await fresh.pool({ among: '0-55', count: 48 });
      frozen.wake();
      await frozen.isRefused();
      await rest.close();
      ids.push((await createBackfill({ workerIds: fresh.lease(), layout, ...longAgo, onWarning() {} })).at(longAgo.to));

      expect(await moveWithKills(fresh, old)).toContain('Next, deploy');
      await frozen.mints();
      await deployed.close();
      expect(await moveWithKills(fresh, old)).toContain('in the new store: 0-63.');
      await (await old.pool({ among: '0-55', count: 48 })).mints();
      expect([await backfillAll(old, ids), await backfillAll(fresh, ids), repeatsIn(ids)]).toEqual([7, 0, 0]);
      expect([...frozen.warnings, ...replica.warnings, ...deployed.warnings]).not.toContain('writes-lost');
      expect(ids.length).toBeGreaterThan(500);
    });
  }
});

describe.skipIf(lacks('postgres', 'redis')).concurrent('with a database', () => {
  test('changing the URL alone does repeat IDs, once a frozen pool wakes', async ({ onTestFinished }) => {
    const [own, ids] = [ownerUntil(onTestFinished), []];
    const [old, fresh] = sitesOn([await storeOf('host'), await storeOf('postgres')], 2, own, ids);
    const frozen = await old.process({ count: 4 });
    frozen.freeze();
    await eventually(async () => (await old.entries()).every(({ state }) => state === 'free'));
    await fresh.pool({ count: 4 });
    frozen.wake();
    await eventually(() => repeatsIn(ids) > 0);
  });

  test('two regions repeat no ID, and each has room for backfills', async ({ onTestFinished }) => {
    const [own, ids] = [ownerUntil(onTestFinished), []];
    const sites = sitesOn([await storeOf('postgres'), await storeOf('redis')], 10, own, ids);
    await (await sites[0].pool({ among: [0], count: 1 })).close();
    await sites[0].follow(blockWith('deployment', 'US_STORE').trim(), sites[1]);
    const pools = await Promise.all(sites.map(({ pool }) => pool({ count: 448 })));
    for (const { mints } of [...pools, ...pools]) await mints();
    for (const { lease, layout } of sites) {
      const { at } = await createBackfill({ workerIds: lease({ count: 64 }), layout, ...longAgo, onWarning() {} });
      ids.push(...Array.from({ length: 128 }, () => at(longAgo.to)));
    }
    expect(repeatsIn(ids)).toBe(0);
  });

  test('two names of one database are one store', async ({ onTestFinished }) => {
    const { url } = await storeOf('postgres');
    const [one, same] = sitesOn(
      [{ url }, { url: url.replace('127.0.0.1', 'localhost') }],
      4,
      ownerUntil(onTestFinished),
      [],
    );
    await one.pool({ count: 4 });
    expect(await one.launch(move, same).done).toMatchObject({ code: 2, stderr: expect.stringContaining('one store') });
    await one.pool({ count: 12 });
  });

  test('a Redis that may forget takes no reservation or backfill, and its ways out repeat no ID', async ({
    onTestFinished,
  }) => {
    const [own, ids] = [ownerUntil(onTestFinished), []];
    const [stock, database] = sitesOn([own(await startRedis()), await storeOf('postgres')], 3, own, ids);
    const { layout } = stock;
    const reserveIn = ({ lease }) => reserveWorkerIds(lease(), [7], { name: 'sql', layout, onWarning() {} });
    const advice = coded('ERR_INVALID_OPTION', /could forget .*Move every pool to a store.*leases move.*durable/s);
    expect([await failureOf(reserveIn(stock)), await failureOf(backfillAll(stock, ids))]).toEqual([advice, advice]);

    const pool = await stock.pool({ count: 8 });
    const refusalOf = async (from, line, to) => (await from.launch(line, to).done).stderr;
    expect(await refusalOf(stock, move, database)).toContain('Stop every pool first');
    await pool.close();
    expect(await refusalOf(stock, 'leases move 0-511', database)).toContain('move them all');
    await stock.follow(move, database);
    // It may have forgotten any use of them.
    expect(await backfillAll(database, ids)).toBe(0);
    await (await database.pool({ count: 8 })).close();
    await reserveIn(database);

    expect(await refusalOf(database, move, stock)).toContain('Worker IDs 7 are reserved');
    await database.follow('leases clear 1023 --yes');
    await database.follow(move, stock);
    await stock.pool({ count: 8 });
    expect(repeatsIn(ids)).toBe(0);
  });
});

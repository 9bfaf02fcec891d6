// The manual's and the errors' advice, followed to the letter on real servers, with every ID collected.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { afterAll, describe, expect, test } from 'vitest';
import * as flakepool from '../../dist/index.js';
import { blockWith, textOf } from '../docs/pages.js';
import { eventually } from '../support/load.js';
import { coded } from '../support/pools.js';
import { root, runCli, start } from '../support/process.js';
import { repeatsIn } from '../support/runs.js';
import { connect, failureOf, freshNamespace, ownerUntil } from '../support/stores.js';
import { openStore, serversOwnedBy, storeKinds } from './any-store.js';

const { createBackfill, createPool, defineLayout, getPool, hostLease, layouts, listLeases, postgresLease } = flakepool;
const serverOf = serversOwnedBy(ownerUntil(afterAll));
const lacks = (...kinds) => process.platform === 'win32' || kinds.some((kind) => !storeKinds[kind].installed);
const taken = (message?) => coded('ERR_WORKER_IDS_TAKEN', message);

/** A namespace in a store, with ticks of a second and so few IDs in each that its pools mint them all. */
async function site(kind, workerBits, own, ids) {
  const [store, namespace] = [await serverOf(kind), freshNamespace()];
  const opened = own(openStore(store));
  const shape = { epoch: 1e12, tickMs: 1000, bits: { timestamp: 41, worker: workerBits, sequence: 1 } };
  const layout = defineLayout(shape);
  const options = { namespace, ttlMs: 3000 };
  const lease = (more?) => opened.lease(flakepool, { ...options, ...more });
  const layoutFlags = `--epoch ${shape.epoch} --tick-ms 1000 --bits timestamp=41,worker=${workerBits},sequence=1`;
  const collector = () => {
    let count = 0;
    return {
      add(batch) {
        ids.push(...batch);
        count += batch.length;
      },
      mints(from = count) {
        return eventually(() => count > from);
      },
    };
  };
  return {
    layout,
    namespace,
    lease,
    /** Runs a line of the manual, whose ranges are for ten worker bits. */
    async follow(line) {
      const scaled = line.replace(/\b\d+\b/g, (workerId) => workerId >> (10 - workerBits));
      const args = `${scaled.replace(/^(FLAKEPOOL_STORE=\S+ )?flakepool | --store .*/g, '')} ${layoutFlags}`.split(' ');
      const { code, stdout, stderr } = await runCli([...args, '--namespace', namespace, ...opened.flags]);
      expect(code, stderr).toBe(0);
      return stdout;
    },
    async pool(more) {
      const pool = getPool({ name: freshNamespace(), workerIds: lease(more), layout, threads: 0, onWarning() {} });
      const { add, mints } = collector();
      const done = (async () => {
        while (pool.health().code !== 'ERR_CLOSED') await pool.take(2 * more.count).then(add, () => sleep(100));
      })();
      const close = () => Promise.all([pool.close(), done]);
      own({ close });
      await mints();
      return { close, mints };
    },
    async process(more) {
      const task = JSON.stringify({ store, lease: { ...options, ...more }, layout: shape });
      const { child, done } = start(process.execPath, ['test/lease/minter.js', task], { timeout: 150_000 });
      own({ close: () => child.kill('SIGKILL') && done });
      const { add, mints } = collector();
      let refusals = 0;
      createInterface(child.stdout).on('line', (line) => (line ? add(line.split(',').map(BigInt)) : refusals++));
      await mints();
      const isRefused = (from = refusals) => eventually(() => refusals > from);
      return { mints, isRefused, freeze: () => child.kill('SIGSTOP'), wake: () => child.kill('SIGCONT') };
    },
  };
}

describe.concurrent('moving to another store', () => {
  for (const [from, to, workerBits] of [
    ['postgres', 'redis', 10],
    ['host', 'postgres', 5],
    ['redis', 'mysql', 5],
    ['mysql', 'mongo', 5],
  ]) {
    const title = `from ${from} to ${to} repeats no ID, with long ticks and a pool that freezes`;
    test.skipIf(lacks(from, to))(title, { timeout: 150_000 }, async ({ onTestFinished }) => {
      const [own, ids, half] = [ownerUntil(onTestFinished), [], 2 ** workerBits / 2];
      const sites = { $OLD: await site(from, workerBits, own, ids), $NEW: await site(to, workerBits, own, ids) };
      const { $OLD: old, $NEW: fresh } = sites;
      const startMs = Date.now();
      // The frozen pool misses both rollouts.
      const frozen = await old.process({ count: half / 2 });
      let replica = await old.pool({ count: half });
      const rollouts = [
        async () => {
          frozen.freeze();
          await replica.close();
          replica = await old.pool({ among: `0-${half - 1}`, count: half / 4 });
        },
        async () => {
          await fresh.pool({ count: half });
          frozen.wake();
          await frozen.mints();
          await frozen.mints();
          frozen.freeze();
          await replica.close();
        },
      ];
      for (const line of blockWith('operating', '--for old-store').trim().split('\n')) {
        await (line.startsWith('#') ? rollouts.shift()() : sites[/\$\w+/.exec(line)[0]].follow(line));
      }
      const last = await fresh.pool({ count: half });
      frozen.wake();
      await frozen.isRefused();
      await last.mints();
      const backfill = createBackfill({ workerIds: fresh.lease(), layout: fresh.layout, from: startMs, to: startMs });
      await expect(backfill).rejects.toEqual(taken());
      expect([rollouts.length, repeatsIn(ids)]).toEqual([0, 0]);
      expect(ids.length).toBeGreaterThan(10 * half);
    });
  }

  test.skipIf(lacks('postgres'))(
    'by waiting for free does repeat IDs, once the pool wakes',
    async ({ onTestFinished }) => {
      const [own, ids] = [ownerUntil(onTestFinished), []];
      const [old, fresh] = [await site('host', 2, own, ids), await site('postgres', 2, own, ids)];
      const frozen = await old.process({ count: 4 });
      frozen.freeze();
      const { layout } = old;
      await eventually(async () => (await listLeases(old.lease(), { layout })).every(({ state }) => state === 'free'));
      await fresh.pool({ count: 4 });
      frozen.wake();
      await eventually(() => repeatsIn(ids) > 0);
    },
  );

  test.skipIf(lacks('postgres'))('from hosts with a share each repeats no ID', async ({ onTestFinished }) => {
    const [own, ids] = [ownerUntil(onTestFinished), []];
    const hosts = { '0-511': await site('host', 5, own, ids), '512-1023': await site('host', 5, own, ids) };
    const fresh = await site('postgres', 5, own, ids);
    await hosts['0-511'].follow('leases reserve 512-1023 --for other-host');
    await hosts['512-1023'].follow('leases reserve 0-511 --for other-host');
    const pools = [
      await hosts['0-511'].pool({ among: '0-15', count: 16 }),
      await hosts['512-1023'].pool({ among: '16-31', count: 16 }),
    ];
    const stops = [() => Promise.all(pools.map(({ close }) => close())), () => {}];
    for (const line of blockWith('operating', '--for old-store').trim().split('\n')) {
      if (line.startsWith('#')) await stops.shift()();
      else await (line.includes('$NEW') ? fresh : hosts[/\d+-\d+/.exec(line)[0]]).follow(line);
    }
    await (await fresh.pool({ count: 32 })).mints();
    expect(repeatsIn(ids)).toBe(0);
  });

  test.skipIf(lacks('postgres'))('carries a reservation over under its own name', async ({ onTestFinished }) => {
    const [own, ids] = [ownerUntil(onTestFinished), []];
    const sites = { $OLD: await site('host', 10, own, ids), $NEW: await site('postgres', 10, own, ids) };
    await sites.$OLD.follow('sql --worker-ids 1000');
    const [, name] = /^1000 +reserved .*?"?(\w+)"?$/m.exec(await sites.$OLD.follow('leases'));
    await sites.$NEW.follow(`leases reserve 1000 --for ${name}`);
    for (const line of blockWith('operating', '--for old-store').match(/^flakepool .*/gm)) {
      await sites[/\$\w+/.exec(line)[0]].follow(line.replace('-1023', '-999,1001-1023'));
    }
    await sites.$NEW.follow('sql --worker-ids 1000');
    const { lease, layout } = sites.$NEW;
    expect(own(await createPool({ workerIds: lease({ count: 1023 }), layout })).workerIds).not.toContain(1000);
  });

  test.skipIf(lacks('postgres'))(
    'keeps the worker IDs that were never used for backfills',
    async ({ onTestFinished }) => {
      const [own, ids] = [ownerUntil(onTestFinished), []];
      const [old, fresh] = [await site('host', 10, own, ids), await site('postgres', 10, own, ids)];
      const backfillIn = async ({ lease, layout }, among?) => {
        const { at } = await createBackfill({ workerIds: lease({ among }), layout, from: 15e11, to: 15e11 });
        ids.push(at(15e11));
      };
      await backfillIn(old, [1021]);
      expect(await old.follow('leases reserve 1021-1023 --for new-store')).toContain(
        'Never used there before: 1022-1023.',
      );
      await fresh.follow('leases reserve 0-1021 --for old-store');
      await fresh.follow('leases clear 0-1023 --yes');
      await Promise.all([backfillIn(fresh), backfillIn(fresh)]);
      await expect(backfillIn(fresh)).rejects.toEqual(taken());
      expect(new Set(ids).size).toBe(3);
    },
  );
});

test.concurrent.skipIf(lacks('postgres', 'redis'))(
  'two regions with a store each repeat no ID, and each has room for backfills',
  async ({ onTestFinished }) => {
    const [own, ids] = [ownerUntil(onTestFinished), []];
    const sites = { $EU: await site('postgres', 10, own, ids), $US: await site('redis', 10, own, ids) };
    for (const line of blockWith('deployment', '--for eu').trim().split('\n'))
      await sites[/\$\w+/.exec(line)[0]].follow(line);
    const pools = await Promise.all(Object.values(sites).map(({ pool }) => pool({ count: 448 })));
    for (const { mints } of [...pools, ...pools]) await mints();
    for (const { lease, layout } of Object.values(sites)) {
      const { at } = await createBackfill({ workerIds: lease({ count: 64 }), layout, from: 15e11, to: 15e11 });
      ids.push(...Array.from({ length: 128 }, () => at(15e11)));
    }
    expect(repeatsIn(ids)).toBe(0);
  },
);

describe.concurrent('a backfill that finds no worker ID', () => {
  for (const kind of ['host', 'redis', 'postgres', 'mysql', 'mongo']) {
    test.skipIf(lacks(kind))(`in ${kind} is advised only what repeats no ID`, async ({ onTestFinished }) => {
      const own = ownerUntil(onTestFinished);
      const [opened, namespace] = [own(openStore(await serverOf(kind))), freshNamespace()];
      const lease = (options) => opened.lease(flakepool, { namespace, ...options });
      const layout = defineLayout({ epoch: 1e12, bits: { timestamp: 41, worker: 2, sequence: 12 } });
      const pool = own(await createPool({ workerIds: lease({ among: [0] }), layout, onWarning() {} }));
      const ids = [...(await pool.take(1000))];
      // As `stamp` does, the span goes past the last row, into the time of live IDs.
      const span = { from: 15e11, to: layout.decode(ids[0]).timestamp };
      const stamp = async (options) => {
        const { at } = await createBackfill({ workerIds: lease(options), layout, ...span, onWarning() {} });
        return Array.from({ length: 1000 }, (_, row) => at(row % 2 ? span.to : span.from + row));
      };
      ids.push(...(await stamp({ among: '0-2' })), ...(await stamp({ among: '0-2' })));

      await expect(stamp({ among: '0-2' })).rejects.toEqual(taken(/Choose among more worker IDs of this namespace/));
      ids.push(...(await stamp({})));
      await expect(stamp({})).rejects.toEqual(taken(/If there are none, .* give them IDs from a pool/));
      ids.push(...(await pool.take(1000)));
      expect([ids.length, repeatsIn(ids)]).toEqual([5000, 0]);
      // What it warns against.
      expect(repeatsIn([...ids, ...(await stamp({ namespace: freshNamespace() }))])).toBeGreaterThan(0);
    });
  }
});

test.concurrent('after lost writes, the steps of the manual keep pools and backfills off what was forgotten', async ({
  onTestFinished,
}) => {
  const [own, ids] = [ownerUntil(onTestFinished), []];
  const { layout, lease, follow, pool, namespace } = await site('host', 2, own, ids);
  const backfill = () => createBackfill({ workerIds: lease(), layout, from: 15e11, to: 15e11 });
  await follow('leases reserve 0-255 --for billing');
  await Promise.all([backfill(), backfill(), backfill()]);
  fs.rmSync(join(process.env.FLAKEPOOL_STATE_DIR, `ns-${namespace}`), { recursive: true });
  const intruder = await pool({ among: [0], count: 1 });
  await expect(follow('leases reserve 0-255 --for billing')).rejects.toThrow('Stop a holder, restart it with an among');

  await intruder.close();
  await follow('leases reserve 0-255 --for billing');
  // It mints nothing, so it gives its worker ID back as it found it: unused.
  const idle = own(await createPool({ workerIds: lease({ among: [3] }), layout, threads: 0 }));
  const rest = /reserve and then clear every other[^.]*held/.test(textOf('docs/deployment.md'))
    ? '256-1023'
    : '256-767';
  await idle.close();
  await follow(`leases reserve ${rest} --for repair`);
  await follow(`leases clear ${rest} --yes`);
  await expect(backfill()).rejects.toEqual(taken());
  await pool({ count: 3 });
  ids.push(layout.encode({ timestamp: Date.now(), worker: 0, sequence: 0 }));
  await expect(createPool({ workerIds: lease({ among: [0] }), layout })).rejects.toEqual(taken(/0 for "billing"/));
  expect(repeatsIn(ids)).toBe(0);
});

test.concurrent("a damaged record's way out leaves the past spent", async () => {
  const namespace = freshNamespace();
  const backfill = () => createBackfill({ workerIds: hostLease({ namespace, among: [5] }), from: 15e11, to: 15e11 });
  await backfill();
  const dir = join(process.env.FLAKEPOOL_STATE_DIR, `ns-${namespace}`);
  fs.writeFileSync(join(dir, '5.v1.1.b'), '');
  expect((await failureOf(backfill())).message).toMatch(/delete those files.*leases reserve, and clear/);
  for (const file of fs.readdirSync(dir)) if (file.startsWith('5.')) fs.rmSync(join(dir, file));
  for (const args of ['reserve 5 --for repair', 'clear 5 --yes']) {
    expect(await runCli(['leases', ...args.split(' '), '--namespace', namespace])).toMatchObject({ code: 0 });
  }
  await expect(backfill()).rejects.toEqual(taken());
});

test.concurrent.skipIf(lacks('postgres'))(
  'the query for rows at risk finds every repeated ID, and no other worker ID or earlier row',
  async ({ onTestFinished }) => {
    const own = ownerUntil(onTestFinished);
    const { client } = own(connect.pg((await serverOf('postgres')).url));
    await client.query('CREATE TABLE orders (id bigint)');
    const [namespace, warnings] = [freshNamespace(), []];
    // Long ticks, so that IDs carry a time before the take.
    const layout = defineLayout({ ...layouts.snowflake, tickMs: 3_600_000 });
    const open = async (among, onWarning = (_) => {}) => {
      const workerIds = postgresLease(client, { namespace, among, ttlMs: 600_000 });
      return own(await createPool({ workerIds, layout, threads: 0, onWarning }));
    };
    const insert = async (ids) => {
      await client.query('INSERT INTO orders SELECT unnest($1::bigint[])', [Array.from(ids, String)]);
      return Array.from(ids, String);
    };
    const holder = await open([5], (warning) => warnings.push(warning));
    await insert([layout.encode({ timestamp: Date.now() - 3 * layout.tickMs, worker: 5, sequence: 0 })]);
    await insert(await (await open([6])).take(100));
    await client.query('DELETE FROM flakepool_leases WHERE namespace = $1', [namespace]);
    const rival = await open([5]);
    const atRisk = [...(await insert(await holder.take(100))), ...(await insert(await rival.take(100)))];
    await holder.close();

    const { workerIds, fromMs, toMs } = await eventually(() => warnings.find(({ reason }) => reason === 'writes-lost'));
    const values = [layout.minIdAt(fromMs), layout.maxIdAt(toMs), workerIds];
    const { rows } = await client.query(blockWith('operating', 'ANY ($3)'), values);
    expect(fromMs).toBeLessThanOrEqual(layout.decode(atRisk[0]).timestamp);
    expect(repeatsIn(atRisk)).toBeGreaterThan(0);
    expect(rows.map(({ id }) => id).sort()).toEqual(atRisk.sort());
  },
);

test.concurrent("under cluster, the manual's gauge gives the lease that ends first", async ({ onTestFinished }) => {
  // Inside the checkout, so that it finds its packages.
  const dir = fs.mkdtempSync(join(root, 'test/.cluster-'));
  onTestFinished(() => fs.rmSync(dir, { recursive: true }));
  fs.writeFileSync(
    join(dir, 'sample.js'),
    `${blockWith('operating', 'new Gauge')}process.send(pool.stats().leaseEndsAt);`,
  );
  fs.writeFileSync(
    join(dir, 'main.js'),
    `import cluster from 'node:cluster';
    import { once } from 'node:events';
    import { AggregatorRegistry } from 'prom-client';
    const registry = new AggregatorRegistry();
    if (cluster.isWorker) await import('./sample.js');
    else {
      const ends = await Promise.all([0, 1].map(async () => (await once(cluster.fork(), 'message'))[0]));
      const gauge = /^flakepool_\\w+ (.*)/m.exec(await registry.clusterMetrics())[1];
      console.log(JSON.stringify({ ends, gaugeMs: gauge * 1000, nowMs: Date.now() }));
      for (const worker of Object.values(cluster.workers)) worker.kill();
    }`,
  );
  const { stdout } = await promisify(execFile)(process.execPath, [join(dir, 'main.js')]);
  const { ends, gaugeMs, nowMs } = JSON.parse(stdout);
  // Either may have renewed since it told of its end.
  expect(gaugeMs).toBeGreaterThanOrEqual(Math.min(...ends) - 1);
  expect(gaugeMs).toBeLessThanOrEqual(nowMs + 5001);
});

// The manual's and the errors' advice, followed to the letter on real servers, with every ID collected.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, test } from 'vitest';
import * as flakepool from '../../dist/index.js';
import { blockWith, textOf } from '../docs/pages.js';
import { eventually } from '../support/load.js';
import { coded } from '../support/pools.js';
import { root, runCli } from '../support/process.js';
import { repeatsIn } from '../support/runs.js';
import { connect, failureOf, freshNamespace, ownerUntil } from '../support/stores.js';
import { openStore, serversOwnedBy, storeKinds } from './any-store.js';
import { site } from './site.js';

const { createBackfill, createPool, defineLayout, hostLease, layouts, postgresLease } = flakepool;
const serverOf = serversOwnedBy(ownerUntil(afterAll));
const lacks = (...kinds) => process.platform === 'win32' || kinds.some((kind) => !storeKinds[kind].installed);
const taken = (message?) => coded('ERR_WORKER_IDS_TAKEN', message);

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
  const { layout, lease, follow, pool, namespace } = site({ url: 'host:' }, 2, own, ids);
  const backfill = () => createBackfill({ workerIds: lease(), layout, from: 15e11, to: 15e11 });
  await follow('leases reserve 0-255 --for billing');
  await Promise.all([backfill(), backfill(), backfill()]);
  fs.rmSync(join(process.env.FLAKEPOOL_STATE_DIR, `ns-${namespace}`), { recursive: true });
  const intruder = await pool({ among: [0], count: 1 });
  await expect(follow('leases reserve 0-255 --for billing')).rejects.toThrow('restart it with an among');

  await intruder.close();
  await follow('leases reserve 0-255 --for billing');
  // It mints nothing, so it gives its worker ID back as it found it: unused.
  const idle = own(await createPool({ workerIds: lease({ among: [3] }), layout, threads: 0 }));
  const rest = /reserve and then clear all worker IDs[^.]*\.[^.]*held/.test(textOf('docs/deployment.md'))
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

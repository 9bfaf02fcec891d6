// `listLeases`, `flakepool leases` and `leases clear`.
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, expect, test, vi } from 'vitest';
import {
  createBackfill,
  createPool,
  customLease,
  defineLayout,
  hostLease,
  layouts,
  listLeases,
  memoryLease,
} from '../../dist/index.js';
import { clear, watchMsBeforeClearing } from '../../dist/lease/clients/clear.js';
import { NamespaceRecords } from '../../dist/lease/clients/namespace-records.js';
import { runSteps } from '../../dist/lease/protocol/steps.js';
import { familyOf } from '../../dist/sequence/identity.js';
import { mapStore } from '../support/map-store.js';
import { coded } from '../support/pools.js';
import { runCli, runScript } from '../support/process.js';
import { firstIdentities, freshNamespace, ownerUntil, release, renew, storeOf, take } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';
import { namespaceIn, ownerElsewhere, testLeasesIn, yearMs } from './leases-suite.js';

const own = ownerUntil(afterAll);

describe('listLeases', () => {
  test('tells held, free and future records apart, in the order of their worker IDs', async () => {
    const { lease, store, states } = namespaceIn();
    const nowMs = Date.now();
    const pool = own(await createPool({ workerIds: lease({ among: '100' }) }));
    await createBackfill({ workerIds: lease({ among: '2' }), from: nowMs - 2000, to: nowMs - 1000 });
    await store.send(take(ownerElsewhere(5000), ['3'], nowMs + yearMs));
    await store.send(take(ownerElsewhere(3_600_000), ['4'], nowMs + 3_000_000));
    await store.send(take('a', ['5', '6'], nowMs));
    await store.send(release('a', ['5', '6'], [nowMs, nowMs + yearMs]));
    expect(await states()).toEqual(['2 free', '3 future', '4 held', '5 free', '6 future', '100 held']);
    await pool.close();
    await sleep(2);
    expect((await listLeases(lease())).at(-1)).toEqual({
      workerId: 100,
      fields: {},
      owner: null,
      boundMs: expect.any(Number),
      state: 'free',
    });
  });

  test.each([
    ['twitter', { datacenter: 3 }, 7],
    ['discord', { process: 30 }, 31],
    ['mastodon', {}, 0],
  ])('gives the worker ID and the other fields of %s', async (name, fields, workerId) => {
    const layout = layouts[name];
    const workerIds = memoryLease({ among: [workerId], namespace: freshNamespace() });
    expect(await listLeases(workerIds, { layout: layouts.unix })).toEqual([]);
    own(await createPool({ workerIds, layout, fields }));
    const owner = expect.stringContaining(`_${process.pid}_`);
    expect(await listLeases(workerIds, { layout })).toEqual([
      { workerId, fields, owner, boundMs: expect.any(Number), state: 'held' },
    ]);
  });

  test('shows a released worker ID as free only once its last tick has ended', async () => {
    const { lease } = namespaceIn();
    const epoch = Date.now() - 1000;
    const layout = defineLayout({ ...layouts.snowflake, epoch, tickMs: 3_600_000 });
    const pool = await createPool({ workerIds: lease({ among: [5] }), layout });
    pool.next();
    await pool.close();
    expect(await listLeases(lease(), { layout })).toMatchObject([{ owner: null, boundMs: epoch, state: 'held' }]);
  });

  test('gives more records than one request reads', async () => {
    const [namespace, layout] = [freshNamespace(), layouts.instagram];
    const lease = memoryLease({ among: '0', namespace });
    await storeOf(lease, { namespace, family: familyOf(layout) }).send(take('a', firstIdentities(8192), 1));
    expect((await listLeases(lease, { layout })).map(({ workerId }) => String(workerId))).toEqual(
      firstIdentities(8192),
    );
  });

  test('asks again after a failure', async () => {
    const store = mapStore();
    vi.spyOn(store, 'list').mockRejectedValueOnce(new Error('still connecting'));
    expect(await listLeases(customLease(store))).toEqual([]);
  });

  test.each([
    [() => listLeases('redis://:hunter2@host'), /takes a lease.*not a string/],
    [() => listLeases(hostLease(), { layot: 1 }), /no option "layot"/],
    [() => listLeases(hostLease(), { layout: layouts.sonyflake }), /sequence lowest/],
  ])('refuses wrong arguments (%#)', async (call, message) => {
    await expect(call()).rejects.toEqual(coded('ERR_INVALID_OPTION', message));
  });
});

describe.concurrent('flakepool leases', () => {
  test('shows a row for each holder, and how many worker IDs are free', async () => {
    const { namespace, lease, store, leases } = namespaceIn();
    const [near, far] = [ownerElsewhere(36_000_000), ownerElsewhere(5000)];
    await store.send(take('gone', ['1', '9'], Date.parse('2020-01-01T00:00:00Z')));
    await store.send(take(far, ['2'], Date.parse('2070-01-01T00:00:00Z')));
    await store.send(take(near, ['4', '5', '6'], Date.now() + 36_000_000));
    const { code, stdout } = await leases();
    expect([code, stdout.split('\n').slice(0, 9)]).toEqual([
      0,
      [
        `Leases in namespace "${namespace}" of the lease directory ${process.env.FLAKEPOOL_STATE_DIR}:`,
        '',
        expect.stringMatching(/^worker IDs {2}state {3}bound \(UTC\) +owner \(host_pid_token\)$/),
        expect.stringMatching(new RegExp(`^4-6 {9}held {4}\\S+Z {2}in 10 h +${near}$`)),
        expect.stringMatching(new RegExp(`^2 {11}future {2}2070-01-01T00:00:00.000Z {2}in \\d+ days +${far}$`)),
        expect.stringMatching(/^1,9 {9}free {4}2020-01-01T00:00:00.000Z {2}\d+ days ago +-$/),
        '',
        '1020 of 1024 worker IDs are free.',
        '  Room for backfills: 1020 can reach back a day, 1020 a week, 1020 a year and 1018 any time.',
      ],
    ]);
    expect(JSON.parse((await leases('--json')).stdout)).toEqual(await listLeases(lease()));
  });

  test('counts and clears each setting of the other fields apart', async () => {
    const { store, leases } = namespaceIn(hostLease, ['--layout', 'twitter']);
    await store.send(take('a', ['5', '37'], 1));
    await store.send(release('a', ['5', '37'], [Date.now() + yearMs, Date.now() + yearMs]));
    expect(await leases('clear', '5', '--yes')).toMatchObject({ code: 2, stderr: expect.stringContaining('--field') });
    expect(await leases('clear', '5', '--yes', '--field', 'datacenter=1')).toMatchObject({ code: 0 });
    expect((await leases()).stdout).toMatch(
      /31 of 32 worker IDs are free with datacenter=0.\n.*\n32 of 32 worker IDs are free with datacenter=1.\n/,
    );
  });

  test.each([
    ['purge', 'only clear'],
    ['--yes', 'no option "--yes"'],
    ['clear --yes', 'needs worker IDs'],
    ['clear 5 6 --yes', 'does not expect "6"'],
    ['clear all --yes', 'neither a worker ID nor'],
    ['clear 1024 --yes', '0 to 1023'],
    ['clear 0-8191 --layout instagram', 'at most 4096'],
  ])('%s is wrong usage', async (args, words) => {
    const result = await runCli(['leases', ...args.split(' ')]);
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(words) });
  });
});

testLeasesIn({
  name: 'a directory',
  installed: true,
  open: async () => ({
    makeLease: hostLease,
    flags: [],
    dump: (namespace) =>
      fs.readdirSync(process.env.FLAKEPOOL_STATE_DIR, { recursive: true }).filter((path) => path.includes(namespace)),
  }),
});

describe.concurrent('leases clear', () => {
  test('refuses a long lease whose process runs on this host, and clears one whose process has died', async () => {
    const { namespace, lease, leases, states } = namespaceIn();
    own(await createPool({ workerIds: lease({ among: '1', ttlMs: 3_600_000 }) }));
    await runScript(`
      import { createPool, hostLease } from 'flakepool';
      await createPool({ workerIds: hostLease({ namespace: '${namespace}', among: '2', ttlMs: 3_600_000 }) });
      process.kill(process.pid, 'SIGKILL');`);
    const stderr = expect.stringContaining(`process ${process.pid}, which is running on this host`);
    expect(await leases('clear', '1', '--yes')).toMatchObject({ code: 1, stderr });
    expect(await leases('clear', '2', '--yes', '--ttl-ms', '100')).toMatchObject({ code: 0 });
    expect(await states()).toEqual(['1 held', '2 free']);
  });

  test('leaves a free record as it is', async () => {
    const { lease, store, leases } = namespaceIn();
    await store.send(take('backfill', ['5'], 1000));
    expect(await leases('clear', '5', '--yes')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Nothing/) });
    expect(await listLeases(lease())).toMatchObject([{ owner: 'backfill', boundMs: 1000 }]);
  });

  test('refuses a damaged record with the way out, and still clears others', async () => {
    const { namespace, store, leases, states } = namespaceIn();
    await store.send(take(ownerElsewhere(100), ['5', '6'], Date.now() + yearMs));
    const dir = join(process.env.FLAKEPOOL_STATE_DIR, `ns-${namespace}`);
    fs.writeFileSync(join(dir, '5.v1.1.b'), '');
    const refusal = { code: 1, stderr: expect.stringMatching(/5\.\* is damaged.*delete those files/) };
    expect([await leases(), await leases('clear', '5', '--yes')]).toMatchObject([refusal, refusal]);
    expect(await leases('clear', '6', '--yes')).toMatchObject({ code: 0 });
    for (const file of fs.readdirSync(dir)) if (file.startsWith('5.')) fs.rmSync(join(dir, file));
    expect(await states()).toEqual(['6 free']);
  });

  const inMap = () => {
    const map = mapStore();
    return namespaceIn((options) => customLease(map, options));
  };

  test.each([
    ['a lease of a minute', 60_000, 50_000, 31_000],
    ['a lease that ends before it would be renewed', 60_000, 20_000, 20_000],
    ['a wrong clock', 5000, yearMs, 3500],
    ['a lease of a minute from an earlier release', undefined, 60_000, 31_000],
    ['a wrong clock in an earlier release', undefined, yearMs, 8500],
  ])('watches %s on another host for as long as a renewal could take', (_, ttlMs, leftMs, watchMs) => {
    const record = { owner: ownerElsewhere(ttlMs), boundMs: leftMs };
    expect(watchMsBeforeClearing({ workerId: 5, record }, 0, 15_000)).toBe(watchMs);
  });

  test('loses to a renewal that comes after the watch', async () => {
    const { lease, store } = inMap();
    const [owner, boundMs] = [ownerElsewhere(100), Date.now() + yearMs];
    await store.send(take(owner, ['5', '6'], boundMs));
    const racing = wrapStore(lease(), async (request, send) => {
      if (request.op === 'take') await store.send(renew(owner, ['6'], boundMs + 1));
      return send(request);
    });
    const { found } = await new NamespaceRecords(lease(), layouts.snowflake).read();
    const clearing = runSteps(clear(new NamespaceRecords(racing, layouts.snowflake).contact, found, 0, 'operator'));
    await expect(clearing).rejects.toEqual(coded('ERR_WORKER_IDS_TAKEN', /IDs 6 is being.*others were cleared/));
    await sleep(2);
    expect(await listLeases(lease())).toMatchObject([
      { owner: null, state: 'free' },
      { owner, boundMs: boundMs + 1 },
    ]);
  });
});

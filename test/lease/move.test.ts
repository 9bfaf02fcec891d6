// What `leases move` decides, between directories.
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  createBackfill,
  createPool,
  defineLayout,
  FlakepoolError,
  listLeases,
  reserveWorkerIds,
  storeLease,
} from '../../dist/index.js';
import { Move } from '../../dist/lease/clients/move/move.js';
import { NamespaceRecords } from '../../dist/lease/clients/namespace-records.js';
import { newOwner, randomDigits } from '../../dist/lease/protocol/owner.js';
import { runSteps } from '../../dist/lease/protocol/steps.js';
import { WorkerIdSet } from '../../dist/lease/worker-ids.js';
import { familyOf } from '../../dist/sequence/identity.js';
import { blockWith } from '../docs/pages.js';
import { coded } from '../support/pools.js';
import { runCli } from '../support/process.js';
import { ownerUntil, read, storeOf, take } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';

const quiet = { threads: 0, maxBorrowMs: 0, onWarning() {} };

function directory({ onTestFinished }, bits = { timestamp: 41, worker: 6, sequence: 12 }) {
  const own = ownerUntil(onTestFinished);
  const dir = mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'store-'));
  const [url, layout] = [`host:${dir}`, defineLayout({ epoch: 1e12, bits })];
  const lease = (options?) => storeLease({ url, ttlMs: 1000, ...options });
  const flags = ['--epoch', '1000000000000', '--bits', String(Object.entries(bits).map((field) => field.join('=')))];
  const leases = (...args) => runCli(['leases', ...args, ...flags], { env: { FLAKEPOOL_STORE: url } });
  const entries = () => listLeases(lease(), { layout });
  return {
    dir,
    url,
    lease,
    layout,
    leases,
    entries,
    reserve: (workerIds, name) => reserveWorkerIds(lease(), workerIds, { name, layout }),
    store: storeOf(lease(), { namespace: familyOf(layout), family: familyOf(layout) }),
    pool: async (options?, more?) => own(await createPool({ workerIds: lease(options), layout, ...quiet, ...more })),
    async moveTo(other, ...ids) {
      const { code, stdout, stderr } = await leases('move', ...ids, '--to', other.url);
      expect(code, stderr).toBe(0);
      return stdout;
    },
    /** The worker IDs that no move has closed here. */
    async open() {
      const closed = (await entries())
        .filter(({ name }) => name?.startsWith('in-another-store'))
        .map((one) => one.workerId);
      return String(WorkerIdSet.of([...Array(2 ** layout.bits.worker).keys()].filter((id) => !closed.includes(id))));
    },
  };
}

const directories = (context, count, bits?) => Array.from({ length: count }, () => directory(context, bits));
const openIn = (...stores) => Promise.all(stores.map(({ open }) => open()));

function moveBetween(oldLease, newLease, layout, workerIds?) {
  const [from, to] = [oldLease, newLease].map((lease) => new NamespaceRecords(lease, layout));
  const terms = { slots: to.allSlots(), timeline: to.timeline, newDigits: randomDigits, random: Math.random };
  return runSteps(new Move({ ...terms, from: from.contact, to: to.contact, workerIds }).run());
}

describe.concurrent('leases move', () => {
  test('leaves running pools the lower half, however often it runs', async (context) => {
    const [old, fresh] = directories(context, 2);
    const pool = await old.pool({ among: [3, 40] });
    await old.reserve([63], 'Billing é');
    for (const _ of [1, 2]) expect(await old.moveTo(fresh)).toMatch(/not finished.* has 3,40\.\nNext, deploy/);
    expect(await openIn(old, fresh)).toEqual(['0-31,40', '32-39,41-63']);
    await fresh.reserve([63], 'Billing é');
    await pool.close();
    expect(await old.moveTo(fresh)).toContain('Reserved: 63 for "Billing é".\nThe move is finished.');
    expect(await openIn(old, fresh)).toEqual(['', '0-63']);
    await expect(old.pool()).rejects.toEqual(coded('ERR_WORKER_IDS_TAKEN', /move has given 0-63 to another store/));
  });

  test("opens each at the higher of its two bounds, so that neither store's backfills are repeated", async (context) => {
    const [old, fresh] = directories(context, 2);
    const backfill = ({ lease, layout }, workerId, to) =>
      createBackfill({ workerIds: lease({ among: [workerId] }), layout, from: to, to });
    await Promise.all([
      backfill(old, 1, 15e11),
      backfill(fresh, 1, 16e11),
      backfill(old, 2, 16e11),
      backfill(fresh, 2, 15e11),
    ]);
    await old.moveTo(fresh);
    expect((await fresh.entries()).slice(0, 4).map(({ boundMs }) => boundMs)).toEqual([0, 16e11 + 2, 16e11 + 2, 0]);
  });

  test('and back leaves no record as it was, since a late request of an earlier run could then close it', async (context) => {
    const [old, fresh] = directories(context, 2);
    await createBackfill({ workerIds: old.lease({ among: [1] }), layout: old.layout, from: 15e11, to: 15e11 });
    const { records } = await old.store.send(read('1'));
    await old.moveTo(fresh);
    await fresh.moveTo(old);
    expect((await old.store.send(take('late', ['1'], 16e11, records))).records[0].owner).not.toBe('late');
  });

  test('moves a silent long lease as a lease, which clear ends only by force', async (context) => {
    const [old, fresh] = directories(context, 2);
    const boundMs = Date.now() + 3_600_000;
    await old.store.send(take(newOwner({ takenAtMs: Date.now(), ttlMs: 100, mayBeLong: true }), ['5'], boundMs));
    await old.moveTo(fresh);
    expect((await fresh.entries())[5]).toMatchObject({ state: 'held', boundMs: boundMs + 1 });
    const [inNew, inOld] = await Promise.all([fresh, old].map(({ leases }) => leases('clear', '5', '--yes')));
    expect([inNew.code, inOld.code]).toEqual([1, 1]);
    expect(inNew.stderr).toContain(`comes free after ${new Date(boundMs + 1).toJSON()}`);
    expect(inOld.stderr).toContain('move them back');
    // What the move closed keeps its bound even so.
    expect(await old.leases('clear', '5', '--yes', '--force')).toMatchObject({ code: 0 });
    expect((await old.entries())[5].boundMs).toBeGreaterThanOrEqual(boundMs);
  });

  test('never opens what an earlier move gave to a third store', async (context) => {
    const [a, b, c, d] = directories(context, 4);
    await a.moveTo(b, '0-9', '--force');
    await a.moveTo(c, '10-19');
    expect(await a.moveTo(b)).toContain('third store: 10-19.');
    await c.moveTo(d);
    const [empty] = directories(context, 1);
    expect((await a.leases('move', '10-19', '--to', b.url)).stderr).toContain('10-19 seem to belong to a third store');
    expect((await empty.leases('move', '10-19', '--to', b.url)).stderr).toContain('no pool has used the old store');
    await (await empty.pool({ among: [0] })).close();
    expect((await empty.leases('move', '--to', b.url)).stderr).toContain('10-19 seem to belong to a third store');
    expect(await openIn(a, b, c, d)).toEqual(['', '0-9,20-63', '', '10-19']);
  });

  test("refuses a new store that has used a third store's worker IDs, until they are reserved there", async (context) => {
    const [old, host, fresh] = directories(context, 3);
    await old.moveTo(host, '0-15', '--force');
    await (await fresh.pool({ among: '4-7' })).close();
    expect((await old.leases('move', '--to', fresh.url)).stderr).toMatch(
      /4-7 seem to belong to a third store, but the new.*reserve them/,
    );
    await fresh.reserve('4-7', 'third-store');
    await old.moveTo(fresh);
    await expect(fresh.pool({ among: '0-15', count: 1 })).rejects.toEqual(coded('ERR_WORKER_IDS_TAKEN'));
  });

  test("refuses a store that once used a third store's worker IDs, as the old store or the new", async (context) => {
    const [shared, host, stale] = directories(context, 3);
    await (await stale.pool({ among: '0-3' })).close();
    await shared.moveTo(host, '0-3', '--force');
    const refusalOf = async (from, to, ...ids) => (await from.leases('move', ...ids, '--to', to.url)).stderr;
    expect(await refusalOf(stale, shared, '0-3')).toContain('0-3 seem to belong to a third store, but the old');
    await shared.moveTo(host);
    expect(await refusalOf(shared, stale)).toContain('0-3 seem to belong to a third store, but the new');
    expect(await openIn(shared, host)).toEqual(['', '0-63']);
  });

  test('refuses such a new store too if it has used every worker ID, or other worker IDs are forced', async (context) => {
    const [shared, host, fresh] = directories(context, 3);
    await shared.moveTo(host, '0-3', '--force');
    await (await fresh.pool({ count: 64 })).close();
    for (const args of [[], ['8-15', '--force']]) {
      expect((await shared.leases('move', ...args, '--to', fresh.url)).stderr).toContain(
        '0-3 seem to belong to a third',
      );
    }
  });

  test('refuses an old store that has used every worker ID, but has never been through a move', async (context) => {
    const [shared, host, stale] = directories(context, 3);
    await (await stale.pool({ count: 64 })).close();
    await shared.moveTo(host, '0-3', '--force');
    const { stderr } = await stale.leases('move', '0-3', '--to', shared.url);
    expect(stderr).toContain('0-3 seem to belong to a third store, but the old');
    expect(await openIn(shared, host)).toEqual(['4-63', '0-3']);
  });

  test('refuses an old store that got its worker IDs from an unrelated one', async (context) => {
    const [shared, region, other, host] = directories(context, 4);
    await shared.moveTo(region, '6-7', '--force');
    await (await other.pool()).close();
    await other.moveTo(host);
    expect((await host.leases('move', '--to', shared.url)).stderr).toContain('6-7 seem to belong to a third store');
    expect(await openIn(shared, region)).toEqual(['0-5,8-63', '6-7']);
  });

  test("closes a third store's worker IDs in a host that is brought in, and force vouches only for those listed", async (context) => {
    const [shared, region, host, forced] = directories(context, 4);
    await (await shared.pool({ among: [20] })).close();
    await shared.moveTo(region, '6-7');
    await (await host.pool({ among: [0] })).close();
    await host.moveTo(shared, '0-1');
    expect(await host.open()).toBe('');
    await (await forced.pool({ among: [2, 6] })).close();
    expect((await forced.leases('move', '2', '--force', '--to', shared.url)).stderr).toContain(
      '6 seem to belong to a third store',
    );
  });

  test("a copy of a store does not share its original's links", async (context) => {
    const [old, region, copy] = directories(context, 3);
    await old.moveTo(region, '6-7', '--force');
    cpSync(old.dir, copy.dir, { recursive: true });
    await old.moveTo(copy);
    await region.moveTo(copy);
    await old.leases('move', '6-7', '--to', region.url);
    expect(await openIn(old, region, copy)).toEqual(['', '', '0-63']);
  });

  test('a copy of a store that was left does not pass for an interrupted move', async (context) => {
    const [old, fresh, copy] = directories(context, 3);
    await (await old.pool()).close();
    await old.moveTo(fresh);
    cpSync(old.dir, copy.dir, { recursive: true });
    await fresh.moveTo(old);
    await fresh.moveTo(copy);
    expect(await openIn(old, fresh, copy)).toEqual(['0-63', '', '']);
  });

  test("a reservation that keeps a host off a third store's worker ID cannot be cleared after the move", async (context) => {
    const [shared, region, host] = directories(context, 3);
    await shared.moveTo(region, '6', '--force');
    await (await host.pool({ among: [6] })).close();
    await host.reserve([6], 'the others');
    expect((await host.leases('move', '--to', shared.url)).stderr).toContain('reserve them with --for third-store');
    await host.leases('clear', '6', '--yes');
    await host.reserve([6], 'third-store');
    await host.moveTo(shared);
    for (const { leases } of [shared, host])
      expect((await leases('clear', '6', '--yes')).stderr).toContain('move them back');
  });

  test('refuses an old store that an interrupted move has only begun to close', async (context) => {
    const [old, half, other] = directories(context, 3);
    await (await old.pool()).close();
    const dying = wrapStore(half.lease(), async (request, send) => {
      if (!request.owner?.startsWith('reserved')) return send(request);
      await send({ ...request, identities: request.identities.slice(0, 32) });
      throw new FlakepoolError('ERR_LEASE_STORE', 'Killed.');
    });
    await expect(moveBetween(old.lease(), dying, old.layout)).rejects.toThrow('Killed.');
    expect((await half.leases('move', '--to', other.url)).stderr).toContain('no pool has used the old store');
  });

  test('closes a lost record under a link that no other store has', async (context) => {
    const [a, b, c] = directories(context, 3);
    await a.moveTo(b, '1', '--force');
    for (const [from, to] of [
      [a, c],
      [c, b],
      [b, a],
    ])
      await from.moveTo(to, '6');
    for (const file of readdirSync(b.dir, { recursive: true })) if (/\/6\./.test(file)) rmSync(join(b.dir, file));
    await a.moveTo(b, '1', '--force');
    await b.moveTo(c);
    expect(await openIn(a, b, c)).toEqual(['0,2-63', '', '1']);
  });

  test("finishes bringing in a host's range after a run that ended between the two stores", async (context) => {
    const [host, shared] = directories(context, 2);
    await (await host.pool({ among: '0-3' })).close();
    await shared.pool({ among: '8-11' });
    const closesHost = ({ op, owner }) => op === 'take' && owner.startsWith('reserved');
    const dying = wrapStore(host.lease(), (request, send) =>
      closesHost(request) ? Promise.reject(new FlakepoolError('ERR_LEASE_STORE', 'Killed.')) : send(request),
    );
    await expect(moveBetween(dying, shared.lease(), host.layout, new Set([0, 1, 2, 3]))).rejects.toThrow('Killed.');
    await host.moveTo(shared, '0-3');
    expect(await openIn(host, shared)).toEqual(['', '0-63']);
  });

  test('can be run again after reads showed a closing that the new store never kept', async (context) => {
    const [old, fresh] = directories(context, 2);
    await (await old.pool()).close();
    let unkept;
    let hasOpened = false;
    const flighty = wrapStore(fresh.lease(), async (request, send) => {
      const { op, identities, owner, boundMs } = request;
      const isLastOne = identities.at(-1) === '63';
      if (op === 'take' && isLastOne && unkept === undefined) {
        unkept = { owner, boundMs };
        const { records } = await send({ ...request, identities: identities.slice(0, -1) });
        return { records: [...records, unkept] };
      }
      const { records } = await send(request);
      hasOpened ||= owner?.startsWith('moved');
      if (op === 'read' && hasOpened) throw new FlakepoolError('ERR_LEASE_STORE', 'Killed.');
      if (op !== 'read' && isLastOne) unkept = null;
      return { records: op === 'read' && isLastOne && unkept ? records.with(-1, unkept) : records };
    });
    await expect(moveBetween(old.lease(), flighty, old.layout)).rejects.toThrow('Killed.');
    await old.moveTo(fresh);
    expect(await openIn(old, fresh)).toEqual(['', '0-63']);
  });

  test.for([0, 1])(
    'repeated with --force, restores the shares after store %i lost its records',
    async (lost, context) => {
      const stores = directories(context, 2);
      await stores[0].moveTo(stores[1], '32-63', '--force');
      rmSync(stores[lost].dir, { recursive: true });
      await stores[0].moveTo(stores[1], '32-63', '--force');
      expect(await openIn(...stores)).toEqual(['0-31', '32-63']);
      await stores[1].moveTo(stores[0]);
      expect(await openIn(...stores)).toEqual(['0-63', '']);
    },
  );

  test("gives a host a share with which it starts alone, as the manual's command has it", async (context) => {
    const [shared, host] = directories(context, 2);
    const running = await shared.pool({ among: '15-16', count: 2 });
    const [, ids] = /move (\S+) --to host:/.exec(blockWith('deployment', '--to host:'));
    expect(await shared.moveTo(host, ids)).toMatch(/has 15\.\nNext, restart those pools/);
    await running.close();
    await shared.moveTo(host, ids);
    expect(await openIn(shared, host)).toEqual(['16-63', '0-15']);
    expect(Math.max(...(await host.pool({ count: 16 })).workerIds)).toBe(15);
  });

  test("brings in hosts' ranges, and takes nothing from the store's own pools", async (context) => {
    const [first, second, shared] = directories(context, 3);
    await (await first.pool({ among: '0-7' })).close();
    await createBackfill({ workerIds: second.lease({ among: '8-15' }), layout: second.layout, from: 15e11, to: 15e11 });
    await shared.reserve('0-7', 'first host');
    await first.reserve('8-63', 'the others');
    const running = await shared.pool({ among: '16-63' });
    running.next();
    expect(await first.moveTo(shared, '0-7')).toContain('Reserved: 0-7 for "first host"');
    expect(await shared.leases('clear', '0-7', '--yes')).toMatchObject({
      stdout: expect.stringContaining('ended the reservation of 0-7 for "first host"'),
    });
    await running.close();
    await second.moveTo(shared, '8-15');
    expect(await openIn(first, second, shared)).toEqual(['8-63', '', '0-63']);
  });

  test('covers every value of the other fields', async (context) => {
    const [old, fresh] = directories(context, 2, { timestamp: 41, datacenter: 4, worker: 2, sequence: 12 });
    await old.pool({ among: [0] }, { fields: { datacenter: 9 } });
    await old.moveTo(fresh);
    const open = (await fresh.entries()).filter(({ state }) => state === 'free');
    expect([open.length, Math.min(...open.map(({ workerId }) => workerId))]).toEqual([32, 2]);
  });

  test("takes a copy of the old store for a new one, and the copied leases for no pool's", async (context) => {
    const [old, copy] = directories(context, 2);
    await old.pool({ among: '0-3', ttlMs: 60_000 });
    cpSync(old.dir, copy.dir, { recursive: true });
    await old.moveTo(copy);
    expect(await openIn(old, copy)).toEqual(['0-31', '32-63']);
  });

  test('refuses, and closes nothing, where the stores are one, share a pool, or the old one is unused', async (context) => {
    const [old, fresh] = directories(context, 2);
    const refusal = async (url) => (await old.leases('move', '--to', url)).stderr;
    expect(await refusal(fresh.url)).toContain('no pool has used the old store');
    await Promise.all([old.pool({ among: [7] }), fresh.pool({ among: [7] })]);
    expect(await refusal(`${old.url}/.`)).toContain('they are one store');
    expect(await refusal(fresh.url)).toContain('Both stores have a pool or a reservation on worker IDs 7,');
    expect((await old.leases('move')).stderr).toContain('needs --to URL');
    const wide = ['--bits', 'timestamp=41,worker=17,sequence=5', '--store', old.url, '--to', fresh.url];
    expect((await runCli(['leases', 'move', ...wide])).stderr).toContain('at most 65536');
    expect(await openIn(old, fresh)).toEqual(['0-63', '0-63']);
  });
});

// A rollout: pools of a release and of this code share a store.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import * as present from '../../dist/index.js';
import { eventually } from '../support/load.js';
import { mapStore } from '../support/map-store.js';
import { coded } from '../support/pools.js';
import { cliPath, run } from '../support/process.js';
import { buildReleased, hasReleased, releases } from '../support/released.js';
import { repeatsIn } from '../support/runs.js';
import { freshNamespace, ownerUntil } from '../support/stores.js';
import { openStore, serversOwnedBy, storeKinds } from './any-store.js';
import { Arena, ttlMs } from './fight-arena.js';
import { scriptedPool } from './long-leases.js';

const own = ownerUntil(afterAll);
const serverOf = serversOwnedBy(own);
const builds = {};
const buildOf = (commit) => (builds[commit] ??= buildReleased(commit).then(own));

// 0.2.0 has reservations of its own.
for (const { commit, kinds, backfills } of releases.slice(0, 2)) {
  describe.skipIf(!hasReleased).concurrent(`${commit} keeps off a reservation`, () => {
    for (const kind of kinds) {
      test.skipIf(storeKinds[kind]?.installed === false)(`in a ${kind} store`, { timeout: 150_000 }, async () => {
        const released = await import(new URL('index.js', (await buildOf(commit)).dist).href);
        const [map, namespace] = [mapStore(), freshNamespace()];
        const store =
          kind === 'custom'
            ? { lease: ({ customLease }, options) => customLease(map, options) }
            : own(openStore(await serverOf(kind)));
        // With the usual ttlMs: on a busy disk one write can outlast a short lease, and then no pool starts.
        const lease = (flakepool, options?) => store.lease(flakepool, { namespace, ...options });
        const quiet = { onWarning() {} };
        await present.reserveWorkerIds(lease(present), '0-2', { name: 'sql', ...quiet });
        await present.reserveWorkerIds(lease(present), '3-6', { name: 'An old library', ...quiet });
        const reserved = await present.listLeases(lease(present));

        const refusal = coded('ERR_WORKER_IDS_TAKEN');
        if (backfills) {
          const backfill = (among) =>
            released.createBackfill({ workerIds: lease(released, { among }), from: 15e11, to: 16e11, ...quiet });
          expect((await backfill('0-7')).workerIds).toEqual([7]);
          await expect(backfill('0-7')).rejects.toEqual(refusal);
          expect((await released.listLeases(lease(released)))[0].state).toBe('future');
        }
        const poolWith = (options) =>
          released.createPool({
            workerIds: lease(released, { count: 1, ...options }),
            maxBorrowMs: 0,
            ...quiet,
          });
        for (let restart = 0; restart < 5; restart++) {
          const pool = await poolWith({ among: '0-7' });
          const ids = await pool.take(5000).finally(pool.close);
          expect(new Set(Array.from(ids, (id) => (id >> 12n) & 1023n))).toEqual(new Set([7n]));
        }
        // It only reads, for as long as a lease would last.
        await expect(poolWith({ among: '0-6', ttlMs: 500 })).rejects.toEqual(refusal);
        expect((await present.listLeases(lease(present))).slice(0, 7)).toEqual(reserved);
      });
    }
  });
}

describe.skipIf(!hasReleased).concurrent('0.2.0 beside a long lease', () => {
  const { commit, kinds } = releases[2];
  for (const kind of kinds.filter((kind) => kind !== 'host')) {
    test.skipIf(storeKinds[kind]?.installed === false)(`in a ${kind} store`, { timeout: 150_000 }, async (context) => {
      const released = await import(new URL('index.js', (await buildOf(commit)).dist).href);
      const [map, namespace, ownHere] = [mapStore(), freshNamespace(), ownerUntil(context.onTestFinished)];
      const store =
        kind === 'custom'
          ? { lease: ({ customLease }, options) => customLease(map, options) }
          : own(openStore(await serverOf(kind)));
      const lease = (flakepool, options?) => store.lease(flakepool, { namespace, ...options });
      const older = async (options) =>
        ownHere(await released.createPool({ workerIds: lease(released, options), maxBorrowMs: 0, onWarning() {} }));
      const neighbour = await older({ among: '0-3' });
      const { pool, lengthen, warnings } = await scriptedPool(ownHere, { workerIds: lease(present) });
      await lengthen();
      const among = pool.workerIds;
      await expect(older({ among, ttlMs: 500 })).rejects.toEqual(coded('ERR_WORKER_IDS_TAKEN'));
      expect((await released.listLeases(lease(released))).filter(({ state }) => state === 'free')).toEqual([]);
      const ids = [...(await pool.take(5000)), ...(await neighbour.take(5000))];
      await pool.close();
      // It starts after the last tick, which the scripted clock has put some seconds ahead.
      ids.push(...(await (await older({ among, ttlMs: 60_000 })).take(5000)));
      expect([repeatsIn(ids), warnings]).toEqual([0, []]);
    });
  }

  test('a move closes its worker IDs, with no false alarm, and its clear keeps their bounds', async (context) => {
    const { dist } = await buildOf(commit);
    const released = await import(new URL('index.js', dist).href);
    const [from, to] = ['from', 'to'].map((name) => join(process.env.FLAKEPOOL_STATE_DIR, name));
    const warnings = [];
    const workerIds = released.hostLease({ dir: from, among: [5], ttlMs: 6000 });
    const pool = released.getPool({
      name: from,
      workerIds,
      threads: 0,
      onWarning: ({ reason }) => warnings.push(reason),
    });
    context.onTestFinished(pool.close);
    pool.next();
    const { leaseEndsAt } = pool.stats();
    // This thread is blocked meanwhile, so the pool is as good as frozen.
    execFileSync(process.execPath, [cliPath, 'leases', 'move', '5', '--store', `host:${from}`, '--to', `host:${to}`], {
      stdio: 'ignore',
    });
    await eventually(() => warnings.includes('lease-lost'));
    expect(warnings).not.toContain('writes-lost');
    await pool.close();
    const clear = [fileURLToPath(new URL('bundle/cli.js', dist)), 'leases', 'clear', '5', '--yes'];
    await run(process.execPath, clear, { env: { FLAKEPOOL_STORE: undefined, FLAKEPOOL_STATE_DIR: from } });
    const { owner, boundMs } = (await released.listLeases(workerIds))[5];
    expect([owner, boundMs >= leaseEndsAt]).toEqual([null, true]);
  });
});

for (const { commit } of [releases[0], releases[2]])
  describe
    .skipIf(!hasReleased || process.platform === 'win32')
    .concurrent(`${commit} and this code fight over two worker IDs`, () => {
      let released;
      beforeAll(async () => {
        released = await buildOf(commit);
      });

      for (const kind of releases[0].kinds) {
        test.skipIf(!storeKinds[kind].installed)(
          `in a ${kind} store, and repeat no ID`,
          { timeout: 120_000 },
          async () => {
            const arena = new Arena({ ...(await serverOf(kind)), durable: false }, 2);
            const older = () => arena.enter({ dist: released.dist, borrows: true, offsetMs: 100 });
            const newer = () => arena.enter({ borrows: true, offsetMs: -100 });
            const holders = async () => new Set(await arena.served());
            const waits = (...contenders) =>
              arena.until('rivals to be refused', () => contenders.every((one) => one.lastError));
            try {
              const [old1, old2] = [older(), older()];
              await arena.served();
              const [new1, new2] = [newer(), newer()];
              await waits(new1, new2);

              // From old to new through a crash and a pause, and back through a close and a pause.
              await arena.kill(old1);
              arena.stop(old2);
              expect(await holders()).toEqual(new Set([new1, new2]));
              arena.resume(old2);
              await arena.close(new1);
              expect(await holders()).toEqual(new Set([old2, new2]));
              const old3 = older();
              arena.stop(new2);
              expect(await holders()).toEqual(new Set([old2, old3]));

              // Every lease lapses, so that renewals of one release race with takes of the other.
              for (let round = 0; round < 3; round++) {
                for (const contender of arena.contenders) arena.stop(contender);
                const lapseMs = Date.now() + 2 * ttlMs;
                await arena.until('the leases to lapse', () => Date.now() > lapseMs);
                for (const contender of arena.contenders) arena.resume(contender);
                await arena.served();
              }
              await arena.close(old2);
              expect(await holders()).toEqual(new Set([old3, new2]));
            } finally {
              await arena.end();
            }
            expect(arena.audit.handovers).toBeGreaterThanOrEqual(5);
          },
        );
      }
    });

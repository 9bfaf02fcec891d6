import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openPool } from '../../dist/pool/pool.js';
import { eventually } from '../support/load.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { freshNamespace, ownerUntil } from '../support/stores.js';

/** `open` gives leases, a way to erase a namespace, and one to copy it that gives the way to put the copy back. */
export function testLostWritesIn({ name, installed, open }) {
  describe.skipIf(!installed)(name, () => {
    const ownForAll = ownerUntil(afterAll);
    let store;
    beforeAll(async () => {
      store = await open(ownForAll);
    });

    const ttlMs = 6000;
    /** The holder's clock stands still, so it renews only when `renew` moves that on. */
    async function setUp({ onTestFinished }) {
      const own = ownerUntil(onTestFinished);
      const namespace = freshNamespace();
      async function join(clock, leaseOptions) {
        const warnings = [];
        const workerIds = store.leaseOf({ namespace, among: '5-6', ttlMs, ...leaseOptions });
        const onWarning = (warning) => warnings.push(warning);
        const pool = own(openPool({ workerIds, threads: 0, maxBorrowMs: 0, onWarning }, clock?.cells));
        await pool.ready();
        return { pool, warnings, losses: () => warnings.filter(({ code }) => code === 'ERR_WRITES_LOST') };
      }
      const clock = scriptedClock();
      clock.freeze();
      const holder = await join(clock);
      /** Resolves once the holder has renewed, or given up its worker IDs. */
      async function renew(afterMs = ttlMs / 2 + 1) {
        const { leaseEndsAt } = holder.pool.stats();
        clock.step(afterMs);
        // It wakes the holder, and fails if a rival has the worker IDs.
        holder.pool.ready().catch(() => {});
        await eventually(() => holder.pool.stats().leaseEndsAt !== leaseEndsAt);
      }
      return { namespace, holder, clock, join, renew };
    }

    test.concurrent('a record that vanishes is warned of once, with its worker IDs and times', async (context) => {
      const { namespace, holder, clock, renew } = await setUp(context);
      const [lostAtMs, { leaseEndsAt }] = [clock.now(), holder.pool.stats()];
      await store.erase(namespace);
      await renew();
      await renew();
      expect(holder.losses()).toHaveLength(1);
      const [{ message }] = holder.losses();
      expect(message).toContain('worker IDs 5-6');
      expect(message.match(/\d{4}-[\d-]+T[\d:.]+Z/g).map(Date.parse)).toEqual([lostAtMs, leaseEndsAt]);
      expect(holder.losses()[0]).toMatchObject({
        reason: 'writes-lost',
        workerIds: [5, 6],
        fromMs: lostAtMs,
        toMs: leaseEndsAt,
      });
      expect(holder.pool.workerIds).toEqual([5, 6]);
    });

    test.concurrent('so is an older copy that is put back', async (context) => {
      const { namespace, holder, renew } = await setUp(context);
      const restore = await store.dump(namespace);
      await renew();
      expect(holder.losses()).toEqual([]);
      await restore();
      await renew();
      expect(holder.losses()).toHaveLength(1);
    });

    test.concurrent('and a record that a rival took after it vanished', async (context) => {
      const { namespace, holder, clock, join, renew } = await setUp(context);
      await store.erase(namespace);
      await join(clock, { ttlMs: 600_000 });
      await renew();
      expect(holder.losses()).toHaveLength(1);
      expect(holder.pool.workerIds).toEqual([]);
    });

    test.concurrent('and a loss that only the release meets', async (context) => {
      const { namespace, holder } = await setUp(context);
      await store.erase(namespace);
      await holder.pool.close();
      await eventually(() => holder.losses().length === 1);
    });

    test.concurrent('and one whose rival has come and gone before the release', async (context) => {
      const { namespace, holder, clock, join } = await setUp(context);
      await store.erase(namespace);
      const { pool } = await join(clock);
      pool.next();
      await pool.close();
      await holder.pool.close();
      await eventually(() => holder.losses().length === 1);
    });

    test.concurrent('and an older copy that only the release meets', async (context) => {
      const { namespace, holder, renew } = await setUp(context);
      const restore = await store.dump(namespace);
      await renew();
      await restore();
      await holder.pool.close();
      await eventually(() => holder.losses().length === 1);
    });

    test.concurrent.for([
      ["a rival's fast clock", ttlMs / 2 + 1],
      ['a pause in which a rival took over', ttlMs + 100],
    ])('%s is not', async ([, idleMs], context) => {
      const { holder, clock, join, renew } = await setUp(context);
      const fast = scriptedClock();
      fast.freeze();
      fast.step(clock.now() + ttlMs + 1 - fast.now());
      await join(fast, { ttlMs: 100 });
      await renew(idleMs);
      await holder.pool.close();
      expect(holder.warnings).toContainEqual(expect.objectContaining({ message: expect.stringContaining('anew') }));
      expect(holder.losses()).toEqual([]);
    });

    test.concurrent('nor is a pause alone', async (context) => {
      const { holder, renew } = await setUp(context);
      await renew(ttlMs + 100);
      await holder.pool.close();
      expect(holder.losses()).toEqual([]);
    });
  });
}

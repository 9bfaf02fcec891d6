// ERR_WRITES_LOST: raised when a record proves that its store lost a write, and only then.
import { cpSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createPool, hostLease, postgresLease, redisLease } from '../../dist/index.js';
import { showsLostWrite } from '../../dist/lease/lost-writes.js';
import { newOwner } from '../../dist/lease/owner.js';
import { openPool } from '../../dist/pool/pool.js';
import { eventually } from '../support/load.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect, freshNamespace, held, ownerUntil } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';

const rival = (takenAtMs) => newOwner({ takenAtMs, ttlMs: 100 });

test.each([
  ['no record', undefined, false, true],
  ['its own bound', held('me', 1000), true, false],
  ['its own, raised by another thread', held('me', 1200), true, false],
  ['its own, lower', held('me', 999), false, true],
  ['an earlier owner', held('other', 900), false, true],
  ['a lower release', held(null, 999), true, true],
  ['a lower release after the lease, as an operator leaves it', held(null, 0), false, false],
  ["a fast rival's release", held(null, 1000), true, false],
  ['a rival that took it by the bound', held(rival(1000), 1100), true, true],
  ['a rival whose clock was past the bound', held(rival(1001), 1101), true, false],
  ['a rival that does not say when it took it', held(newOwner(), 1100), true, false],
])('with 1000 acknowledged, a holder finds %s', (_, record, runs, isLoss) => {
  expect(showsLostWrite(record, 'me', 1000, runs)).toBe(isLoss);
});

/** Each `open` gives leases, a way to erase a namespace, and one to copy it that gives the way to put the copy back. */
const stores = [
  {
    name: 'host',
    installed: true,
    open(own) {
      const dir = mkdtempSync(join(tmpdir(), 'flakepool-lost-'));
      own({ cleanup: () => rmSync(dir, { recursive: true }) });
      const erase = (namespace) => renameSync(join(dir, `ns-${namespace}`), join(dir, freshNamespace()));
      return {
        leaseOf: (options) => hostLease({ dir, ...options }),
        erase,
        dump(namespace) {
          const [live, copy] = [join(dir, `ns-${namespace}`), join(dir, freshNamespace())];
          cpSync(live, copy, { recursive: true });
          return () => {
            erase(namespace);
            renameSync(copy, live);
          };
        },
      };
    },
  },
  {
    name: 'Redis',
    installed: hasRedis,
    async open(own) {
      const { client } = own(connect.ioredis(own(await startRedis({ durable: true })).url));
      return {
        leaseOf: (options) => redisLease(client, { durable: true, ...options }),
        erase: (namespace) => client.del(`flakepool:${namespace}`),
        async dump(namespace) {
          const copy = await client.dumpBuffer(`flakepool:${namespace}`);
          return () => client.restore(`flakepool:${namespace}`, 0, copy, 'REPLACE');
        },
      };
    },
  },
  {
    name: 'PostgreSQL',
    installed: hasPostgres,
    async open(own) {
      const { client } = own(connect.pg(own(await startPostgres()).url));
      return {
        leaseOf: (options) => postgresLease(client, options),
        erase: (namespace) => client.query('DELETE FROM flakepool_leases WHERE namespace = $1', [namespace]),
        async dump(namespace) {
          const { rows } = await client.query('SELECT bound_ms FROM flakepool_leases WHERE namespace = $1', [
            namespace,
          ]);
          const update = 'UPDATE flakepool_leases SET bound_ms = $2 WHERE namespace = $1';
          return () => client.query(update, [namespace, rows[0].bound_ms]);
        },
      };
    },
  },
];

for (const { name, installed, open } of stores) {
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

describe('an ordinary close is no loss', () => {
  test.skipIf(!hasPostgres)('when a rival takes over before PostgreSQL answers', async ({ onTestFinished }) => {
    const own = ownerUntil(onTestFinished);
    const { url } = own(await startPostgres());
    const { client } = own(connect.pg(url));
    const [query, warnings] = [client.query.bind(client), []];
    const leaseOn = (database) => postgresLease(database, { among: '5' });
    const pool = own(await createPool({ workerIds: leaseOn(client), onWarning: (warning) => warnings.push(warning) }));
    // The release and the read that follows it are two transactions.
    client.query = async ({ text, ...settings }) => {
      const lastAt = text.lastIndexOf('BEGIN;');
      const results = await query({ text: text.slice(0, lastAt), ...settings });
      await createPool({ workerIds: leaseOn(own(connect.pg(url)).client) }).then(own);
      return [...results, ...(await query({ text: text.slice(lastAt), ...settings }))];
    };
    await pool.close();
    expect(warnings).toEqual([]);
  });

  test('when the release is applied twice, as by a client that sends it again', async () => {
    const warnings = [];
    const workerIds = wrapStore(hostLease({ namespace: freshNamespace() }), async (request, send) => {
      if (request.op === 'release') await send(request);
      return send(request);
    });
    const pool = await createPool({ workerIds, onWarning: (warning) => warnings.push(warning) });
    pool.next();
    await pool.close();
    expect(warnings).toEqual([]);
  });
});

// Real pools under load while their store fails. Most of the time goes in waiting, so the tests run side by side.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { createPool, FlakepoolError, postgresLease, redisLease } from '../../dist/index.js';
import { clashesAmong, eventually, underLoad } from '../support/load.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect, failureOf, ownerUntil } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';

// Every pool wants the same worker ID.
const among = '7';
const ttlMs = 3000;
const poolOptions = { maxBorrowMs: 0, timeoutMs: 500 };
const quarantineMs = ttlMs + 2000;

async function expectNoClash(...loads) {
  await Promise.all(loads.map((load) => load.close()));
  expect(clashesAmong(...loads.map(({ batches }) => batches))).toMatchObject({ repeats: 0, sharedRuns: 0 });
  expect(loads.flatMap(({ failures }) => failures).filter((error) => !(error instanceof FlakepoolError))).toEqual([]);
}

/** Unlike the time of its last ID, this does not depend on how often a busy machine lets the pool run. */
async function mintsUntilRefused({ pool, batches }) {
  for (; ; await sleep(10)) {
    try {
      batches.push(BigUint64Array.of(pool.next()));
    } catch ({ code }) {
      if (code !== 'ERR_TIMEOUT') return { code, isPastBound: Date.now() >= pool.stats().leaseEndsAt };
    }
  }
}

const durableStores = [
  ...['ioredis', 'redis'].map((name) => ({
    name: `Redis through ${name}`,
    installed: hasRedis,
    start: () => startRedis({ durable: true }),
    open: connect[name],
    leaseOn: (client, options) => redisLease(client, { ...options, durable: true }),
  })),
  {
    name: 'PostgreSQL',
    installed: hasPostgres,
    start: startPostgres,
    open: connect.pg,
    leaseOn: postgresLease,
  },
];

for (const { name, installed, start, open, leaseOn } of durableStores) {
  describe.skipIf(!installed).concurrent(name, () => {
    async function setUp({ onTestFinished }) {
      const own = ownerUntil(onTestFinished);
      const server = own(await start());
      const lease = (options) => leaseOn(own(open(server.url)).client, { among, ttlMs, ...options });
      const join = (options) => own(underLoad({ workerIds: lease(options), ...poolOptions }));
      return { server, lease, join };
    }

    test.for([
      ['crashes', 'stop', 'start'],
      ['hangs', 'pause', 'resume'],
    ])(
      '%s: close returns, and a pool mints up to its bound, fails, and recovers',
      async ([, fault, repair], context) => {
        const { server, lease, join } = await setUp(context);
        const [holder, leaver] = [join(), join({ among: '8' })];
        await Promise.all([holder.mintsAfter(0), leaver.mintsAfter(0)]);
        const rival = join();
        const firstBoundMs = holder.pool.stats().leaseEndsAt;
        await eventually(() => holder.pool.stats().leaseEndsAt > firstBoundMs);

        await server[fault]();
        holder.failures.length = 0;
        const stop = mintsUntilRefused(holder);
        // Neither can be waiting for the server: it comes back only afterwards.
        const [refusal] = await Promise.all([failureOf(createPool({ workerIds: lease() })), leaver.close()]);
        expect(refusal).toMatchObject({
          code: 'ERR_LEASE_STORE',
          message: expect.stringMatching(fault === 'stop' ? /ECONNREFUSED/ : /answer/),
        });
        await eventually(() => holder.failures.some(({ code }) => code === 'ERR_LEASE_EXPIRED'));
        expect(await stop).toEqual({ code: 'ERR_LEASE_EXPIRED', isPastBound: true });
        expect(holder.lastMs()).toBeLessThanOrEqual(holder.pool.stats().leaseEndsAt);
        expect(holder.warnings.map(({ code }) => code)).toContain('ERR_LEASE_STORE');
        expect(rival.batches).toEqual([]);

        // The lease has lapsed, so either may get it. The other follows when that one closes.
        const repairMs = Date.now();
        await server[repair]();
        const winner = await eventually(() => [holder, rival].find((load) => load.lastMs() > repairMs));
        await winner.close();
        await (winner === holder ? rival : holder).mintsAfter(Date.now());
        await expectNoClash(holder, rival, leaver);
      },
    );
  });
}

describe.skipIf(!hasRedis).concurrent('Redis loses writes', () => {
  async function setUp({ onTestFinished }, { snapshot, ...leaseOptions }) {
    const own = ownerUntil(onTestFinished);
    const server = own(await startRedis());
    const join = (name, durable = false, around?) => {
      const { client } = own(connect[name](server.url));
      const lease = redisLease(client, { among, ttlMs, durable, ...leaseOptions });
      const workerIds = around ? wrapStore(lease, around) : lease;
      return { client, ...own(underLoad({ workerIds, ...poolOptions })) };
    };
    if (snapshot) {
      // The snapshot shows the worker ID as free.
      const earlier = join('redis', true);
      await earlier.mintsAfter(0);
      await earlier.close();
      await server.cli('save');
    }
    return { server, join };
  }

  describe.each([
    ['and comes back empty', false],
    ['and comes back from an older snapshot', true],
  ])('%s', (_, snapshot) => {
    test('a rival waits until a holder that is cut off has reached its bound', async (context) => {
      const { server, join } = await setUp(context, { snapshot });
      // `durable` only spares the first wait: this holder sends nothing to the restarted server until that is over.
      const holder = join('ioredis', true);
      await holder.mintsAfter(0);
      holder.client.disconnect();
      const [crashMs, stop] = [Date.now(), mintsUntilRefused(holder)];
      await server.restart();
      const rival = join('redis');
      await rival.mintsAfter(0);
      expect(rival.pool.layout.decode(rival.batches[0][0]).timestamp).toBeGreaterThan(crashMs + quarantineMs);
      expect(rival.warnings[0].message).toMatch(/Redis has just started.*durable: true/);
      expect(await stop).toEqual({ code: 'ERR_LEASE_EXPIRED', isPastBound: true });
      expect((await eventually(() => holder.failures.at(-1))).code).toBe('ERR_LEASE_EXPIRED');

      await holder.client.connect();
      await eventually(() => holder.warnings.some(({ message }) => message.includes('was lost')));
      await rival.close();
      await holder.mintsAfter(Date.now());
      await expectNoClash(holder, rival);
    });

    test('a holder that reconnects recovers, and a rival repeats nothing', async (context) => {
      const { server, join } = await setUp(context, { snapshot });
      const renewals = [];
      const holder = join('redis', false, async (request, send) => {
        if (request.op !== 'renew') return send(request);
        const endMs = holder.pool.stats().leaseEndsAt;
        const reply = await send(request);
        renewals.push({ isKept: reply.records[0]?.owner === request.owner, isLate: Date.now() > endMs - 100 });
        return reply;
      });
      await holder.mintsAfter(0);
      const crashMs = Date.now();
      await server.restart();
      const rival = join('ioredis');
      const winner = await eventually(() =>
        [holder, rival].find((load) => load.lastMs() > crashMs + quarantineMs + 1500),
      );
      const [untilWon, isHolder] = [renewals.length, winner === holder];
      await winner.close();
      await (isHolder ? rival : holder).mintsAfter(Date.now());
      // A vanished record is written back. One that shows another owner cannot be, so then the lease runs out.
      // So it does on a machine that is too busy to restart Redis, or to renew, in time.
      const upset = renewals.slice(0, isHolder ? untilWon : undefined).find(({ isKept, isLate }) => !isKept || isLate);
      if (!snapshot) expect(upset ? upset.isLate : isHolder, JSON.stringify(renewals)).toBe(true);
      await expectNoClash(holder, rival);
    });
  });

  test('without the wait, as when durable is not true to the facts, two pools do clash', async (context) => {
    const { server, join } = await setUp(context, { ttlMs: 600_000 });
    const holder = join('ioredis', true);
    await holder.mintsAfter(0);
    await server.restart();
    const rival = join('redis', true);
    await eventually(() => clashesAmong(holder.batches.slice(-50), rival.batches.slice(-50)).repeats > 0);
    expect(rival.pool.workerIds).toEqual(holder.pool.workerIds);
  });
});

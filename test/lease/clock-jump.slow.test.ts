// A clock that jumps a year ahead while a pool runs on a store that has a clock of its own.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createPool, layouts, listLeases, postgresLease, redisLease } from '../../dist/index.js';
import { openPool } from '../../dist/pool/pool.js';
import { clashesAmong, eventually } from '../support/load.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect, failureOf, freshNamespace, ownerUntil } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';

const yearMs = 365 * 86_400_000;
const ttlMs = 600;
const timeOf = (id) => layouts.snowflake.decode(id).timestamp;

const stores = [
  {
    name: 'Redis',
    installed: hasRedis,
    async open(own) {
      const { client } = own(connect.ioredis(own(await startRedis({ durable: true })).url));
      return (options) => redisLease(client, { durable: true, ...options });
    },
  },
  {
    name: 'PostgreSQL',
    installed: hasPostgres,
    async open(own) {
      const { client } = own(connect.pg(own(await startPostgres()).url));
      return (options) => postgresLease(client, options);
    },
  },
];

for (const { name, installed, open } of stores) {
  describe.skipIf(!installed)(name, () => {
    const ownForAll = ownerUntil(afterAll);
    let leaseOf;
    beforeAll(async () => {
      leaseOf = await open(ownForAll);
    });

    /** `around(request, send, clock)` stands between the pool and its store. */
    function setUp({ onTestFinished }, around = (request, send) => send(request), options = {}) {
      const own = ownerUntil(onTestFinished);
      const lease = leaseOf({ among: '0', ttlMs, namespace: freshNamespace() });
      const clock = scriptedClock();
      const workerIds = wrapStore(lease, (request, send) => around(request, send, clock));
      const pool = own(openPool({ workerIds, threads: 0, timeoutMs: 200, onWarning() {}, ...options }, clock.cells));
      const nextFailure = () =>
        eventually(() =>
          pool.take(1).then(
            () => false,
            (error) => error.message.includes('apart') && error,
          ),
        );
      const nextBatch = () => eventually(() => pool.take(1000).catch(() => false));
      async function expectRightTime(ids) {
        const boundsMs = (await listLeases(lease)).map(({ boundMs }) => boundMs);
        expect(Math.max(...boundsMs, ...Array.from(ids, timeOf))).toBeLessThan(Date.now() + 5000);
      }
      return { own, lease, clock, pool, nextFailure, nextBatch, expectRightTime };
    }

    test.concurrent.for([0, 1])(
      'with %i threads the pool stops, a rival takes over, and it serves again once the clock is right',
      async (threads, context) => {
        const { own, lease, clock, pool, nextFailure, nextBatch, expectRightTime } = setUp(context, undefined, {
          threads,
        });
        const before = await nextBatch();
        clock.step(yearMs);
        expect(await nextFailure()).toMatchObject({ code: 'ERR_LEASE_STORE' });
        expect(() => pool.next()).toThrow(/apart/);
        await expectRightTime([]);

        const rival = own(await createPool({ workerIds: lease, threads: 0, onWarning() {} }));
        const rivals = await rival.take(50_000);
        await rival.close();
        clock.step(-yearMs);
        const after = await nextBatch();
        await expectRightTime(after);
        expect(after[0]).toBeGreaterThan(rivals.at(-1));
        expect(clashesAmong([before, after], [rivals])).toMatchObject({ repeats: 0, sharedRuns: 0 });
      },
    );

    test.concurrent.for(['read', 'take', 'renew'])(
      'a jump in the middle of a %s leaves no trace',
      async (op, context) => {
        let jumped = false;
        const jumpOnce = async (request, send, clock) => {
          const reply = await send(request);
          if (request.op === op && !jumped) clock.step(yearMs);
          jumped ||= request.op === op;
          return reply;
        };
        const { clock, nextFailure, nextBatch, expectRightTime } = setUp(context, jumpOnce);
        await nextFailure();
        await expectRightTime([]);
        clock.step(-yearMs);
        await expectRightTime(await nextBatch());
      },
    );

    test.concurrent('a pool that starts with the wrong clock serves once that is right', async (context) => {
      const { clock, pool, nextBatch, expectRightTime } = setUp(context);
      clock.step(yearMs);
      expect(await failureOf(pool.ready())).toMatchObject({ code: 'ERR_LEASE_STORE' });
      clock.step(-yearMs);
      await expectRightTime(await nextBatch());
    });

    test.concurrent.for([
      ['both clocks move on, as after a sleep', 3_600_000, 3_600_000],
      ["only the store's clock goes wrong", 0, -yearMs],
    ])('it goes on when %s', async ([, localMs, storeMs], context) => {
      let offsetMs = 0;
      const shifted = async (request, send) => {
        const reply = await send(request);
        return { ...reply, storeTimeMs: reply.storeTimeMs + offsetMs };
      };
      const { clock, pool, nextBatch } = setUp(context, shifted);
      await nextBatch();
      offsetMs = storeMs;
      clock.step(localMs);
      const laterMs = clock.now() + 2 * ttlMs;
      await eventually(() => pool.stats().leaseEndsAt > laterMs);
      expect(timeOf((await nextBatch())[0])).toBeGreaterThan(laterMs - 2 * ttlMs);
    });
  });
}

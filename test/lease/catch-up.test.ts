// An async call now and then keeps a network lease through a loop that never lets the event loop run by itself.
import { afterEach, describe, expect, test } from 'vitest';
import { postgresLease, redisLease } from '../../dist/index.js';
import { HolderDriver } from '../../dist/lease/driver.js';
import { openPool } from '../../dist/pool/pool.js';
import { sleepSync } from '../../dist/time.js';
import { eventually } from '../support/load.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect, ownerUntil, read } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';

const own = ownerUntil(afterEach);

for (const { name, installed, open } of [
  {
    name: 'Redis',
    installed: hasRedis,
    open: async () => redisLease(own(connect.ioredis(own(await startRedis()).url)).client, { durable: true }),
  },
  {
    name: 'PostgreSQL',
    installed: hasPostgres,
    open: async () => postgresLease(own(connect.pg(own(await startPostgres()).url)).client),
  },
]) {
  test.skipIf(!installed)(`${name}: a take or ready() every 4 s keeps the default lease`, async () => {
    // The store is told of each step too, so that minutes can pass in moments.
    const clock = scriptedClock();
    const workerIds = wrapStore(await open(), async (request, send) => {
      const reply = await send(request);
      return { ...reply, storeTimeMs: clock.now() };
    });
    const pool = own(openPool({ workerIds, threads: 0, onWarning() {} }, clock.cells));
    await pool.ready();
    for (const call of [() => pool.take(1), () => pool.ready()]) {
      const endMs = pool.stats().leaseEndsAt + 15_000;
      while (clock.now() < endMs) {
        for (let second = 0; second < 4; second++) {
          clock.step(1000);
          pool.next();
        }
        await call();
      }
    }
    expect(pool.layout.decode(pool.next()).timestamp).toBeGreaterThan(Date.now() + 45_000);
  });
}

describe('while the store fails, calls', () => {
  /** A driver whose holder is always due, and whose store answers as `store.send` says. */
  function drive(send) {
    const store = { name: 'a store', send };
    const seen = { failures: 0, replies: 0 };
    const holder = {
      *run() {
        for (;;) {
          const { reply } = yield { request: read() };
          seen[reply ? 'replies' : 'failures']++;
          yield reply ? { waitMs: 60_000 } : { waitMs: 20, retries: true };
        }
      },
      abandon() {},
    };
    const driver = new HolderDriver(holder, store, 600);
    own({ close: () => driver.stop() });
    return { driver, store, seen };
  }
  const refuse = () => Promise.reject(new Error('down'));

  test.each([
    ['refuses', refuse],
    ['hangs', () => new Promise(() => {})],
  ])('stop waiting for one that %s', async (_, send) => {
    const { driver } = drive(send);
    await driver.catchUp();
    await eventually(() => driver.catchUp() === undefined);
  });

  test('still let a blocked event loop find that it is back', async () => {
    const { driver, store, seen } = drive(refuse);
    await eventually(() => seen.failures > 0);
    store.send = async () => ({ records: [] });
    for (let call = 0; call < 5 && seen.replies === 0; call++) {
      sleepSync(200);
      await driver.catchUp();
    }
    expect(seen.replies).toBe(1);
  });
});

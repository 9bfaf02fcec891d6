// An async call now and then keeps a network lease through a loop that never lets the event loop run by itself.
import { afterEach, expect, test } from 'vitest';
import { postgresLease, redisLease } from '../../dist/index.js';
import { openPool } from '../../dist/pool/pool.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect, ownerUntil } from '../support/stores.js';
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

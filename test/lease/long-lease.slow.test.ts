// Default pools on each network store, while the server is down or the process is stopped.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import * as flakepool from '../../dist/index.js';
import { eventually } from '../support/load.js';
import { timeOf } from '../support/pools.js';
import { start } from '../support/process.js';
import { repeatsIn } from '../support/runs.js';
import { ownerUntil } from '../support/stores.js';
import { openStore, storeKinds } from './any-store.js';
import { dayMs, minuteMs, scriptedPool } from './long-leases.js';

const { createPool, listLeases } = flakepool;

describe.concurrent('a default pool serves every call through an outage of a day', () => {
  for (const kind of ['redis', 'postgres', 'mysql', 'mongo', 'kubernetes']) {
    test.skipIf(!storeKinds[kind].installed)(`of ${kind}`, { timeout: 240_000 }, async ({ onTestFinished }) => {
      const own = ownerUntil(onTestFinished);
      const server = own(await storeKinds[kind].start());
      const lease = (options?) => own(openStore({ kind, url: server.url, api: server.api })).lease(flakepool, options);
      const { pool, clock, warnings, lengthen, renewAfter } = await scriptedPool(own, { workerIds: lease() });
      await lengthen();
      await renewAfter(dayMs);
      const [{ leaseEndsAt }, { workerIds }, ids] = [pool.stats(), pool, []];

      await server.stop();
      for (let call = 0; call < 143; call++) {
        clock.pass(10 * minuteMs);
        ids.push(pool.next(), ...(await pool.take(100)));
      }
      expect(clock.now() - timeOf(ids.at(-1))).toBeLessThan(minuteMs);
      await server.start();
      await eventually(() => pool.stats().leaseEndsAt > leaseEndsAt);
      const rival = own(await createPool({ workerIds: lease(), onWarning() {} }));
      ids.push(...(await pool.take(100)), ...(await rival.take(100)));
      expect([repeatsIn(ids), pool.workerIds]).toEqual([0, workerIds]);
      expect(rival.workerIds.filter((workerId) => workerIds.includes(workerId))).toEqual([]);
      expect(warnings.filter(({ reason }) => reason !== 'store-unreachable')).toEqual([]);
    });
  }
});

test.concurrent.skipIf(!storeKinds.postgres.installed || process.platform === 'win32')(
  'a process that was stopped for longer than a short lease goes on with next(), and gives its lease back at its end',
  { timeout: 120_000 },
  async ({ onTestFinished }) => {
    const own = ownerUntil(onTestFinished);
    const { url } = own(await storeKinds.postgres.start());
    const source = `
      import { createPool } from 'flakepool';
      const pool = await createPool();
      while (pool.stats().leaseEndsAt < Date.now() + 60_000) await new Promise((resolve) => setTimeout(resolve, 50));
      console.log('long');
      process.kill(process.pid, 'SIGSTOP');
      console.log(Date.now() - pool.layout.decode(pool.next()).timestamp < 5000);`;
    const options = { env: { FLAKEPOOL_STORE: url }, timeout: 110_000 };
    const { child, done } = start(process.execPath, ['--input-type=module', '-e', source], options);
    await new Promise((resolve) => createInterface(child.stdout).once('line', resolve));
    await sleep(16_000);
    child.kill('SIGCONT');
    expect(await done).toMatchObject({ code: 0, stdout: 'long\ntrue\n', stderr: '' });
    expect((await listLeases(flakepool.storeLease({ url }))).map(({ owner }) => owner)).toEqual(Array(4).fill(null));
  },
);

import { once } from 'node:events';
import { afterAll, describe, expect, test } from 'vitest';
import { createPool, postgresLease, redisLease } from '../../dist/index.js';
import { eventually } from '../support/load.js';
import { cliPath, runCli, start } from '../support/process.js';
import { freePort, hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect, ownerUntil, storeOf, take } from '../support/stores.js';
import { family, namespaceIn, testLeasesIn, yearMs } from './leases-suite.js';

const stores = [
  {
    name: 'Redis',
    installed: hasRedis,
    async open(own) {
      const server = own(await startRedis({ durable: true }));
      const { client } = own(connect.ioredis(server.url));
      return {
        makeLease: (options) => redisLease(client, { durable: true, ...options }),
        flags: ['--store', server.url, '--durable'],
        dump: async (namespace) => Promise.all((await client.keys(`*${namespace}*`)).map((key) => client.hgetall(key))),
      };
    },
  },
  {
    name: 'PostgreSQL',
    installed: hasPostgres,
    async open(own) {
      const { url } = own(await startPostgres());
      const { client } = own(connect.pg(url));
      await storeOf(postgresLease(client)).send(take('a', ['0'], 1));
      const rows =
        'SELECT * FROM flakepool_namespaces FULL JOIN flakepool_leases USING (namespace) WHERE namespace = $1';
      return {
        makeLease: (options) => postgresLease(client, options),
        flags: ['--store', url],
        dump: async (namespace) => (await client.query(`${rows} ORDER BY identity`, [namespace])).rows,
      };
    },
  },
];
for (const store of stores) testLeasesIn(store);

const own = ownerUntil(afterAll);

describe.concurrent('the command', () => {
  test.skipIf(!hasRedis)('shows nothing as free until a pool could take it, after Redis has lost writes', async () => {
    const server = own(await startRedis());
    const { client } = own(connect.ioredis(server.url));
    const flags = ['--store', server.url, '--ttl-ms', '100'];
    const { namespace, lease, leases, states } = namespaceIn(
      (options) => redisLease(client, { ttlMs: 100, ...options }),
      flags,
    );
    await client.flushall();
    expect((await leases()).stdout).toMatch(/^No leases .*\nNo worker ID is free: Redis has .* wait \d s/);
    expect(await client.dbsize()).toBe(0);
    await client.hset(`flakepool:${namespace}`, { format: '1', layout: family, 5: '1000:free' });
    expect(await states()).toEqual(['5 held']);
    expect((await leases('clear', '5', '--yes')).stdout).toMatch(/^Nothing to clear/);
    own(await createPool({ workerIds: lease({ among: [6] }), onWarning() {} }));
    expect((await states())[0]).toBe('5 free');
    expect((await leases()).stdout).toMatch(/102\d of 1024 worker IDs are free/);
  });

  test.skipIf(!hasRedis)('takes neither a replica nor a user without INFO for a sign of lost writes', async () => {
    const start = async () => own(await startRedis({ args: ['--repl-diskless-sync-delay', '0'] }));
    const [primary, replica] = await Promise.all([start(), start()]);
    await replica.cli('replicaof', '127.0.0.1', primary.port);
    const { client } = own(connect.ioredis(primary.url));
    const leaseWith = (options) => redisLease(client, { ttlMs: 100, ...options });
    const { lease, leases } = namespaceIn(leaseWith, ['--ttl-ms', '100']);
    await (await createPool({ workerIds: lease({ among: [6] }), onWarning() {} })).close();
    await eventually(async () => (await client.wait(1, 100)) === 1);
    await primary.cli('acl', 'setuser', 'viewer', 'on', '>x', '~*', '+@all', '-@write', '-info');
    for (const url of [replica.url, primary.url.replace('//', '//viewer:x@')]) {
      expect((await leases('--store', url)).stdout, url).toMatch(/^6 +free .*1024 of 1024 worker IDs are free/ms);
    }
  });

  test.skipIf(!hasRedis)('names a store that is down, without its password', async () => {
    const { code, stderr } = await runCli(['leases', '--store', `redis://:hunter2@127.0.0.1:${await freePort()}`]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^flakepool: .*Redis.*\(ERR_LEASE_STORE\)\n$/)]);
    expect(stderr).not.toContain('hunter2');
  });

  test.skipIf(!hasRedis)(
    'changes no record in a Redis that may have lost writes, and looking leaves no note',
    async () => {
      const server = own(await startRedis());
      const { client } = own(connect.ioredis(server.url));
      const flags = ['--store', server.url, '--ttl-ms', '600000'];
      const { namespace, states } = namespaceIn((options) => redisLease(client, options), flags);
      const stored = { format: '1', layout: family, 5: `${Date.now() + yearMs}:free` };
      await client.hset(`flakepool:${namespace}`, stored);
      expect(await states()).toEqual(['5 future']);
      expect(await client.hgetall(`flakepool:${namespace}`)).toEqual(stored);
      const { child, done } = start(process.execPath, [
        cliPath,
        'leases',
        'clear',
        '5',
        '--yes',
        '--namespace',
        namespace,
        ...flags,
      ]);
      expect(String(await once(child.stderr, 'data'))).toMatch(/no worker ID can be taken for \d+ s more/);
      child.kill();
      await done;
      expect(await states()).toEqual(['5 future']);
    },
  );
});

import { expect, test } from 'vitest';
import { createPool, postgresLease, redisLease } from '../../dist/index.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect, ownerUntil } from '../support/stores.js';
import { testLostWritesIn } from './lost-writes-suite.js';

const stores = [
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
for (const store of stores) testLostWritesIn(store);

test.skipIf(!hasPostgres)(
  'an ordinary close is no loss when a rival takes over before PostgreSQL answers',
  async ({ onTestFinished }) => {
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
  },
);

// Every kind of store, through every client, each on a real server.
import { once } from 'node:events';
import { Cluster } from 'ioredis';
import { createCluster } from 'redis';
import { afterAll, beforeAll, describe } from 'vitest';
import { hostLease } from '../../dist/lease/stores/host.js';
import { memoryLease } from '../../dist/lease/stores/memory.js';
import { postgresLease } from '../../dist/lease/stores/postgres.js';
import { redisLease } from '../../dist/lease/stores/redis.js';
import {
  hasPgbouncer,
  hasPostgres,
  hasRedis,
  startPgbouncer,
  startPostgres,
  startRedis,
  startRedisCluster,
} from '../support/servers.js';
import { connect, ownerUntil } from '../support/stores.js';

const overRedis = (client) => (options) => redisLease(client, { durable: true, ...options });
const overPostgres = (client) => (options) => postgresLease(client, options);

/** Each `open` gives a function from options to a lease. */
const networkStores = [
  ...['ioredis', 'redis'].map((name) => ({
    name: `Redis through ${name}`,
    installed: hasRedis,
    open: async (own) => overRedis(own(connect[name](own(await startRedis()).url)).client),
  })),
  {
    name: 'Redis Cluster through ioredis',
    installed: hasRedis,
    async open(own) {
      const { nodes } = own(await startRedisCluster());
      const client = new Cluster([nodes[0].url], { keyPrefix: 'app:' });
      own({ close: () => client.disconnect() });
      await once(client, 'ready');
      return overRedis(client);
    },
  },
  {
    name: 'Redis Cluster through redis',
    installed: hasRedis,
    async open(own) {
      const { nodes } = own(await startRedisCluster());
      const client = createCluster({ rootNodes: [{ url: nodes[0].url }] });
      await client.connect();
      own({ close: () => client.destroy() });
      return overRedis(client);
    },
  },
  {
    name: 'PostgreSQL',
    installed: hasPostgres,
    open: async (own) => overPostgres(own(connect.pg(own(await startPostgres()).url)).client),
  },
  {
    name: 'PostgreSQL through postgres.js, with transforms',
    installed: hasPostgres,
    async open(own) {
      const server = own(await startPostgres({ settings: { default_transaction_isolation: 'serializable' } }));
      const transform = { column: () => 'renamed', value: () => "the application's own value" };
      return overPostgres(own(connect.postgres(server.url, { transform })).client);
    },
  },
  {
    name: 'PostgreSQL with unusual settings, through a transaction pooler',
    installed: hasPgbouncer,
    async open(own) {
      const settings = { default_transaction_isolation: 'serializable', standard_conforming_strings: 'off' };
      const pooler = own(await startPgbouncer(own(await startPostgres({ settings }))));
      const types = { getTypeParser: () => () => "the application's own type" };
      return overPostgres(own(connect.pg(pooler.url, { types, binary: true })).client);
    },
  },
];

/** Defines the tests of `define({ makeLease, hasClock })` once for each store. */
export function eachStore(define) {
  describe('memory', () => define({ makeLease: memoryLease, hasClock: false }));
  describe('host', () => define({ makeLease: hostLease, hasClock: false }));
  for (const { name, installed, open } of networkStores) {
    describe.skipIf(!installed)(name, () => {
      const own = ownerUntil(afterAll);
      let makeLease;
      beforeAll(async () => {
        makeLease = await open(own);
      });
      define({ makeLease: (options) => makeLease(options), hasClock: true });
    });
  }
}

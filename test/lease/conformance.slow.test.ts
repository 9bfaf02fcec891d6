// Every network store, through every client, each on a real server.
import { once } from 'node:events';
import { Cluster } from 'ioredis';
import postgres3 from 'postgres3';
import { createCluster } from 'redis';
import { afterAll, beforeAll, describe } from 'vitest';
import { kubernetesLease, mongoLease, mysqlLease } from '../../dist/lease/index.js';
import { postgresLease } from '../../dist/lease/stores/postgres/postgres.js';
import { redisLease } from '../../dist/lease/stores/redis/redis.js';
import { hasMariadb, hasMongo, startMariadb, startMongo } from '../support/database-servers.js';
import { hasKubernetes, startKubernetes } from '../support/kubernetes.js';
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
import { testConformance } from './conformance.js';

const overRedis = (client) => (options) => redisLease(client, { durable: true, ...options });
const overPostgres = (client) => (options) => postgresLease(client, options);

/** Each `open` gives a function from options to a lease. */
const networkStores = [
  ...['ioredis', 'redis'].map((name) => ({
    name: `Redis through ${name}`,
    installed: hasRedis,
    open: async (own) => overRedis(own(connect[name](own(await startRedis({ durable: true })).url)).client),
  })),
  {
    name: 'Redis Cluster through ioredis',
    installed: hasRedis,
    async open(own) {
      const { nodes } = own(await startRedisCluster({ durable: true }));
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
      const { nodes } = own(await startRedisCluster({ durable: true }));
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
  {
    name: 'PostgreSQL through postgres.js 3 and a transaction pooler',
    installed: hasPgbouncer,
    async open(own) {
      const pooler = own(await startPgbouncer(own(await startPostgres())));
      const sql = postgres3(pooler.url, { transform: postgres3.camel });
      own({ close: () => sql.end({ timeout: 0 }) });
      return overPostgres(sql);
    },
  },
  {
    name: 'MariaDB',
    installed: hasMariadb,
    mostWritten: 1024,
    async open(own) {
      const { client } = own(connect.mysql2(own(await startMariadb()).url));
      return (options) => mysqlLease(client, options);
    },
  },
  {
    name: 'MariaDB with unusual settings, through a pool with callbacks',
    installed: hasMariadb,
    mostWritten: 128,
    seeds: [4],
    async open(own) {
      const args = ['--autocommit=0', '--sql-mode=ANSI,NO_BACKSLASH_ESCAPES', '--default-time-zone=+05:30'];
      const typeCast = () => "the application's own type";
      const settings = { flags: ['-FOUND_ROWS'], nestTables: true, namedPlaceholders: true, typeCast };
      const { client } = own(connect.mysql2(own(await startMariadb({ args })).url, settings));
      return (options) => mysqlLease(client.pool, options);
    },
  },
  {
    name: 'MongoDB, with a client that asks for no acknowledgement and no plain values',
    installed: hasMongo,
    mostWritten: 256,
    async open(own) {
      const { client } = own(connect.mongodb(own(await startMongo()).url, { w: 0, raw: true, promoteValues: false }));
      return (options) => mongoLease(client, options);
    },
  },
  {
    name: "Kubernetes, under the manual's Role",
    installed: hasKubernetes,
    mostWritten: 128,
    seeds: [1],
    clockStepMs: 1000,
    async open(own) {
      const { api } = own(await startKubernetes());
      return (options) => kubernetesLease({ api, ...options });
    },
  },
];

for (const { name, installed, open, ...traits } of networkStores) {
  describe.skipIf(!installed)(name, () => {
    const own = ownerUntil(afterAll);
    let makeLease;
    beforeAll(async () => {
      makeLease = await open(own);
    });
    testConformance({ makeLease: (options) => makeLease(options), hasClock: true, ...traits });
  });
}

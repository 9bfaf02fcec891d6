// Compiled, never run: the real clients fit the package's own types for them.
import { postgresLease, redisLease } from 'flakepool';
import { Cluster, Redis } from 'ioredis';
import pg from 'pg';
import { createClient, createClientPool, createCluster, RESP_TYPES } from 'redis';

redisLease(new Redis(), { durable: true, count: 2 });
redisLease(new Cluster([]));
redisLease(createClient());
redisLease(createClient({ RESP: 3 }).withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer }));
redisLease(createClientPool());
redisLease(createCluster({ rootNodes: [] }));
postgresLease(new pg.Pool(), { among: '0-63' });

// @ts-expect-error: not awaited
redisLease(createClient().connect());
// @ts-expect-error: the other store's client
redisLease(new pg.Pool());
// @ts-expect-error: not a pool
postgresLease(new pg.Client());
// @ts-expect-error: only Redis has this option
postgresLease(new pg.Pool(), { durable: true });

// Compiled, never run: the real clients fit the package's own types for them.
import {
  customLease,
  kubernetesLease,
  type LeaseStore,
  mongoLease,
  mysqlLease,
  postgresLease,
  redisLease,
} from 'flakepool';
import { Cluster, Redis } from 'ioredis';
import { MongoClient } from 'mongodb';
import mysql from 'mysql2';
import mysqlPromises from 'mysql2/promise';
import pg from 'pg';
import postgres from 'postgres';
import postgres3 from 'postgres3';
import { createClient, createClientPool, createCluster, RESP_TYPES } from 'redis';

redisLease(new Redis(), { durable: true, count: 2 });
redisLease(new Cluster([]));
redisLease(createClient());
redisLease(createClient({ RESP: 3 }).withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer }));
redisLease(createClientPool());
redisLease(createCluster({ rootNodes: [] }));
postgresLease(new pg.Pool(), { among: '0-63' });
postgresLease(postgres());
postgresLease(postgres3({ types: { bigint: postgres3.BigInt } }));
mysqlLease(mysql.createPool({}));
mysqlLease(mysqlPromises.createPool({}), { count: 1 });
mongoLease(new MongoClient('').db());
kubernetesLease();
kubernetesLease({ count: 2, api: { url: '', token: async () => '', ca: Buffer.alloc(0), namespace: '' } });
const store: LeaseStore = { name: 'mine', list: async () => new Map(), compareAndSet: async () => false };
customLease(store, { ttlMs: 5000 });

// @ts-expect-error: not awaited
redisLease(createClient().connect());
// @ts-expect-error: the other store's client
redisLease(new pg.Pool());
// @ts-expect-error: not a pool
postgresLease(new pg.Client());
// @ts-expect-error: a transaction
postgres().begin((transaction) => postgresLease(transaction));
// @ts-expect-error: not a pool
mysqlLease(mysql.createConnection({}));
// @ts-expect-error: not a Db
mongoLease(new MongoClient(''));
// @ts-expect-error: only Redis has this option
postgresLease(new pg.Pool(), { durable: true });

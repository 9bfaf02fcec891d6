// What the package exports of the stores.

export type { LeaseStore } from './compare-and-set/checked-store.js';
export { customLease } from './compare-and-set/custom.js';
export { type KubernetesLeaseOptions, kubernetesLease } from './compare-and-set/kubernetes.js';
export type { KubernetesApi } from './compare-and-set/kubernetes-api.js';
export { type MongoDb, mongoLease } from './compare-and-set/mongo.js';
export { type MysqlPool, mysqlLease } from './compare-and-set/mysql.js';
export { type HostLeaseOptions, hostLease } from './host/host.js';
export { type MemoryLeaseOptions, memoryLease } from './memory.js';
export type { PostgresPool, PostgresSql } from './postgres/client.js';
export { type PostgresLeaseOptions, postgresLease } from './postgres/postgres.js';
export type { RedisClient } from './redis/client.js';
export { type RedisLeaseOptions, redisLease } from './redis/redis.js';
export { type StoreLeaseOptions, storeLease } from './url/store-lease.js';

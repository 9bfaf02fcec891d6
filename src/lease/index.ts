// What the package exports of leases.

export type { WarningReason } from '../errors.js';
export { type LeaseEntry, type ListLeasesOptions, listLeases } from './clients/namespace-records.js';
export { type Reservation, type ReserveOptions, reserveWorkerIds } from './clients/reserve.js';
export type { Lease, LeaseOptions } from './lease.js';
export { workerIdFromMac } from './mac.js';
export type { LeaseStore } from './stores/compare-and-set/checked-store.js';
export { customLease } from './stores/compare-and-set/custom.js';
export { type KubernetesLeaseOptions, kubernetesLease } from './stores/compare-and-set/kubernetes.js';
export type { KubernetesApi } from './stores/compare-and-set/kubernetes-api.js';
export { type MongoDb, mongoLease } from './stores/compare-and-set/mongo.js';
export { type MysqlPool, mysqlLease } from './stores/compare-and-set/mysql.js';
export { type HostLeaseOptions, hostLease } from './stores/host/host.js';
export { type MemoryLeaseOptions, memoryLease } from './stores/memory.js';
export type { PostgresPool, PostgresSql } from './stores/postgres/client.js';
export { type PostgresLeaseOptions, postgresLease } from './stores/postgres/postgres.js';
export type { RedisClient } from './stores/redis/client.js';
export { type RedisLeaseOptions, redisLease } from './stores/redis/redis.js';
export { type StoreLeaseOptions, storeLease } from './stores/url/store-lease.js';

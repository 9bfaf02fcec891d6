// What the package exports of the stores.

export { customLease } from './custom.js';
export type { LeaseStore } from './custom-calls.js';
export { type HostLeaseOptions, hostLease } from './host.js';
export { type KubernetesLeaseOptions, kubernetesLease } from './kubernetes.js';
export type { KubernetesApi } from './kubernetes-api.js';
export { type MemoryLeaseOptions, memoryLease } from './memory.js';
export { type MongoDb, mongoLease } from './mongo.js';
export { type MysqlPool, mysqlLease } from './mysql.js';
export { postgresLease } from './postgres.js';
export type { PostgresPool, PostgresSql } from './postgres-client.js';
export { type RedisLeaseOptions, redisLease } from './redis.js';
export type { RedisClient } from './redis-client.js';

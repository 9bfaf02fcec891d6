// What the package exports of the stores.
export { type HostLeaseOptions, hostLease } from './host.js';
export { type MemoryLeaseOptions, memoryLease } from './memory.js';
export { postgresLease } from './postgres.js';
export type { PostgresPool, PostgresSql } from './postgres-client.js';
export { type RedisLeaseOptions, redisLease } from './redis.js';
export type { RedisClient } from './redis-client.js';

// What the package exports of the stores.
export { type HostLeaseOptions, hostLease } from './host.js';
export { type MemoryLeaseOptions, memoryLease } from './memory.js';
export { type PostgresPool, postgresLease } from './postgres.js';
export { type RedisLeaseOptions, redisLease } from './redis.js';
export type { RedisClient } from './redis-client.js';

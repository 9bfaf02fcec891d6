import { type RedisLeaseOptions, redisLease } from '../../lease/stores/redis/redis.js';
import {
  badUrl,
  type Connection,
  connectLimitMs,
  farewellLimitMs,
  ifInstalled,
  missingPackage,
  type StoreUrl,
} from './connection.js';

const reconnectDelayMs = (attempt: number) => Math.min(50 * (attempt + 1), 500);

export async function openRedis({ text: url, host, path }: StoreUrl, options: RedisLeaseOptions): Promise<Connection> {
  if (!host || !/^\/?\d*$/.test(path) || !URL.canParse(url)) throw badUrl();
  const ioredis = await ifInstalled('ioredis', () => import('ioredis'));
  if (ioredis) {
    const client = new ioredis.default.default(url, {
      lazyConnect: true,
      // The check prints where it is not allowed, and a server that is still loading refuses requests anyway.
      enableReadyCheck: false,
      connectTimeout: connectLimitMs,
      disconnectTimeout: farewellLimitMs,
      retryStrategy: reconnectDelayMs,
      // After a failover, the old connection may go silent.
      socketTimeout: connectLimitMs,
    });
    return { lease: redisLease(client, options), close: async () => client.disconnect() };
  }
  const redis = await ifInstalled('redis', () => import('redis'));
  if (!redis) throw missingPackage('Redis', 'ioredis or redis', 'ioredis');
  const client = redis.createClient({
    url,
    socket: { connectTimeout: connectLimitMs, reconnectStrategy: reconnectDelayMs },
  });
  const lease = redisLease(client, options);
  // The lease hears of each failure to connect through the client's events.
  client.connect().catch(() => {});
  return {
    lease,
    async close() {
      // A socket that is still connecting is out of the client's reach, and must not hold the process open.
      client.unref();
      // Version 4 has only the older name.
      await (client.destroy ?? client.disconnect).call(client);
    },
  };
}

// Neither Redis client is left to reconnect, since its timers would keep the process alive through an outage. The
// first request after a lost connection makes a new client.
import { connectionOf, type RedisClient } from '../redis/client.js';
import { RedisStore } from '../redis/redis.js';
import { type Connection, connectLimitMs, farewellLimitMs, findClient } from './connection.js';
import type { StoreUrl } from './store-url.js';

interface OwnClient {
  readonly client: RedisClient;
  hasEnded(): boolean;
  end(): void;
}

export function connectRedis({ text }: StoreUrl, durable: boolean): Connection {
  const { name, load } = findClient('ioredis', 'redis');
  const create = () => (name === 'ioredis' ? overIoredis : overNodeRedis)(load(), text);
  let own = create();
  let isClosed = false;
  function connectionNow() {
    if (own.hasEnded() && !isClosed) {
      own.end();
      own = create();
    }
    return connectionOf(own.client);
  }
  return {
    open: (scope) => new RedisStore(connectionNow, scope, durable),
    async close() {
      isClosed = true;
      own.end();
    },
  };
}

function overIoredis(module: unknown, url: string): OwnClient {
  const client = new (module as typeof import('ioredis')).Redis(url, {
    lazyConnect: true,
    // The check prints where it is not allowed, and a server that is still loading refuses requests anyway.
    enableReadyCheck: false,
    connectTimeout: connectLimitMs,
    disconnectTimeout: farewellLimitMs,
    retryStrategy: () => null,
    // After a failover, the old connection may go silent.
    socketTimeout: connectLimitMs,
  });
  client.on('connect', () => client.stream.unref());
  return { client, hasEnded: () => client.status === 'end', end: () => client.disconnect() };
}

function overNodeRedis(module: unknown, url: string): OwnClient {
  const reconnectStrategy = (_: number, cause?: Error) => cause ?? new Error('the connection was lost');
  const socket = { connectTimeout: connectLimitMs, reconnectStrategy };
  const client = (module as typeof import('redis')).createClient({ url, socket });
  let hasFailed = false;
  const fail = () => (hasFailed = true);
  client.on('error', fail).unref();
  // The store hears why from the client's events.
  client.connect().catch(fail);
  // Version 4 has only the older name. Either throws if the client has ended by itself.
  const destroy = async () => (client.destroy ?? client.disconnect).call(client);
  return { client, hasEnded: () => hasFailed, end: () => void destroy().catch(fail) };
}

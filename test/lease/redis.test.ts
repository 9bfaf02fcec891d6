import { createClient } from 'redis';
import { describe, expect, test } from 'vitest';
import { redisLease } from '../../dist/lease/stores/redis/redis.js';
import { failureOf, printed } from '../support/stores.js';

describe('arguments', () => {
  test.each([
    [undefined, 'not undefined'],
    [null, 'not null'],
    [{ count: 4 }, 'not an object'],
    ['redis://:hunter2@127.0.0.1', 'not a string'],
    [Promise.resolve(), 'Await it'],
    [createClient, 'not a function'],
    [{ eval() {}, on() {} }, 'ioredis or redis'],
  ])('%o is not a client', async (client, words) => {
    const error = await failureOf((async () => redisLease(client))());
    expect(error).toMatchObject({ code: 'ERR_INVALID_OPTION', message: expect.stringContaining(words) });
    expect(printed(error)).not.toContain('hunter2');
  });

  test.each([
    [{ durable: 'yes' }, /durable.*"yes"/],
    [{ durable: null }, /durable.*null/],
    [{ dir: '.' }, /no option "dir"/],
    [null, /options object/],
  ])('%o is refused', (options, message) => {
    expect(() => redisLease(createClient(), options)).toThrow(message);
  });

  test('many leases on one client add one listener', () => {
    const client = createClient();
    for (let lease = 0; lease < 20; lease++) redisLease(client);
    expect(client.listenerCount('error')).toBe(1);
  });
});

import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster } from 'ioredis';
import { createCluster, RESP_TYPES } from 'redis';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { FlakepoolError } from '../../dist/errors.js';
import { redisLease } from '../../dist/lease/stores/redis/redis.js';
import { hasRedis, startRedis, startRedisCluster } from '../support/servers.js';
import {
  connect,
  failureOf,
  freshNamespace,
  held,
  ownerUntil,
  printed,
  read,
  recordsAfter,
  release,
  renew,
  storeOf,
  take,
} from '../support/stores.js';

const own = ownerUntil(afterEach);
const anHourMs = 3_600_000;

describe.skipIf(!hasRedis).each(['ioredis', 'redis'])('through %s', (name) => {
  const ownForAll = ownerUntil(afterAll);
  let server;
  let client;
  beforeAll(async () => {
    server = ownForAll(await startRedis());
    ({ client } = ownForAll(connect[name](server.url)));
  });
  const open = (scope, options) => storeOf(redisLease(client, options), scope);
  const openAt = (url, scope, options) => storeOf(redisLease(own(connect[name](url)).client, options), scope);

  describe('format 1', () => {
    const fields = ['format', '1', 'layout', 'family-a', '5', '1800000000000:web-1_77_0a1b', '6', '1700000000000:free'];

    test('is read', async () => {
      await server.cli('hset', 'flakepool:%4fld%20one', ...fields);
      expect(await recordsAfter(open({ namespace: 'Old one' }), read('5', '6'))).toEqual([
        held('web-1_77_0a1b', 1_800_000_000_000),
        held(null, 1_700_000_000_000),
      ]);
    });

    test('is written, and never expires', async () => {
      const store = open({ namespace: 'New one' });
      await store.send(take('web-1_77_0a1b', ['5', '6'], 1_800_000_000_000));
      await store.send(release('web-1_77_0a1b', ['6'], [1_700_000_000_000]));
      expect((await server.cli('hgetall', 'flakepool:%4eew%20one')).split('\n')).toEqual([...fields, 'latest', '6']);
      expect(await server.cli('ttl', 'flakepool:%4eew%20one')).toBe('-1');
    });
  });

  test.each([
    ...['', 'x', '12', '12:', ':a', '-1:a', '1.5:a', '012:a', '1:A', '1:a:b', '9007199254740992:a'].map((value) => [
      ['hset', '1', value],
      /record 1 in the Redis key flakepool:test.* is damaged.*HDEL/,
    ]),
    [['hset', 'format', '2'], /format version 2.*Upgrade/],
    [['hset', 'format', ''], /damaged.*delete the key/],
    [['hdel', 'format'], /damaged.*delete the key/],
    [['hdel', 'layout'], /damaged.*delete the key/],
    [['set', ''], /damaged: it is a string/],
  ])('after %j every request is refused, and nothing is written', async ([command, ...args], message) => {
    const namespace = freshNamespace();
    const key = `flakepool:${namespace}`;
    const store = open({ namespace });
    await store.send(take('a', ['1'], 100));
    await server.cli(command, key, ...args);
    const before = await server.cli('dump', key);
    for (const request of [read('1'), take('b', ['1'], 5), renew('a', ['1'], 200), release('a', ['1'], [0])]) {
      await expect(store.send(request)).rejects.toMatchObject({
        code: 'ERR_LEASE_STORE',
        message: expect.stringMatching(message),
      });
    }
    expect(await server.cli('dump', key)).toBe(before);
  });

  test.each(
    name === 'ioredis'
      ? [{ protocol: 2 }, { replyMapping: 'resp3' }, { stringNumbers: true }, { enableAutoPipelining: true }]
      : [{ RESP: 2 }, { RESP: 3, commandOptions: { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } } }],
  )('a client with a key prefix and %o works', async (options) => {
    const namespace = freshNamespace();
    const store = storeOf(redisLease(own(connect[name](server.url, { keyPrefix: 'app:', ...options })).client), {
      namespace,
    });
    await store.send(take('a', ['1'], 100));
    expect(await recordsAfter(store, read('1', '2'))).toEqual([held('a', 100), undefined]);
    expect(await server.cli('keys', `*${namespace}`)).toBe(`app:flakepool:${namespace}`);
  });

  test('a renewal that arrives after its lease ran out does not write a vanished record back', async () => {
    expect(await recordsAfter(open(), renew('a', ['1'], Date.now() + anHourMs, Date.now() - 1))).toEqual([undefined]);
  });

  describe('a server that has just started', () => {
    test('allows no take and no lapsed or late renewal', async () => {
      const namespace = freshNamespace();
      await open({ namespace }).send(take('a', ['1'], 100));
      const store = open({ namespace, quarantineMs: anHourMs });
      for (const request of [
        take('b', ['1', '2'], 200, [held('a', 100), undefined]),
        renew('a', ['1', '2'], 200, null),
        renew('a', ['1', '2'], 200, Date.now() - 1),
      ]) {
        const reply = await store.send(request);
        expect(reply.records).toEqual([held('a', 100), undefined]);
        expect(reply.quarantinedForMs).toBeGreaterThan(anHourMs - 600_000);
      }
    });

    test('lets a lease that still runs renew, write back and release', async () => {
      const store = open({ quarantineMs: anHourMs });
      expect(await recordsAfter(store, renew('a', ['1'], 100))).toEqual([held('a', 100)]);
      expect(await recordsAfter(store, renew('a', ['1'], 200))).toEqual([held('a', 200)]);
      expect(await recordsAfter(store, release('a', ['1'], [150]))).toEqual([held(null, 150)]);
    });

    test('is trusted at once with durable', async () => {
      const reply = await open({ quarantineMs: anHourMs }, { durable: true }).send(take('a', ['1'], 100));
      expect(reply).toMatchObject({ records: [held('a', 100)], quarantinedForMs: 0 });
    });

    test('waits in full though its uptime is rounded up', async () => {
      // Started late in a second, it reports an uptime of 1 almost at once.
      await sleep((1700 - (Date.now() % 1000)) % 1000);
      const beforeStartMs = Date.now();
      const store = openAt(own(await startRedis()).url, { quarantineMs: 600 });
      let reply;
      do reply = await sleep(10).then(() => store.send(take('a', ['1'], 100)));
      while (!reply.records[0]);
      expect(reply.storeTimeMs - beforeStartMs).toBeGreaterThanOrEqual(600);
    });
  });

  describe('failures', () => {
    const expectLasting = async (sending, message) => {
      const error = await failureOf(sending);
      expect(error).toMatchObject({ code: 'ERR_LEASE_STORE', message: expect.stringMatching(message) });
      expect(printed(error)).not.toContain('hunter2');
    };
    const urlOf = ({ port }, login) => `redis://${login}127.0.0.1:${port}`;

    test.each([':hunter2@', 'nobody:hunter2@', ''])('the wrong login %j is named, not shown', async (login) => {
      const store = openAt(urlOf(own(await startRedis({ password: 'other' })), login));
      await expectLasting(store.send(read('1')), /user and password/);
      await expectLasting(store.send(read('1')), /user and password/);
    });

    test('a server that echoes the login does not get it into an error', async () => {
      const hidden = ['hello', 'auth'].flatMap((command) => ['--rename-command', command, '']);
      const store = openAt(urlOf(own(await startRedis({ password: 'hunter2', args: hidden })), ':hunter2@'));
      const errors = [];
      await vi.waitFor(async () => {
        errors.push(await failureOf(store.send(read('1'))));
        expect(errors.at(-1).message).toContain('unknown command');
      }, 20_000);
      expect(printed(errors)).not.toContain('hunter2');
    });

    const asUser = async (rules, options) => {
      const user = freshNamespace();
      await server.cli('acl', 'setuser', user, 'on', '>hunter2', '+@connection', ...rules.split(' '));
      const { client } = own(connect[name](urlOf(server, `${user}:hunter2@`), { enableReadyCheck: false }));
      return storeOf(redisLease(client, options), { quarantineMs: 1 });
    };

    test('the permissions that the error lists are enough', async () => {
      const store = await asUser('~flakepool:* +eval +info +time +type +hget +hmget +hset');
      expect(await recordsAfter(store, renew('a', ['1'], 100))).toEqual([held('a', 100)]);
    });

    test.each(['~* +@all -eval', '~other:* +@all', '~* +@all -hset'])(
      'a user with %s is told what it needs',
      async (rules) => {
        await expectLasting((await asUser(rules)).send(read('1')), /needs EVAL/);
      },
    );

    test('a user without INFO waits in a new namespace, unless the lease is durable', async () => {
      expect(await (await asUser('~* +@all -info')).send(read('1'))).toMatchObject({ quarantinedForMs: 1 });
      const durable = await asUser('~* +@all -info', { durable: true });
      expect(await durable.send(read('1'))).toMatchObject({ quarantinedForMs: 0 });
    });

    test('a server that is down is a passing failure, and no requests pile up for its return', async () => {
      const shaky = own(await startRedis());
      const { client } = own(connect[name](shaky.url));
      const store = storeOf(redisLease(client));
      await store.send(read('1'));
      await Promise.all([once(client, 'error'), shaky.stop()]);
      for (let attempt = 0; attempt < 50; attempt++) {
        expect(await failureOf(store.send(take('a', ['1'], 100)))).not.toBeInstanceOf(FlakepoolError);
      }
      await shaky.start();
      expect(await vi.waitFor(() => recordsAfter(store, read('1')), 20_000)).toEqual([undefined]);
    });
  });
});

test.skipIf(!hasRedis)('cluster clients outlive a crash of every node, and then wait like any other', async () => {
  const { nodes } = own(await startRedisCluster());
  const clients = [new Cluster([nodes[0].url]), await createCluster({ rootNodes: [{ url: nodes[0].url }] }).connect()];
  own({ close: () => [clients[0].disconnect(), clients[1].destroy()] });
  const stores = clients.map((client) => storeOf(redisLease(client), { quarantineMs: anHourMs }));
  for (const store of stores) await store.send(renew('a', ['1'], 100));
  await Promise.all(nodes.map((node) => node.restart()));
  for (const store of stores) {
    const reply = await vi.waitFor(() => store.send(take('b', ['1'], 200)), 25_000);
    expect(reply.records).toEqual([undefined]);
    expect(reply.quarantinedForMs).toBeGreaterThan(0);
  }
});

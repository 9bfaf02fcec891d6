// How a Redis lease meets its user's setup: database numbers, permissions and the server's settings.
import { once } from 'node:events';
import { Cluster } from 'ioredis';
import { createCluster } from 'redis';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { createPool, layouts, listLeases, redisLease } from '../../dist/index.js';
import { planLease } from '../../dist/lease/lease.js';
import { unreachable } from '../../dist/lease/protocol/store-errors.js';
import { blocksIn, textOf } from '../docs/pages.js';
import { clashesAmong, eventually, underLoad } from '../support/load.js';
import { runCli } from '../support/process.js';
import { hasRedis, startRedis, startRedisCluster } from '../support/servers.js';
import { connect, failureOf, freshNamespace, ownerUntil, read, renew, storeOf, take } from '../support/stores.js';

const own = ownerUntil(afterEach);
const blocks = blocksIn(textOf('docs/stores.md')).map(({ code }) => code.trim());
const [acl, clusterAcl] = blocks
  .find((code) => code.startsWith('ACL SETUSER'))
  .split('\n')
  .map((line) => line.split(' '));
const durableSettings = blocks.find((code) => code.startsWith('appendonly')).split(/\s+/);
const withLogin = (url, user = 'flakepool') => url.replace('//', `//${user}:PASSWORD@`);

async function start(workerIds) {
  const warnings = [];
  const pool = own(await createPool({ workerIds, threads: 0, onWarning: ({ message }) => warnings.push(message) }));
  return { pool, warnings };
}

/** Every kind of request, and every question that is put to INFO. */
async function expectAllRequestsWork(client) {
  const namespace = freshNamespace();
  const lease = redisLease(client, { namespace, durable: true, among: '3' });
  await (await start(lease)).pool.close();
  expect(await listLeases(lease)).toMatchObject([{ workerId: 3, owner: null }]);
  const reply = await storeOf(redisLease(client), { quarantineMs: 3_600_000 }).send(renew('a', ['1'], 100));
  expect(reply).toMatchObject({ records: [{ owner: 'a' }], lossSign: 'has just started' });
  return namespace;
}

describe.skipIf(!hasRedis).each(['ioredis', 'redis'])('through %s', (name) => {
  const ownForAll = ownerUntil(afterAll);
  let server;
  beforeAll(async () => {
    server = ownForAll(await startRedis({ durable: true }));
    await server.cli(...acl);
    await server.cli(...acl.with(2, 'unselecting'), '-select');
    await server.cli(...acl.with(2, 'unasking'), '-client');
  });
  const clientAt = (url) => own(connect[name](url)).client;
  const databasesWith = async (namespace) => {
    const found = await Promise.all(
      [0, 1, 2].map((index) => server.cli('-n', index, 'exists', `flakepool:${namespace}`)),
    );
    return [0, 1, 2].filter((index) => found[index] === '1');
  };

  test.each([0, 1])("the manual's ACL is enough on database %i", async (database) => {
    const namespace = await expectAllRequestsWork(clientAt(`${withLogin(server.url)}/${database}`));
    expect(await databasesWith(namespace)).toEqual([database]);
  });

  test("pools with the manual's ACL and with every right exclude each other on database 1", async () => {
    const options = { among: '0', ttlMs: 300, durable: true, namespace: freshNamespace() };
    const join = (url) =>
      own(underLoad({ workerIds: redisLease(clientAt(`${url}/1`), options), threads: 0, timeoutMs: 50 }));
    const holder = join(server.url);
    await holder.mintsAfter(0);
    const rival = join(withLogin(server.url));
    await eventually(() => rival.failures.at(-1)?.code === 'ERR_WORKER_IDS_TAKEN' || rival.batches.length > 0);
    await holder.close();
    await rival.mintsAfter(0);
    expect(clashesAmong(holder.batches, rival.batches)).toMatchObject({ repeats: 0, sharedRuns: 0 });
  });

  test('a user who may not SELECT works on database 0, and is refused on another', async () => {
    const url = withLogin(server.url, 'unselecting');
    await expectAllRequestsWork(clientAt(url));
    const namespace = freshNamespace();
    const error = await failureOf(start(redisLease(clientAt(`${url}/1`), { namespace, durable: true })));
    const message = expect.stringMatching(/user SELECT, but first stop any pools of earlier releases/);
    expect(error).toMatchObject({ code: 'ERR_LEASE_STORE', message });
    expect(await databasesWith(namespace)).toEqual([]);
  });

  test('once that user is allowed SELECT, the same client leases on the database of its URL', async () => {
    const [user, namespace] = [freshNamespace(), freshNamespace()];
    await server.cli(...acl.with(2, user), '-select');
    const lease = redisLease(clientAt(`${withLogin(server.url, user)}/1`), { namespace, durable: true });
    await failureOf(start(lease));
    await server.cli('acl', 'setuser', user, '+select');
    await eventually(() => start(lease).catch(() => false));
    expect(await databasesWith(namespace)).toEqual([1]);
  });

  test("namespaces are looked for on the lease's database, under its prefix, among many other keys", async () => {
    await server.cli('-n', 3, 'eval', "for i = 1, 5000 do redis.call('SET', i, '') end", 0);
    const storeAt = (database, keyPrefix, namespace) =>
      storeOf(redisLease(own(connect[name](`${server.url}/${database}`, { keyPrefix })).client), { namespace });
    await storeAt(3, '[a]*', 'found').send(read('1'));
    await storeAt(3, 'a', 'prefixed').send(read('1'));
    await storeAt(4, '[a]*', 'elsewhere').send(read('1'));
    expect(await storeAt(3, '[a]*', 'own').namespaces()).toEqual(['found']);
  });

  test('a database that does not exist is refused', async () => {
    await expect(start(redisLease(clientAt(`${server.url}/99`)))).rejects.toThrow('another database number');
  });

  test.each([
    ['flakepool', 0],
    ['flakepool', 1],
    ['unasking', 1],
  ])('a later SELECT moves no lease of %s on database %i, and the lease moves no client', async (user, database) => {
    const client = clientAt(`${withLogin(server.url, user)}/${database}`);
    const namespace = freshNamespace();
    const lease = redisLease(client);
    await client.select(2);
    await storeOf(lease, { namespace }).send(take('a', ['1'], 100));
    await storeOf(redisLease(client), { namespace }).send(renew('a', ['1'], 200));
    expect(await databasesWith(namespace)).toEqual([database]);
    expect(await client.type(`flakepool:${namespace}`)).toBe('none');
  });

  test('an earlier SELECT counts', async () => {
    const client = clientAt(withLogin(server.url));
    await client.select(2);
    expect(await databasesWith(await expectAllRequestsWork(client))).toEqual([2]);
  });

  if (name === 'redis') {
    test('one that cannot be seen is refused if the records are there', async () => {
      const namespace = freshNamespace();
      await storeOf(redisLease(clientAt(`${server.url}/2`)), { namespace }).send(read('1'));
      const client = clientAt(withLogin(server.url, 'unasking'));
      await client.select(2);
      await expect(storeOf(redisLease(client), { namespace }).send(read('1'))).rejects.toThrow("in the client's URL");
    });
  }

  test('two clients are one place if they have the same server and database', () => {
    const placeOf = (url) => planLease(redisLease(clientAt(url)), layouts.snowflake).kind.place;
    const place = placeOf(withLogin(server.url));
    expect(place).not.toContain('PASSWORD');
    expect(placeOf(server.url)).toBe(place);
    expect(placeOf(`${server.url}/1`)).not.toBe(place);
    expect(place).toContain(`"127.0.0.1",${server.port}`);
  });

  test.each([
    [['maxmemory', 1], ['maxmemory', 0], /OOM.*raise maxmemory/],
    [['min-replicas-to-write', 1], ['min-replicas-to-write', 0], /NOREPLICAS.*bring them back/],
  ])('with %j the advice fits, and following it mends the fault', async (fault, repair, message) => {
    const store = storeOf(redisLease(clientAt(server.url)));
    await server.cli('config', 'set', ...fault);
    const error = await failureOf(store.send(take('a', ['1'], 100))).finally(() =>
      server.cli('config', 'set', ...repair),
    );
    expect(unreachable('Redis', error).message).toMatch(message);
    expect((await store.send(take('a', ['1'], 100))).records).toMatchObject([{ owner: 'a' }]);
  });

  test("durable is doubted for each setting that can lose a write, and not with the manual's", async () => {
    const loose = own(await startRedis());
    const warningsOf = async () => (await start(redisLease(clientAt(loose.url), { durable: true }))).warnings;
    await loose.cli('config', 'set', 'maxmemory', '1gb', 'maxmemory-policy', 'allkeys-lru');
    await loose.cli('config', 'set', 'no-appendfsync-on-rewrite', 'yes');
    const all = 'appendonly no, appendfsync everysec, no-appendfsync-on-rewrite yes, maxmemory-policy allkeys-lru,';
    expect(await warningsOf()).toEqual([expect.stringContaining(all)]);
    await loose.cli('config', 'set', ...durableSettings);
    expect(await warningsOf()).toEqual([]);
  });

  test('pools with different ttlMs are each warned once, while both run', async () => {
    const namespace = freshNamespace();
    const join = (ttlMs) => start(redisLease(clientAt(server.url), { namespace, ttlMs, durable: true }));
    const ofTtl = ({ warnings }) => warnings.filter((message) => message.includes('same ttlMs'));
    await (await join(60_000)).pool.close();
    const [first, same] = [await join(1500), await join(1500)];
    await same.pool.close();
    const other = await join(1600);
    await eventually(() => ofTtl(first).length > 0 && ofTtl(other).length > 0);
    expect(ofTtl(same)).toEqual([]);
    expect(ofTtl(first)).toEqual([expect.stringMatching(/ttlMs is 1500.* is 1600/)]);
    expect(ofTtl(other)).toEqual([expect.stringMatching(/ttlMs is 1600.* is 1500/)]);
  });
});

test.skipIf(!hasRedis)("the manual's ACL is enough on a cluster", async () => {
  const { nodes } = own(await startRedisCluster());
  for (const node of nodes) for (const command of [acl, clusterAcl]) expect(await node.cli(...command)).toBe('OK');
  for (const node of nodes) await node.cli('acl', 'setuser', 'default', 'off');
  const login = { username: 'flakepool', password: 'PASSWORD' };
  const ioredis = new Cluster([nodes[0].url], { redisOptions: login });
  const redis = createCluster({ rootNodes: [{ url: nodes[0].url }], defaults: login });
  own({ close: () => [ioredis.disconnect(), redis.destroy()] });
  await Promise.all([once(ioredis, 'ready'), redis.connect()]);
  for (const client of [ioredis, redis]) {
    await expectAllRequestsWork(client);
    // Another node may answer for the settings after the take, and the warning then comes with a renewal.
    const { warnings } = await start(redisLease(client, { durable: true, ttlMs: 900 }));
    await eventually(() => warnings.some((message) => message.includes('appendonly no')));
  }
});

describe.skipIf(!hasRedis)('the command line', () => {
  test('takes --durable and --ttl-ms, and works without INFO', async () => {
    const server = own(await startRedis({ durable: true }));
    await server.cli(...acl, '-info');
    const args = ['generate', '-n', '1', '--store', `${withLogin(server.url)}/1`];
    const oneId = { code: 0, stdout: expect.stringMatching(/^\d+\n$/) };
    expect(await runCli([...args, '--durable', '--threads', '0'])).toMatchObject({ ...oneId, stderr: '' });
    expect(await runCli([...args, '--ttl-ms', '100'])).toMatchObject({
      ...oneId,
      stderr: expect.stringMatching(/no INFO.* for [34] s more/),
    });
  });

  test.each([
    [['--ttl-ms', '99'], /--ttl-ms must be a whole number from 100/],
    [['--durable'], /durable is only for a Redis store/],
  ])('refuses %j', async (flags, message) => {
    expect(await runCli(['generate', '-n', '1', ...flags])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
  });
});

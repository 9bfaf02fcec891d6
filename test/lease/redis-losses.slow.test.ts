// Real pools under load while Redis loses their lease. Most of the time goes in waiting, so the tests run side by side.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { createPool, redisLease } from '../../dist/index.js';
import { clashesAmong, eventually, underLoad } from '../support/load.js';
import { evictAll, startRedisPair } from '../support/redis-faults.js';
import { hasRedis, startRedis } from '../support/servers.js';
import { connect, freshNamespace, ownerUntil, read, renew, storeOf, take } from '../support/stores.js';

const ttlMs = 1500;
const quarantineMs = ttlMs + 2000;
const poolOptions = { threads: 0, maxBorrowMs: 0, timeoutMs: 500 };

/** Each gives a client for a server that shows that much of itself. */
const views = {
  'INFO in scripts': (url) => connect.ioredis(url).client,
  // As Redis Cloud and Redis Enterprise.
  'INFO outside scripts'(url) {
    const { client } = connect.ioredis(url);
    const run = client.eval.bind(client);
    client.eval = (script, ...rest) => run(script.replaceAll("'INFO'", "'NO-SUCH-COMMAND'"), ...rest);
    return client;
  },
  // As Dragonfly.
  'INFO without run_id'(url) {
    const { client } = connect.ioredis(url);
    const [run, call] = [client.eval.bind(client), client.call.bind(client)];
    client.eval = (script, ...rest) => run(script.replaceAll('run_id:', 'no_such_line:'), ...rest);
    client.call = async (...command) => (await call(...command)).replace(/^run_id:.*\r\n/m, '');
    return client;
  },
  'no INFO': (url) => connect.ioredis(url, { username: 'blind', password: 'x', enableReadyCheck: false }).client,
};
const addBlindUser = (server) => server.cli('acl', 'setuser', 'blind', 'on', '>x', '~*', '+@all', '-info');

const failOver = async (pair) => {
  await pair.failOver();
  await addBlindUser(pair);
};

const faults = {
  FLUSHALL: { strike: (server) => server.cli('flushall'), sign: 'FLUSHALL' },
  'an eviction': { strike: evictAll, sign: 'evicted' },
  'a failover to a replica that never heard of the namespace': { cut: 'first', strike: failOver, sign: 'failed over' },
  'a failover to a replica that missed the take': {
    cut: 'after an earlier pool',
    strike: failOver,
    sign: 'failed over',
    uncovered: ['no INFO', 'INFO without run_id'],
  },
  'a failover to a replica that missed renewals': { cut: 'after the take', strike: failOver, sign: 'failed over' },
};

describe.skipIf(!hasRedis).concurrent('a newcomer waits for a holder that is cut off, after', () => {
  test.for(Object.entries(faults))('%s', async ([, { cut, strike, sign, uncovered }], { onTestFinished }) => {
    const own = ownerUntil(onTestFinished);
    const server = own(await (cut ? startRedisPair() : startRedis()));
    // The replica's own start must not be what makes a newcomer wait.
    if (cut) await sleep(quarantineMs + 1000);
    await addBlindUser(server);
    const shown = Object.keys(views).filter((view) => !uncovered?.includes(view));
    const joinAll = () =>
      shown.map((view) => {
        const client = views[view](server.url);
        own({ close: () => client.disconnect() });
        const workerIds = redisLease(client, { among: '0', ttlMs, namespace: view });
        return { client, ...own(underLoad({ workerIds, ...poolOptions })) };
      });
    const allMint = (loads) => Promise.all(loads.map((load) => load.mintsAfter(0)));
    const closeAll = (loads) => Promise.all(loads.map((load) => load.close()));

    if (cut === 'after an earlier pool') {
      const earlier = joinAll();
      await allMint(earlier);
      await closeAll(earlier);
    }
    if (cut && cut !== 'after the take') await server.cutReplica();
    const holders = joinAll();
    await allMint(holders);
    if (cut === 'after the take') {
      await server.cutReplica();
      await sleep(ttlMs);
    }
    for (const { client } of holders) client.disconnect();
    const faultMs = Date.now();
    await strike(server);

    const rivals = joinAll();
    await allMint(rivals);
    await closeAll([...holders, ...rivals]);
    expect(rivals[0].warnings[0].message).toMatch(new RegExp(`^Redis has .*${sign}.*may have lost leases`));
    for (const [index, view] of shown.entries()) {
      const [holder, rival] = [holders[index], rivals[index]];
      expect(clashesAmong(holder.batches, rival.batches), view).toMatchObject({ repeats: 0, sharedRuns: 0 });
      expect(holder.lastMs(), view).toBeGreaterThan(faultMs);
      expect(rival.pool.layout.decode(rival.batches[0][0]).timestamp, view).toBeGreaterThan(faultMs + quarantineMs);
    }
  });
});

describe.skipIf(!hasRedis).concurrent('signs of loss', () => {
  /** A server that has been up for longer than its stores' quarantine. */
  async function setUp({ onTestFinished }) {
    const own = ownerUntil(onTestFinished);
    const server = own(await startRedis());
    const { client } = own(connect.ioredis(server.url));
    const open = (namespace = freshNamespace()) => storeOf(redisLease(client), { namespace, quarantineMs: 500 });
    const waitOf = async (store) => (await store.send(read('1'))).quarantinedForMs;
    await eventually(async () => (await waitOf(open())) === 0);
    return { own, server, open, waitOf };
  }

  test('a new namespace starts at once until there is one, and one that kept its hash does afterwards', async (context) => {
    const { server, open, waitOf } = await setUp(context);
    const kept = open();
    expect(await kept.send(take('a', ['1'], 100))).toMatchObject({ records: [{ owner: 'a' }], lossSign: undefined });
    await server.cli('-n', '5', 'flushdb');
    expect(await waitOf(kept)).toBe(0);
    const fresh = open();
    expect(await waitOf(fresh)).toBe(500);
    await eventually(async () => (await waitOf(fresh)) === 0);
    expect((await fresh.send(read('1'))).lossSign).toMatch(/FLUSHDB/);
  });

  test('a hash that the last release wrote anew after a flush is not trusted', async (context) => {
    const { server, open, waitOf } = await setUp(context);
    await server.cli('flushall');
    await server.cli('hset', 'flakepool:old', 'format', '1', 'layout', 'family-a');
    expect(await waitOf(open('old'))).toBe(500);
  });

  test('a holder that finds its record deleted makes newcomers wait for the others', async (context) => {
    const { server, open, waitOf } = await setUp(context);
    const store = open('deleted');
    const boundMs = Date.now() + 600_000;
    await store.send(take('a', ['1'], boundMs));
    expect((await store.send(renew('a', ['1'], boundMs + 1, boundMs))).quarantinedForMs).toBe(0);
    await server.cli('del', 'flakepool:deleted');
    expect((await store.send(renew('a', ['1'], boundMs + 2, boundMs + 1))).quarantinedForMs).toBe(500);
    await eventually(async () => (await waitOf(store)) === 0);
  });

  test('without INFO, taking over a lease that was never given back is one, and clearing it is not', async (context) => {
    const { own, server } = await setUp(context);
    await addBlindUser(server);
    const client = views['no INFO'](server.url);
    own({ close: () => client.disconnect() });
    const store = storeOf(redisLease(client), { namespace: 'blind', quarantineMs: 100 });
    await eventually(async () => (await store.send(read('1'))).quarantinedForMs === 0);
    const nowMs = Date.now();
    const { records } = await store.send(take('crashed', ['1', '2'], nowMs + 600_000));
    const takeOver = (identity, boundMs) => store.send({ ...take('b', [identity], boundMs), found: [records[0]] });
    expect(await takeOver('1', nowMs)).toMatchObject({ records: [{ owner: 'b' }], quarantinedForMs: 0 });
    expect(await takeOver('2', nowMs + 600_001)).toMatchObject({ records: [records[1]], quarantinedForMs: 100 });
  });

  test("a sign from before the server's clock stepped back is waited out once", async (context) => {
    const { server, open, waitOf } = await setUp(context);
    const store = open('stepped');
    await waitOf(store);
    await server.cli('hset', 'flakepool:stepped', 'loss', `${Date.now() + 86_400_000}:flushed`);
    expect(await waitOf(store)).toBe(500);
    await eventually(async () => (await waitOf(store)) === 0);
  });

  test('a holder stops at once for a rival that did not wait', async (context) => {
    const { own, server } = await setUp(context);
    const join = (durable) => {
      const workerIds = redisLease(own(connect.ioredis(server.url)).client, { among: '0', ttlMs, durable });
      return own(underLoad({ workerIds, ...poolOptions }));
    };
    const holder = join(false);
    await holder.mintsAfter(0);
    const [key] = (await server.cli('keys', 'flakepool:epoch*')).split('\n');
    const layout = key.slice('flakepool:'.length);
    // One script, so that the holder cannot write its record back in between.
    const flushAndTake =
      "redis.call('flushall') redis.call('hset', KEYS[1], 'format', 1, 'layout', ARGV[1], 0, ARGV[2])";
    await server.cli('eval', flushAndTake, 1, key, layout, `${Date.now() + 600_000}:rival`);
    await eventually(() => holder.warnings.some(({ message }) => message.includes('taking worker IDs anew')));
    expect(holder.pool.workerIds).toEqual([]);
  });
});

describe.skipIf(!hasRedis).concurrent('a pool outlives a failover behind one address', () => {
  test.for(['ioredis', 'redis'])('through %s, with no setting', async (name, { onTestFinished }) => {
    const own = ownerUntil(onTestFinished);
    const pair = own(await startRedisPair());
    const warnings = [];
    const workerIds = redisLease(own(connect[name](pair.url)).client, { ttlMs, durable: true });
    const pool = own(await createPool({ workerIds, threads: 0, onWarning: ({ message }) => warnings.push(message) }));
    await pair.failOver();
    const failoverMs = Date.now();
    await eventually(() => pool.stats().leaseEndsAt > failoverMs + 2 * ttlMs);
    expect(warnings).toContainEqual(expect.stringMatching(/READONLY.*This server is a replica/));
  });
});

import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { mongoLease } from '../../dist/index.js';
import { mongoStore } from '../../dist/lease/stores/compare-and-set/mongo.js';
import { checkLeaseStore } from '../../dist/testing/index.js';
import { blocksIn, textOf } from '../docs/pages.js';
import { hasMongo, startMongo } from '../support/database-servers.js';
import {
  connect,
  failureOf,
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
import { expectWarningOfLoss } from './lost-writes-checks.js';

const own = ownerUntil(afterEach);
const dbAt = (url, options) => own(connect.mongodb(url, options)).client;
const open = (db) => storeOf(mongoLease(db), { namespace: 'orders' });

describe.skipIf(!hasMongo)('on a server that asks for a login', () => {
  const ownForAll = ownerUntil(afterAll);
  let server;
  let admin;
  const urlOf = (login) => `mongodb://${login}@127.0.0.1:${server.port}/app`;
  beforeAll(async () => {
    server = ownForAll(await startMongo({ args: ['--auth'] }));
    const first = ownForAll(connect.mongodb(server.url)).client;
    await first.admin().command({ createUser: 'root', pwd: 'root', roles: ['root'] });
    admin = ownForAll(connect.mongodb(urlOf('root:root'), { authSource: 'admin' })).client;
    await admin.command(
      JSON.parse(blocksIn(textOf('docs/stores.md')).find(({ language }) => language === 'json').code),
    );
    await admin.command({ createUser: 'app', pwd: 'hunter2', roles: ['flakepool'] });
    await admin.command({ createUser: 'reader', pwd: 'hunter2', roles: ['read'] });
  });
  afterEach(() => admin.dropCollection('flakepool_entries'));

  test("the manual's role is enough, from the first use on", async () => {
    const store = open(dbAt(urlOf('app:hunter2')));
    expect(await store.identities()).toEqual([]);
    expect(await admin.listCollections().toArray()).toEqual([]);
    await store.send(take('a', ['1'], 100));
    await store.send(renew('a', ['1'], 200));
    expect(await recordsAfter(store, release('a', ['1'], [150]))).toEqual([held(null, 150)]);
    expect((await admin.collection('flakepool_entries').find().toArray()).map(Object.values)).toEqual([
      ['orders/layout', '{"format":1,"layout":"family-a"}'],
      ['orders/1', '{"format":1,"layout":"family-a","owner":null,"boundMs":150,"revision":3}'],
    ]);
  });

  test('the store keeps the contract', async () => {
    await expect(checkLeaseStore(mongoStore(dbAt(urlOf('app:hunter2'))))).resolves.toBeUndefined();
  });

  test('a collection whose collation ignores case and punctuation still lists a namespace exactly', async () => {
    await admin.createCollection('flakepool_entries', {
      collation: { locale: 'en', strength: 1, numericOrdering: true },
    });
    for (const [index, namespace] of ['a', 'a-1', 'a0', 'A'].entries()) {
      await storeOf(mongoLease(admin), { namespace }).send(take('a', [String(index)], 100));
    }
    expect(await storeOf(mongoLease(admin), { namespace: 'a' }).identities()).toEqual(['0']);
    expect(await storeOf(mongoLease(admin), { namespace: 'a0' }).identities()).toEqual(['2']);
    expect(await recordsAfter(storeOf(mongoLease(admin), { namespace: 'a00' }), read('2'))).toEqual([undefined]);
  });

  test('each write waits for the journal of a majority, whatever the client says', async () => {
    const db = dbAt(urlOf('app:hunter2'), { monitorCommands: true, writeConcern: { w: 1, journal: false } });
    const writes = [];
    db.client.on('commandStarted', ({ commandName, command }) => {
      if (/insert|update/.test(commandName)) writes.push(command.writeConcern);
    });
    const store = open(db);
    await store.send(take('a', ['1'], 100));
    await store.send(renew('a', ['1'], 200));
    expect(writes).toEqual(Array(3).fill(expect.objectContaining({ w: 'majority', j: true })));
  });

  test('no command names a collation, which DocumentDB would reject', async () => {
    const db = dbAt(urlOf('app:hunter2'), { monitorCommands: true });
    const commands = [];
    db.client.on('commandStarted', ({ command }) => commands.push(command));
    const store = open(db);
    for (const request of [read('1'), take('a', ['1'], 100), renew('a', ['1'], 200)]) await store.send(request);
    await store.identities();
    expect(printed(commands)).toMatch(/find.*insert.*update/s);
    expect(printed(commands)).not.toContain('collation');
  });

  test.each([
    ['app:hunter2-not', /Authentication failed.*user, password and authSource/],
    ['reader:hunter2', /not authorized.*Grant find, insert and update/],
  ])('the login %s is refused for good, and not shown', async (login, message) => {
    const error = await failureOf(open(dbAt(urlOf(login))).send(take('a', ['1'], 100)));
    expect(error).toMatchObject({ code: 'ERR_LEASE_STORE', message: expect.stringMatching(message) });
    expect(printed(error)).not.toContain('hunter2');
  });

  test('a holder warns after the collection is dropped', async () => {
    await expectWarningOfLoss(
      (options) => mongoLease(admin, options),
      () => admin.dropCollection('flakepool_entries'),
    );
  });

  test('an acknowledged write survives a crash, and a client that missed its first connection is told what to do', async () => {
    await open(dbAt(urlOf('app:hunter2'), { w: 0 })).send(take('a', ['1'], 100));
    await server.stop();
    const db = dbAt(urlOf('app:hunter2'), { serverSelectionTimeoutMS: 200 });
    await expect(open(db).send(read('1'))).rejects.toThrow(/ECONNREFUSED/);
    await server.start();
    await expect(open(db).send(read('1'))).rejects.toThrow(/Await the client's connect\(\)/);
    await vi.waitFor(() => db.client.connect(), 20_000);
    expect(await recordsAfter(open(db), read('1'))).toEqual([held('a', 100)]);
  });
});

test.skipIf(!hasMongo)(
  'a write that only the primary has is no lease, even once a list shows it',
  async () => {
    const args = ['--replSet', 'set', '--oplogSize', '10'];
    const [primary, secondary] = (await Promise.all([startMongo({ args }), startMongo({ args })])).map(own);
    const db = dbAt(primary.url, { directConnection: true, w: 1 });
    const members = [primary, secondary].map(({ port }, _id) => ({
      _id,
      host: `127.0.0.1:${port}`,
      priority: 1 - _id,
    }));
    await db.admin().command({ replSetInitiate: { _id: 'set', members, settings: { electionTimeoutMillis: 60_000 } } });
    await vi.waitFor(() => db.admin().command({ replSetStepUp: 1 }), { timeout: 40_000, interval: 200 });
    const store = open(db);
    await vi.waitFor(() => store.send(take('a', ['1'], 100)), 40_000);

    secondary.pause();
    const request = take('a', ['2'], 100);
    expect((await failureOf(store.send(request))).wayOut).toMatch(/majority/);
    expect(await recordsAfter(store, read('2'))).toEqual([held('a', 100)]);
    expect((await failureOf(store.send(request))).wayOut).toMatch(/majority/);
    secondary.resume();
    expect(await vi.waitFor(() => recordsAfter(store, request), 40_000)).toEqual([held('a', 100)]);
  },
  120_000,
);

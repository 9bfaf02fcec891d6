// The shop of docs/examples/shop, and the NestJS module of docs/servers.md, as they run in production.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { transform } from 'esbuild';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { connect, newDatabase } from '../sql/database.js';
import { root, runScript, start } from '../support/process.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { blockWith } from './pages.js';

const patiently = { timeout: 30_000 };

describe.skipIf(!hasPostgres)('in production', () => {
  let server;
  let store;
  beforeAll(async () => {
    [server, store] = await Promise.all([startPostgres(), startPostgres()]);
  });
  afterAll(() => Promise.all([server.cleanup(), store.cleanup()]));

  const leasesHeld = async (url) => (await connect(url)).value('SELECT count(owner)::int FROM flakepool_leases');

  async function openShop() {
    const database = await newDatabase(server);
    const db = await database.connect();
    await db.query(readFileSync(`${root}/docs/examples/shop/schema.sql`, 'utf8'));
    const env = {
      NODE_ENV: 'production',
      PORT: '0',
      DATABASE_URL: database.urlFor('migrator'),
      FLAKEPOOL_STORE: (await newDatabase(store)).urlFor('migrator'),
      ID_KEY: randomBytes(32).toString('base64'),
    };
    async function launch(name, nodeFlags = [], changes = {}) {
      const args = [...nodeFlags, `docs/examples/shop/${name}.js`];
      const { child, done } = start(process.execPath, args, { env: { ...env, ...changes } });
      onTestFinished(() => void child.kill('SIGKILL'));
      const url = await new Promise((resolve, reject) => {
        child.stdout.on('data', (text) => /Listening/.test(text) && resolve(/Listening on (\S+)/.exec(text)[1]));
        done.then(({ stderr }) => reject(new Error(stderr)));
      });
      const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"item":"tea"}' };
      return {
        get: (path) => fetch(url + path),
        order: () => fetch(`${url}/orders`, post),
        stop: (signal) => child.kill(signal) && done,
      };
    }
    return { db, launch, storeUrl: env.FLAKEPOOL_STORE };
  }

  test('the shop loses and repeats nothing while its replicas and workers are stopped and killed', async () => {
    const { db, launch, storeUrl } = await openShop();
    const [staying, leaving, worker, doomed] = await Promise.all(
      ['api', 'api', 'worker', 'worker'].map((name) => launch(name)),
    );
    const ordered = [];
    let isLeaving = false;
    const customers = Array.from({ length: 8 }, async (_, customer) => {
      while (ordered.length < 400) {
        // A replica that is stopping may refuse a request, and must then not have stored it.
        const first = await (customer % 2 ? leaving : staying).order().catch(() => undefined);
        if (first?.status !== 201) expect([customer % 2, isLeaving]).toEqual([1, true]);
        ordered.push((await (first?.status === 201 ? first : await staying.order()).json()).id);
      }
    });
    while (ordered.length < 150) await Promise.race([sleep(1), ...customers]);
    isLeaving = true;
    const [left] = await Promise.all([leaving.stop('SIGTERM'), doomed.stop('SIGKILL'), ...customers]);
    expect(left).toMatchObject({ code: 0, stderr: '' });
    await expect.poll(() => db.value('SELECT count(*)::int FROM invoices'), patiently).toBe(ordered.length);

    const paged = [];
    for (let path = '/orders'; path; ) {
      const { orders, next } = await (await staying.get(path)).json();
      paged.push(...orders);
      path = next && `/orders?before=${next}`;
    }
    expect(paged.map(({ id }) => id).sort()).toEqual(ordered.sort());
    const ids = await db.column('SELECT id FROM orders UNION SELECT id FROM invoices');
    expect(ids.length).toBe(2 * ordered.length);
    const [{ id, invoice }] = paged;
    expect(await (await staying.get(`/orders/${id}`)).json()).toEqual({ id, item: 'tea', invoice });
    for (const wrong of [invoice, ids[0]]) expect((await staying.get(`/orders/${wrong}`)).status).toBe(400);
    const secondsLeft = /^flakepool_lease_seconds_left (.*)/m.exec(await (await worker.get('/metrics')).text())[1];
    expect(Number(secondsLeft)).toBeGreaterThan(0);

    for (const { stop } of [staying, worker]) expect(await stop('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
    // Only the killed worker's are left.
    expect(await leasesHeld(storeUrl)).toBe(4);
  });

  test('a replica whose lease has run out stays ready, serves reads, and takes orders again later', async () => {
    const { launch } = await openShop();
    // getPool gives the example this pool, whose lease is short enough to wait out.
    const shortLease = `import { getPool, storeLease } from '${new URL('../../dist/bundle/index.js', import.meta.url)}';
      getPool({ workerIds: storeLease({ ttlMs: 1000 }), timeoutMs: 2000, onWarning() {} });`;
    const api = await launch('api', ['--import', `data:text/javascript,${encodeURIComponent(shortLease)}`]);
    const { id } = await (await api.order()).json();
    store.pause();
    onTestFinished(() => store.resume());
    await expect.poll(async () => (await api.order()).status, patiently).toBe(503);
    for (const path of ['/readyz', '/orders', `/orders/${id}`]) expect((await api.get(path)).status).toBe(200);
    expect(await (await api.get('/metrics')).text()).toMatch(/^flakepool_lease_seconds_left 0$/m);
    store.resume();
    await expect.poll(async () => (await api.order()).status, patiently).toBe(201);
  });

  test('a replica that is not told its store never listens', async () => {
    const { launch } = await openShop();
    await expect(launch('api', [], { FLAKEPOOL_STORE: undefined })).rejects.toThrow('FLAKEPOOL_STORE');
  });

  test('the NestJS module mints once injected, and SIGTERM gives its lease back', async () => {
    const main = `import { Inject } from '@nestjs/common';
      import { NestFactory } from '@nestjs/core';
      @Injectable() class Orders { constructor(@Inject(Ids) readonly ids: Ids) {} }
      @Module({ providers: [Orders] }) class OrdersModule {}
      @Module({ imports: [IdsModule, OrdersModule] }) class App {}
      const app = (await NestFactory.createApplicationContext(App, { logger: false })).enableShutdownHooks();
      console.log(String(app.get(Orders).ids.pool.next()));
      setInterval(() => {}, 1000);
      process.kill(process.pid, 'SIGTERM');`;
    const tsconfigRaw = { compilerOptions: { experimentalDecorators: true } };
    const { code } = await transform(blockWith('servers', '@nestjs') + main, { loader: 'ts', tsconfigRaw });
    const url = (await newDatabase(store)).urlFor('migrator');
    const result = await runScript(code, { env: { NODE_ENV: 'production', FLAKEPOOL_STORE: url } });
    expect(result).toMatchObject({ stdout: expect.stringMatching(/^\d{19}\n$/), stderr: '' });
    expect(await leasesHeld(url)).toBe(0);
  });
});

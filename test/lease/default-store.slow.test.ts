// Programs that know nothing of their store but FLAKEPOOL_STORE.
import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import * as flakepool from '../../dist/index.js';
import { blockWith } from '../docs/pages.js';
import { eventually } from '../support/load.js';
import { coded } from '../support/pools.js';
import { cliPath, root, run, runScript } from '../support/process.js';
import { startRelay } from '../support/relay.js';
import { repeatsIn } from '../support/runs.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { connect, failureOf, freshNamespace, ownerUntil } from '../support/stores.js';
import { openStore, serversOwnedBy, storeKinds } from './any-store.js';
import { expectChangedLayoutRefused } from './changed-layout-suite.js';

const { createBackfill, createPool, listLeases, postgresLease, reserveWorkerIds, storeLease } = flakepool;
const serverOf = serversOwnedBy(ownerUntil(afterAll));
const own = ownerUntil(afterEach);
const newDir = () => mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'own-'));
const urlOf = ({ kind, url }) => (kind === 'redis' ? `${url}?durable=true` : url);

function environmentFor(store) {
  if (store.kind === 'host') return { FLAKEPOOL_STORE: `host:${newDir()}` };
  if (store.kind !== 'kubernetes') return { FLAKEPOOL_STORE: urlOf(store) };
  const { url, ca, namespace, token } = store.api;
  const dir = newDir();
  for (const [name, text] of Object.entries({ 'ca.crt': ca, namespace, token })) writeFileSync(join(dir, name), text);
  return {
    FLAKEPOOL_STORE: 'kubernetes:',
    NODE_OPTIONS: `--require ${JSON.stringify(join(root, 'test/support/in-pod.cjs'))}`,
    ACCOUNT_DIR: dir,
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: new URL(url).port,
  };
}

for (const [kind, { installed, connect: hasClient }] of Object.entries(storeKinds)) {
  describe.skipIf(!installed)(kind, () => {
    test('three replicas with only createPool() repeat no ID, and exit by themselves', async () => {
      const env = { ...environmentFor(await serverOf(kind)), NODE_ENV: 'production' };
      const source = `import { createPool } from 'flakepool';
        const pool = await createPool();
        console.log((await pool.take(50_000)).join());`;
      const replicas = await Promise.all(
        [1, 2, 3].map(() => runScript(source, { env: { ...env, FLAKEPOOL_STATE_DIR: newDir() } })),
      );
      expect(replicas.map(({ code, stderr }) => [code, stderr])).toEqual(Array(3).fill([0, '']));
      const ids = replicas.flatMap(({ stdout }) => stdout.trim().split(','));
      expect([ids.length, repeatsIn(ids)]).toEqual([150_000, 0]);
    });

    // The quick tests do this for a directory.
    if (kind === 'host') return;
    test('a changed layout is refused', async () => {
      const { lease } = own(openStore(await serverOf(kind)));
      await expectChangedLayoutRefused((options) => lease(flakepool, options));
    });

    if (!hasClient) return;
    test("a lease's connections end with its last user, and come back for the next", async () => {
      const store = await serverOf(kind);
      const relay = own(await startRelay(Number(new URL(store.url).port)));
      const url = Object.assign(new URL(urlOf(store)), { port: relay.port }).href;
      const workerIds = storeLease({ url, namespace: freshNamespace() });
      const [first, second] = [own(await createPool({ workerIds })), own(await createPool({ workerIds }))];
      await first.close();
      expect(relay.open).toBeGreaterThan(0);
      await second.close();
      await eventually(() => relay.open === 0);
      await createBackfill({ workerIds, from: 15e11, to: 15e11 });
      await reserveWorkerIds(workerIds, [5], { name: 'billing' });
      const owners = (await listLeases(workerIds)).map(({ owner }) => owner ?? 'released');
      expect(owners.filter((owner) => owner === 'released').length).toBeGreaterThanOrEqual(7);
      await vi.waitFor(() => expect(relay.open).toBe(0), 3000);
    });
  });
}

test.skipIf(!storeKinds.postgres.installed)('exact worker IDs are leased from FLAKEPOOL_STORE', async () => {
  const { url } = await serverOf('postgres');
  vi.stubEnv('FLAKEPOOL_STORE', url);
  own({ close: () => vi.unstubAllEnvs() });
  own(await createPool({ workerIds: [900] }));
  expect(await listLeases(storeLease({ url }))).toContainEqual(
    expect.objectContaining({ workerId: 900, state: 'held' }),
  );
});

test.skipIf(!hasPostgres).each(['cjs', 'esm'])(
  'a bundle as %s holds no client, and finds one beside itself',
  async (format) => {
    const dir = newDir();
    const outfile = join(dir, format === 'esm' ? 'app.mjs' : 'app.cjs');
    const contents =
      "import { createPool } from 'flakepool'; createPool().then((pool) => console.log(pool.nextString()));";
    const settings = { bundle: true, platform: 'node', metafile: true, logLevel: 'silent', format, outfile };
    const { metafile } = await build({ ...settings, stdin: { contents, resolveDir: root } });
    expect(Object.keys(metafile.inputs).filter((path) => path.includes('node_modules'))).toEqual([]);
    const env = { FLAKEPOOL_STORE: (await serverOf('postgres')).url, NODE_PATH: undefined };
    const start = () => run(process.execPath, [outfile], { env });
    expect((await start()).stderr).toMatch(/FlakepoolError.*npm install pg$/m);
    mkdirSync(join(dir, 'node_modules'));
    symlinkSync(join(root, 'node_modules/pg'), join(dir, 'node_modules/pg'));
    expect(await start()).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\d+\n$/) });
  },
);

describe.skipIf(!hasPostgres)('two PostgreSQL roles with schemas of their own', () => {
  async function twoRoles() {
    const server = own(await startPostgres());
    const admin = own(connect.pg(server.url)).client;
    for (const role of ['shop', 'billing']) {
      await admin.query(`CREATE ROLE ${role} LOGIN PASSWORD 'a'; CREATE SCHEMA ${role} AUTHORIZATION ${role}`);
    }
    const urlAs = (role) => server.url.replace('postgres@', `${role}:a@`);
    const sets = async () =>
      (
        await admin.query("SELECT schemaname FROM pg_tables WHERE tablename = 'flakepool_leases' ORDER BY 1")
      ).rows.flatMap(Object.values);
    return { admin, urlAs, sets };
  }

  test('get no second set of tables, and share the first by the way out', async () => {
    const { admin, urlAs, sets } = await twoRoles();
    const shop = storeLease({ url: urlAs('shop'), among: '0-7' });
    await reserveWorkerIds(shop, '0-1', { name: 'old library' });
    const billing = (query) => storeLease({ url: urlAs('billing') + query, among: '0-7', count: 2 });
    const error = await failureOf(createPool({ workerIds: billing('') }));
    expect(error).toEqual(coded('ERR_INVALID_OPTION', /schema "shop".*\?schema=/));
    await expect(listLeases(billing(''))).rejects.toThrow(/schema "shop"/);

    await admin.query(/GRANT USAGE.*/.exec(error.message)[0].replaceAll('ROLE_NAME', 'billing'));
    const pools = [
      own(await createPool({ workerIds: shop })),
      own(await createPool({ workerIds: billing('?schema=shop') })),
    ];
    expect(pools.flatMap(({ workerIds }) => workerIds).sort()).toEqual([2, 3, 4, 5, 6, 7]);
    expect(repeatsIn((await Promise.all(pools.map((pool) => pool.take(50_000)))).flatMap((ids) => [...ids]))).toBe(0);
    expect(await sets()).toEqual(['shop']);
  });

  test("get no second set from the schema in Prisma's URL, but do from the option", async () => {
    const { urlAs, sets } = await twoRoles();
    const start = async (url, schema?) => own(await createPool({ workerIds: storeLease({ url, schema }) }));
    await start(`${urlAs('shop')}?schema=shop`);
    await expect(start(`${urlAs('billing')}?schema=billing`)).rejects.toEqual(coded('ERR_INVALID_OPTION', /"shop"/));
    expect(await sets()).toEqual(['shop']);
    await start(urlAs('billing'), 'billing');
    await start(`${urlAs('billing')}?schema=billing`);
    expect(await sets()).toEqual(['billing', 'shop']);
  });

  test('make one set when they start at once', async () => {
    const { admin, urlAs, sets } = await twoRoles();
    for (let round = 0; round < 10; round++) {
      const start = async (role) => (await createPool({ workerIds: storeLease({ url: urlAs(role) }) })).close();
      await Promise.allSettled(['shop', 'billing'].map(start));
      const made = await sets();
      expect(made).toHaveLength(1);
      await admin.query(`DROP TABLE ${made}.flakepool_leases, ${made}.flakepool_namespaces`);
    }
  });

  test.each(['pg', 'postgres'])(
    'get a second set by asking, through %s, and each keeps its own after that',
    async (name) => {
      const { admin, urlAs, sets } = await twoRoles();
      const leaseAs = (role, options?) => postgresLease(own(connect[name](urlAs(role))).client, options);
      await reserveWorkerIds(leaseAs('shop'), [1], { name: 'shop' });
      await reserveWorkerIds(leaseAs('billing', { schema: 'billing' }), [1], { name: 'billing' });
      for (const role of ['shop', 'billing']) expect(await listLeases(leaseAs(role))).toMatchObject([{ name: role }]);

      const schema = `It's "$$"; \\ é`;
      const workerIds = leaseAs('shop', { schema });
      await expect(createPool({ workerIds })).rejects.toThrow(/Create the schema/);
      await admin.query(`CREATE SCHEMA "${schema.replaceAll('"', '""')}" AUTHORIZATION shop`);
      own(await createPool({ workerIds }));
      expect(await sets()).toEqual([schema, 'billing', 'shop']);
    },
  );
});

test.skipIf(!hasPostgres)("the manual's tables are closed to Supabase's roles, and open ones are refused", async () => {
  const server = own(await startPostgres());
  const admin = own(connect.pg(server.url)).client;
  await admin.query(`CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE app LOGIN PASSWORD 'a';
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon, authenticated`);
  await admin.query(blockWith('stores', 'CREATE TABLE flakepool_namespaces'));
  const start = async () =>
    own(await createPool({ workerIds: storeLease({ url: server.url.replace('postgres@', 'app:a@') }) }));
  await start();
  for (const table of ['flakepool_leases', 'flakepool_namespaces']) {
    await expect(admin.query(`SET LOCAL ROLE anon; DELETE FROM ${table}`)).rejects.toThrow(/permission denied/);
  }
  await admin.query(`GRANT ALL ON flakepool_leases TO anon; ALTER TABLE flakepool_leases ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON flakepool_leases TO app USING (true)`);
  await start();
  await admin.query('CREATE POLICY everyone ON flakepool_leases USING (true)');
  await expect(start()).rejects.toEqual(coded('ERR_INVALID_OPTION', /as anon, so/));
});

test.skipIf(!hasPostgres)(
  'setting FLAKEPOOL_STORE does not leave a used directory behind, until it is moved',
  async () => {
    const { url } = own(await startPostgres());
    const env = { FLAKEPOOL_STORE: url, FLAKEPOOL_STATE_DIR: join(process.env.FLAKEPOOL_STATE_DIR, 'left') };
    const backfill = (workerIds, more?) =>
      runScript(
        `import { createBackfill, hostLease } from 'flakepool';
      const options = { workerIds: ${workerIds}, from: 15e11, to: 15e11 };
      console.log(await createBackfill(options).then(({ at }) => String(at(15e11)), ({ message }) => message));`,
        { env: { ...env, ...more } },
      ).then(({ stdout }) => stdout);
    expect(await backfill('[900]', { FLAKEPOOL_STORE: 'host:' })).toMatch(/^\d+\n$/);
    expect(await backfill('hostLease()')).toContain('Write storeLease for hostLease');
    const [, command] = /900 have been used.*run: (.*) \(with/.exec(await backfill('[900]'));
    expect(await run('sh', ['-c', command.replace('flakepool', `node ${cliPath}`)], { env })).toMatchObject({
      code: 0,
    });
    expect(await backfill('[900]')).toContain('to be unused from');
    expect(await backfill('[901]')).toMatch(/^\d+\n$/);
  },
);

import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { createPool, kubernetesLease, layouts } from '../../dist/index.js';
import { kubernetesStore } from '../../dist/lease/stores/compare-and-set/kubernetes.js';
import { ApiClient } from '../../dist/lease/stores/compare-and-set/kubernetes-api.js';
import { familyOf } from '../../dist/sequence/identity.js';
import { checkLeaseStore } from '../../dist/testing/index.js';
import { hasKubernetes, manifest, startKubernetes } from '../support/kubernetes.js';
import { clashesAmong, eventually } from '../support/load.js';
import { cliPath, root, run, runCli, runScript, start } from '../support/process.js';
import { startRelay } from '../support/relay.js';
import { freePort } from '../support/servers.js';
import {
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
import { scriptedPool } from './long-leases.js';
import { expectWarningOfLoss } from './lost-writes-checks.js';
import { mostConnectionsWhileStalled } from './stalled-store.js';

const own = ownerUntil(afterEach);
const open = (api) => storeOf(kubernetesLease({ api }));
const roomIn = async (store) => (await store.send({ ...read(), countsRoom: true })).roomForRecords;
const soon = (attempt) => vi.waitFor(attempt, { timeout: 45_000, interval: 100 });

describe.skipIf(!hasKubernetes)('on an API server', () => {
  const ownForAll = ownerUntil(afterAll);
  let cluster;
  beforeAll(async () => {
    cluster = ownForAll(await startKubernetes());
  });
  const leasesOf = (namespace) => `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
  const namesAt = async (path) => (await cluster.admin('GET', path)).items.map(({ metadata }) => metadata.name);

  /** What a kubelet gives a pod's process. */
  function podWith(files) {
    const dir = mkdtempSync(join(tmpdir(), 'flakepool-account-'));
    own({ cleanup: () => rmSync(dir, { recursive: true }) });
    const mount = (name, text) => {
      writeFileSync(join(dir, 'next'), text);
      renameSync(join(dir, 'next'), join(dir, name));
    };
    for (const [name, text] of Object.entries({ 'ca.crt': cluster.ca, ...files })) mount(name, text);
    const env = {
      NODE_OPTIONS: `--require ${JSON.stringify(join(root, 'test/support/in-pod.cjs'))}`,
      ACCOUNT_DIR: dir,
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      KUBERNETES_SERVICE_PORT: String(cluster.port),
    };
    return { env, mount };
  }

  test('the store keeps the contract', async () => {
    await expect(
      checkLeaseStore(kubernetesStore(new ApiClient(await cluster.install('check')))),
    ).resolves.toBeUndefined();
  });

  test.each(['list', 'create', 'patch'])('the Role cannot do without %s', async (verb) => {
    const verbs = ['list', 'create', 'patch'].filter((other) => other !== verb);
    const store = open(await cluster.install(`without-${verb}`, manifest.replace(/verbs: .*/, `verbs: [${verbs}]`)));
    const error = await failureOf(
      store
        .send(read('1'))
        .then(() => store.send(take('a', ['1'], 100)))
        .then(() => store.send(renew('a', ['1'], 200))),
    );
    expect(error).toMatchObject({
      message: expect.stringContaining(`cannot ${verb}`),
      wayOut: expect.stringMatching(/list, create and patch/),
    });
  });

  test('a wrong token or certificate is named, and a token function is asked each time', async () => {
    const { api } = cluster;
    await expect(open({ ...api, ca: undefined }).send(read('1'))).rejects.toThrow(/certificate.*Check api.ca/);
    let token = 'hunter2';
    const store = open({ ...api, token: async () => token });
    const error = await failureOf(store.send(take('a', ['1'], 100)));
    expect(error.wayOut).toMatch(/Check the token/);
    expect(printed(error)).not.toContain('hunter2');
    token = api.token;
    expect(await recordsAfter(store, take('a', ['1'], 100))).toEqual([held('a', 100)]);
  });

  test('a start is one list and a write for each worker ID, and the clock costs no request', async () => {
    const start = async () =>
      own(
        await createPool({
          workerIds: kubernetesLease({ api: cluster.api, count: 4, namespace: 'counted' }),
        }),
      );
    await start();
    const requests = vi.spyOn(ApiClient.prototype, 'request');
    own({ close: () => requests.mockRestore() });
    await start();
    expect(requests.mock.calls.filter(([method]) => method === 'GET').map(([, path]) => path)).toEqual([
      expect.stringContaining('labelSelector'),
    ]);
  });

  test('a holder warns after its objects are deleted', async () => {
    const api = await cluster.install('wiped');
    await expectWarningOfLoss(
      (options) => kubernetesLease({ api, ...options }),
      () => cluster.admin('DELETE', leasesOf('wiped')),
    );
  });

  test('while etcd hangs, pools leave no connections behind', async () => {
    const relay = own(await startRelay(cluster.port));
    const api = { ...(await cluster.install('stalled')), url: `https://127.0.0.1:${relay.port}` };
    own({ close: () => cluster.resume() });
    const most = await mostConnectionsWhileStalled({
      makeLease: (options) => kubernetesLease({ api, ...options }),
      stall: () => cluster.pauseEtcd(),
      resume: () => cluster.resume(),
      count: () => relay.open,
    });
    expect(most).toBeLessThanOrEqual(13);
  });

  test('under a quota, pools restart for ever on the records that exist, and one too many is told why', async () => {
    const api = await cluster.install('quota');
    const quotas = '/api/v1/namespaces/quota/resourcequotas';
    const resource = 'count/leases.coordination.k8s.io';
    const hard = { [resource]: '20' };
    // No controller runs here to fill in the status.
    const quota = await cluster.admin('POST', quotas, { metadata: { name: 'leases' }, spec: { hard } });
    await cluster.admin('PUT', `${quotas}/leases/status`, { ...quota, status: { hard, used: { [resource]: '0' } } });
    const startPool = async () =>
      own(await createPool({ workerIds: kubernetesLease({ api, ttlMs: 3000 }), onWarning() {} }));
    const batches = [];
    for (let restart = 0; restart < 12; restart++) {
      const pool = await startPool();
      expect(pool.workerIds).toHaveLength(4);
      batches.push([await pool.take(10_000)]);
      await pool.close();
    }
    expect(clashesAmong(...batches)).toEqual({ count: 120_000, repeats: 0, sharedRuns: 0 });
    expect(await namesAt(leasesOf('quota'))).toHaveLength(20);

    own(await createPool({ workerIds: kubernetesLease({ api, count: 19 }), onWarning() {} }));
    await expect(startPool()).rejects.toMatchObject({
      code: 'ERR_LEASE_STORE',
      message: expect.stringMatching(/exceeded quota.*Raise the .*quota/),
    });
  });

  test('under a quota, pools that are killed in a loop take long leases only while half of it is free', async () => {
    const api = await cluster.install('crashing');
    const [quotas, resource] = ['/api/v1/namespaces/crashing/resourcequotas', 'count/leases.coordination.k8s.io'];
    const hard = { [resource]: '71' };
    const quota = await cluster.admin('POST', quotas, { metadata: { name: 'leases' }, spec: { hard } });
    await cluster.admin('PUT', `${quotas}/leases/status`, { ...quota, status: { hard, used: { [resource]: '0' } } });
    async function isLongWith(options, access = api) {
      const workerIds = kubernetesLease({ api: access, ...options });
      const { leftMs, renewAfter } = await scriptedPool(own, { workerIds });
      for (let renewal = 0; renewal < 3; renewal++) await renewAfter();
      return leftMs() > 15_000;
    }
    // The 70 records are plenty for one worker ID each, and not for four.
    expect([await isLongWith({ count: 1 }), await isLongWith({})]).toEqual([true, false]);
    const killed = Array.from({ length: 30 }, (_, index) => String(900 + index));
    const family = familyOf(layouts.snowflake);
    await storeOf(kubernetesLease({ api }), { namespace: family, family }).send(
      take('killed', killed, Date.now() + 3e6),
    );
    expect(await isLongWith({ count: 1 })).toBe(false);
    const blind = await cluster.install('unseen', manifest.replace('[resourcequotas]', '[limitranges]'));
    expect(await isLongWith({ count: 1 }, blind)).toBe(false);
  });

  test('the room for records is what the tightest quota leaves, and none where that cannot be told', async () => {
    const store = open(await cluster.install('room'));
    const quotas = '/api/v1/namespaces/room/resourcequotas';
    const limit = async (name, most, used, resource = 'count/leases.coordination.k8s.io') => {
      const hard = { [resource]: most };
      const quota = await cluster.admin('POST', quotas, { metadata: { name }, spec: { hard } });
      const status = { hard, used: { [resource]: used } };
      if (used) await cluster.admin('PUT', `${quotas}/${name}/status`, { ...quota, status });
      return roomIn(store);
    };
    expect(await roomIn(store)).toBe(Number.POSITIVE_INFINITY);
    expect(await limit('pods', '1', '1', 'pods')).toBe(Number.POSITIVE_INFINITY);
    expect(await limit('wide', '3000', '1000')).toBe(2000);
    expect(await limit('binary', '1Ki', '24')).toBe(1000);
    expect(await limit('tight', '20', '5')).toBe(15);
    expect(await limit('uncounted', '500', undefined)).toBe(0);

    const api = await cluster.install('blind', manifest.replace('[resourcequotas]', '[limitranges]'));
    expect(await roomIn(open(api))).toBe(0);
    const onWarning = vi.fn();
    await (await createPool({ workerIds: kubernetesLease({ api }), onWarning })).close();
    expect(onWarning).not.toHaveBeenCalled();
  });

  test('in a pod, the token is read again when it rotates, and an idle pool lets the process exit', async () => {
    const { env, mount } = podWith({ namespace: 'ids', token: 'hunter2' });
    const source = `
      import { getPool, kubernetesLease } from 'flakepool';
      const pool = getPool({ workerIds: kubernetesLease({ ttlMs: 1000 }), timeoutMs: 500, onWarning() {} });
      while (!(await pool.nextAsync().catch((error) => console.log(error.message))));
      console.log('minted');`;
    const { child, done } = start(process.execPath, ['--input-type=module', '-e', source], { env });
    child.stdout.on('data', (text) => /401/.test(text) && mount('token', `${cluster.api.token}\n`));
    const result = await done;
    expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/HTTP 401.*\nminted\n$/s) });
    expect(result.stdout + result.stderr).not.toContain('hunter2');
  });

  test('a pod without its account is told so, and a URL gets nothing from the pod', async () => {
    const { stdout } = await runScript(
      `import { kubernetesLease } from 'flakepool';
      import { ApiClient } from './dist/lease/stores/compare-and-set/kubernetes-api.js';
      const api = { url: '${cluster.url}', namespace: 'ids', ca: ${JSON.stringify(cluster.ca)} };
      const awake = setInterval(() => {}, 1000);
      console.log((await new ApiClient(api).request('GET', '${leasesOf('ids')}')).body.message);
      clearInterval(awake);
      try { kubernetesLease() } catch (error) { console.log(error.message) }`,
      podWith({ token: cluster.api.token }),
    );
    expect(stdout).toMatch(/system:anonymous.*\n.*automountServiceAccountToken/);
  });

  test('leases clear frees a bound in the future, under the Role', async () => {
    const api = await cluster.install('clearing');
    const store = storeOf(kubernetesLease({ api }), { namespace: 'orders', family: familyOf(layouts.snowflake) });
    await store.send(take('a', ['7'], 100));
    await store.send(release('a', ['7'], [Date.now() + 86_400_000]));
    const pod = podWith({ namespace: 'clearing', token: api.token });
    const cli = (...args) => runCli([...args, '--store', 'kubernetes:', '--namespace', 'orders'], pod);
    expect(await cli('leases')).toMatchObject({ code: 0, stdout: expect.stringMatching(/\b7\b.*future/) });
    expect(await cli('leases', 'clear', '7', '--yes')).toMatchObject({ code: 0 });
    expect(await cli('generate', '-n', '1', '--worker-ids', '7')).toMatchObject({ code: 0 });
  });

  test("the manifest's three pods serve different worker IDs, and their records outlive them", async () => {
    await cluster.install('shop');
    own(await cluster.startControllers());
    const podsPath = '/api/v1/namespaces/shop/pods';
    const pods = await soon(async () => {
      const { items } = await cluster.admin('GET', podsPath);
      expect(items).toHaveLength(3);
      return items;
    });
    const workerIds = await Promise.all(
      pods.map(
        async ({
          metadata,
          spec: {
            containers: [{ args, ports, readinessProbe }],
          },
        }) => {
          const { env } = podWith({ namespace: 'shop', token: await cluster.tokenFor('shop', metadata.name) });
          const port = await freePort();
          const local = { '0.0.0.0': '127.0.0.1', [ports[0].containerPort]: String(port) };
          const { child, done } = start(process.execPath, [cliPath, ...args.map((arg) => local[arg] ?? arg)], { env });
          const get = (path) => fetch(`http://127.0.0.1:${port}${path}`);
          try {
            await soon(async () => expect((await get(readinessProbe.httpGet.path)).status).toBe(200));
            const { ids } = await (await get('/ids')).json();
            return (await (await get(`/decode/${ids[0]}`)).json()).worker;
          } finally {
            child.kill('SIGKILL');
            await done;
          }
        },
      ),
    );
    expect(new Set(workerIds).size).toBe(3);
    const records = await namesAt(leasesOf('shop'));
    expect(records).toHaveLength(1 + 3 * 2);

    // This one shows that the garbage collector has run.
    const ownerReferences = pods.map(({ metadata: { name, uid } }) => ({ apiVersion: 'v1', kind: 'Pod', name, uid }));
    await cluster.admin('POST', leasesOf('shop'), { metadata: { name: 'owned', ownerReferences } });
    await cluster.admin('DELETE', '/apis/apps/v1/namespaces/shop/deployments/flakepool');
    await eventually(async () => !(await namesAt(leasesOf('shop'))).includes('owned'));
    expect(await namesAt(podsPath)).toEqual([]);
    expect(await namesAt(leasesOf('shop'))).toEqual(records);

    const { env } = podWith({ namespace: 'elsewhere', token: await cluster.tokenFor('shop') });
    const cli = (...args) => run(process.execPath, [cliPath, ...args, '--store', 'kubernetes:shop'], { env });
    const listed = JSON.parse((await cli('leases', '--json')).stdout);
    expect(listed.map(({ workerId }) => workerId)).toEqual(expect.arrayContaining(workerIds));
    expect(await cli('generate', '-n', '1')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\d+\n$/) });
  }, 120_000);
});

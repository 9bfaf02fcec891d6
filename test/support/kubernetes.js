// A real Kubernetes API server on etcd, on loopback, with the manual's manifest applied.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { condaBin } from './database-servers.js';
import { findProgram, freePort, makeDir, Server } from './servers.js';

const host = '127.0.0.1';
const startLimitMs = 55_000;
const [etcd, apiServer, controllers] = ['etcd', 'kube-apiserver', 'kube-controller-manager'].map((name) =>
  findProgram(name, [condaBin]),
);

export const hasKubernetes = [etcd, apiServer, controllers].every(Boolean);

export const manifest = readFileSync(new URL('../../docs/examples/kubernetes.yaml', import.meta.url), 'utf8');

async function until(what, holds) {
  for (const endMs = performance.now() + startLimitMs; !(await holds().catch(() => false)); await sleep(50)) {
    if (performance.now() > endMs) throw new Error(`Waited ${startLimitMs} ms for ${what}.`);
  }
}

async function startEtcd() {
  const dir = makeDir('etcd');
  const [url, peerUrl] = [`http://${host}:${await freePort()}`, `http://${host}:${await freePort()}`];
  const flags = {
    'data-dir': join(dir, 'data'),
    'listen-client-urls': url,
    'advertise-client-urls': url,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
    'heartbeat-interval': 20,
    'election-timeout': 200,
  };
  const ready = /ready to serve client requests/;
  return new Server({ url, dir, program: etcd, args: argsOf(flags), ready, crashSignal: 'SIGKILL' }).start();
}

const argsOf = (flags) => Object.entries(flags).map(([name, value]) => `--${name}=${value}`);

/** `api` is what `kubernetesLease` takes, for the manifest's service account in the namespace `ids`. */
export async function startKubernetes() {
  const cluster = new Cluster();
  try {
    await cluster.launch();
    cluster.api = await cluster.install('ids');
    return cluster;
  } catch (error) {
    await cluster.cleanup();
    throw error;
  }
}

class Cluster {
  #adminToken = randomUUID();
  #servers = [];

  async launch() {
    this.#servers.push(await startEtcd());
    const dir = makeDir('kubernetes');
    const port = await freePort();
    const keyFile = join(dir, 'accounts.key');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(keyFile, privateKey.export({ type: 'sec1', format: 'pem' }));
    writeFileSync(join(dir, 'tokens.csv'), `${this.#adminToken},admin,admin,system:masters\n`);
    Object.assign(this, { dir, port, url: `https://${host}:${port}` });
    const args = argsOf({
      'etcd-servers': this.#servers[0].url,
      'bind-address': host,
      'advertise-address': host,
      'secure-port': port,
      'cert-dir': dir,
      'token-auth-file': join(dir, 'tokens.csv'),
      'authorization-mode': 'RBAC',
      'service-account-issuer': this.url,
      'service-account-key-file': keyFile,
      'service-account-signing-key-file': keyFile,
      'service-cluster-ip-range': '10.0.0.0/24',
      'endpoint-reconciler-type': 'none',
    });
    const ready = /Serving securely/;
    this.#servers.push(new Server({ dir, program: apiServer, args, ready, crashSignal: 'SIGKILL' }));
    await this.start();
  }

  async start() {
    for (const server of this.#servers) await server.start();
    this.ca = readFileSync(join(this.dir, 'apiserver.crt'), 'utf8');
    await until('the API server', async () => (await this.#send('GET', '/readyz')).resume().statusCode === 200);
  }

  /** A crash of etcd and the API server. */
  async stop() {
    for (const server of this.#servers.toReversed()) await server.stop();
  }

  async restart() {
    await this.stop();
    await this.start();
  }

  pause() {
    this.#servers[1].pause();
  }

  /** The API server takes requests, and can finish no write. */
  pauseEtcd() {
    this.#servers[0].pause();
  }

  resume() {
    for (const server of this.#servers) server.resume();
  }

  async cleanup() {
    for (const server of this.#servers.toReversed()) await server.cleanup();
  }

  /** A request as the administrator. Text is sent as YAML to apply. It rejects at a refusal or a warning. */
  async admin(method, path, body) {
    const response = await this.#send(method, path, body);
    const answer = await json(response);
    const problem = response.statusCode >= 300 ? answer.message : response.headers.warning;
    if (problem) throw new Error(`${method} ${path}: ${problem}`);
    return answer;
  }

  /** Applies a manifest in a new namespace that enforces the strictest pod security, and gives an `api` for it. */
  async install(namespace, text = manifest) {
    const labels = Object.fromEntries(
      ['enforce', 'warn'].map((mode) => [`pod-security.kubernetes.io/${mode}`, 'restricted']),
    );
    await this.admin('POST', '/api/v1/namespaces', { metadata: { name: namespace, labels } });
    for (const object of text.split(/^---$/m)) {
      const [, version, kind, name] = /^apiVersion: (\S+)\nkind: (\S+)\nmetadata:\n {2}name: (\S+)/m.exec(object);
      const path = `/${version === 'v1' ? 'api' : 'apis'}/${version}/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
      await this.admin('PATCH', `${path}?fieldManager=test&fieldValidation=Strict`, object);
    }
    const user = `system:serviceaccount:${namespace}:flakepool`;
    const mayDo = async (verb) => {
      const spec = { user, resourceAttributes: { namespace, verb, group: 'coordination.k8s.io', resource: 'leases' } };
      return (await this.admin('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status.allowed;
    };
    await until('the Role', async () => (await mayDo('list')) || mayDo('create'));
    return { url: this.url, ca: this.ca, namespace, token: await this.tokenFor(namespace) };
  }

  /** With `pod`, the token ends when that pod does, like the one that a kubelet mounts. */
  async tokenFor(namespace, pod) {
    const spec = pod ? { boundObjectRef: { kind: 'Pod', apiVersion: 'v1', name: pod } } : {};
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/flakepool/token`;
    return (await this.admin('POST', path, { spec })).status.token;
  }

  /** The controllers that make a Deployment's pods and collect garbage. No node runs the pods. */
  startControllers() {
    const dir = makeDir('controllers');
    const config = {
      clusters: [
        { name: 'test', cluster: { server: this.url, 'certificate-authority': join(this.dir, 'apiserver.crt') } },
      ],
      users: [{ name: 'test', user: { token: this.#adminToken } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    };
    writeFileSync(join(dir, 'config'), JSON.stringify(config));
    const args = argsOf({
      kubeconfig: join(dir, 'config'),
      controllers: 'deployment,replicaset,garbagecollector',
      'leader-elect': false,
      'secure-port': 0,
    });
    return new Server({ dir, program: controllers, args, ready: /Starting/, crashSignal: 'SIGKILL' }).start();
  }

  async #send(method, path, body) {
    const isYaml = typeof body === 'string';
    const headers = {
      authorization: `Bearer ${this.#adminToken}`,
      'content-type': isYaml ? 'application/apply-patch+yaml' : 'application/json',
    };
    const sent = request(this.url + path, { method, headers, ca: this.ca });
    return (await once(sent.end(isYaml ? body : JSON.stringify(body)), 'response'))[0];
  }
}

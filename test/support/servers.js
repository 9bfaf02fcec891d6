// Real servers on loopback, in temporary directories, for vitest and for plain scripts.
//
//   const server = await startRedis();      // or startPostgres()
//   server.url; await server.stop(); await server.start(); await server.restart();
//   server.pause(); server.resume(); await server.cleanup();
//
// Guard tests with `describe.skipIf(!hasRedis)`. Importing this file says which programs are missing.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import {
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statfsSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const host = '127.0.0.1';
const startLimitMs = 40_000;
const exec = promisify(execFile);

export function findProgram(name, extraDirs = []) {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => b - a) : [];
  const dirs = [
    ...(process.env.PATH ?? '').split(delimiter),
    '/usr/sbin',
    ...extraDirs,
    ...versions.map((v) => join(debian, v, 'bin')),
  ];
  const path = dirs.map((dir) => join(dir, name)).find((candidate) => existsSync(candidate));
  if (!path) process.stderr.write(`${name} is not installed, so the tests that need it are skipped.\n`);
  return path;
}

const redisServer = findProgram('redis-server');
const postgres = findProgram('postgres');
const pgbouncer = findProgram('pgbouncer');

export const hasRedis = redisServer !== undefined;
export const hasPostgres = postgres !== undefined;
export const hasPgbouncer = hasPostgres && pgbouncer !== undefined;

/** Spawn options for a user without privileges: PostgreSQL refuses root, and root ignores permission bits. */
export function ordinaryUser() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/** Below the range that outgoing connections use, so that none takes it while its server restarts. */
export async function freePort() {
  for (;;) {
    const port = randomInt(11_000, 32_000);
    const probe = createServer().listen(port, host);
    try {
      await once(probe, 'listening');
      await promisify(probe.close).call(probe);
      return port;
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}

/** Where fsync costs nothing, if there is such a place with room. Only processes are ever killed, never the machine. */
function memoryDir() {
  const { bavail = 0, bsize = 0 } = existsSync('/dev/shm') ? statfsSync('/dev/shm') : {};
  return bavail * bsize > 4e9 ? '/dev/shm' : tmpdir();
}

export function makeDir(name, { uid, gid } = {}, parent = tmpdir()) {
  const dir = mkdtempSync(join(parent, `flakepool-${name}-`));
  if (uid !== undefined) chownSync(dir, uid, gid);
  return dir;
}

/** PostgreSQL's backends leave its process group, so they are found by their parent. */
function childrenOf(pid) {
  if (!existsSync('/proc')) return [];
  return readdirSync('/proc')
    .filter((entry) => {
      try {
        return /^\d+$/.test(entry) && readFileSync(`/proc/${entry}/status`, 'utf8').includes(`\nPPid:\t${pid}\n`);
      } catch {
        return false;
      }
    })
    .map(Number);
}

const servers = new Set();
process.on('exit', () => {
  for (const server of servers) server.abandon();
});

export class Server {
  #launch;
  #child;

  constructor({ url, port, dir, ...launch }) {
    Object.assign(this, { url, port, dir });
    this.#launch = launch;
    servers.add(this);
  }

  get #running() {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  /** Resolves once the server's own log says that it is ready. */
  async start() {
    if (this.#running) return this;
    const { program, args, user, ready, env } = this.#launch;
    const child = spawn(program, args, {
      ...user,
      cwd: this.dir,
      env: { LC_ALL: 'C', ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.#child = child;
    let log = '';
    for (const output of [child.stdout, child.stderr]) {
      output.unref().on('data', (text) => {
        log = (log + text).slice(-20_000);
      });
    }
    child.unref();
    for (const endMs = performance.now() + startLimitMs; !ready.test(log); await sleep(10)) {
      if (!this.#running || performance.now() > endMs) throw new Error(`${program} did not start:\n${log}`);
    }
    return this;
  }

  /** A crash: Redis saves nothing, and PostgreSQL recovers from its log. `clean` asks it to shut down instead. */
  async stop({ clean = false } = {}) {
    if (!this.#running) return;
    this.resume();
    this.#child.ref();
    this.#child.kill(clean ? 'SIGINT' : this.#launch.crashSignal);
    await once(this.#child, 'exit');
  }

  async restart(options) {
    await this.stop(options);
    await this.start();
  }

  /** The server keeps its connections and answers nothing. */
  pause() {
    this.#signalAll('SIGSTOP');
  }

  resume() {
    this.#signalAll('SIGCONT');
  }

  async cleanup() {
    await this.stop();
    this.abandon();
  }

  /** For a process that is exiting. */
  abandon() {
    servers.delete(this);
    if (this.#running) {
      this.resume();
      this.#child.kill(this.#launch.crashSignal);
    }
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }

  #signalAll(signal) {
    if (!this.#running) return;
    this.#child.kill(signal);
    for (const pid of childrenOf(this.#child.pid)) {
      try {
        process.kill(pid, signal);
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
  }
}

/**
 * By default it keeps nothing: it restarts empty, or from the snapshot of the last `await server.cli('save')`.
 * With `durable` it keeps every write. A lease without `durable: true` waits out a server that has just started.
 */
export async function startRedis({ durable = false, password, args = [] } = {}) {
  const port = await freePort();
  const dir = makeDir('redis', {}, memoryDir());
  const server = new Server({
    url: `redis://${password ? `:${encodeURIComponent(password)}@` : ''}${host}:${port}`,
    port,
    dir,
    program: redisServer,
    args: [
      ...['--bind', host, '--port', String(port), '--dir', dir, '--save', ''],
      ...(durable ? ['--appendonly', 'yes', '--appendfsync', 'always'] : []),
      ...(password ? ['--requirepass', password] : []),
      ...args,
    ],
    ready: /Ready to accept connections/,
    crashSignal: 'SIGKILL',
  });
  server.cli = async (...command) => {
    const env = password ? { REDISCLI_AUTH: password } : {};
    const cli = join(dirname(redisServer), 'redis-cli');
    return (await exec(cli, ['-h', host, '-p', String(port), ...command.map(String)], { env })).stdout.trim();
  };
  return server.start();
}

/** Three primaries. */
export async function startRedisCluster({ durable } = {}) {
  const slots = [
    [0, 5460],
    [5461, 10922],
    [10923, 16383],
  ];
  const nodes = [];
  for (const [first, last] of slots) {
    const busPort = await freePort();
    const node = await startRedis({ durable, args: ['--cluster-enabled', 'yes', '--cluster-port', String(busPort)] });
    await node.cli('cluster', 'addslotsrange', first, last);
    await node.cli('cluster', 'set-config-epoch', nodes.length + 1);
    for (const other of nodes) await other.cli('cluster', 'meet', host, node.port, busPort);
    nodes.push(node);
  }
  const endMs = performance.now() + startLimitMs;
  for (const node of nodes) {
    while (!(await node.cli('cluster', 'info')).includes('cluster_state:ok')) {
      if (performance.now() > endMs) throw new Error('The Redis Cluster did not form.');
      await sleep(100);
    }
  }
  return { nodes, cleanup: () => Promise.all(nodes.map((node) => node.cleanup())) };
}

/** The role `postgres` needs no password; any other role does. `settings` are those of postgresql.conf. One that sets `fsync` gets a real disk. */
export async function startPostgres({ settings = {}, env = {} } = {}) {
  const user = ordinaryUser();
  const dir = makeDir('postgres', user, settings.fsync ? tmpdir() : memoryDir());
  const data = join(dir, 'data');
  await exec(
    join(dirname(postgres), 'initdb'),
    ['-D', data, '-U', 'postgres', '-E', 'UTF8', '-A', 'trust', '--no-sync'],
    {
      ...user,
      cwd: dir,
      env: { LC_ALL: 'C' },
    },
  );
  writeFileSync(
    join(data, 'pg_hba.conf'),
    `host all postgres ${host}/32 trust\nhost all all ${host}/32 scram-sha-256\n`,
  );
  const port = await freePort();
  const all = {
    listen_addresses: host,
    port,
    unix_socket_directories: '',
    shared_buffers: '16MB',
    ...settings,
  };
  return new Server({
    url: `postgres://postgres@${host}:${port}/postgres`,
    port,
    dir,
    program: postgres,
    args: ['-D', data, ...Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`])],
    user,
    env,
    ready: /ready to accept connections/,
    crashSignal: 'SIGQUIT',
  }).start();
}

/** A transaction pooler with two connections to `database`, a server from `startPostgres`. */
export async function startPgbouncer(database) {
  const user = ordinaryUser();
  const dir = makeDir('pgbouncer', user);
  const port = await freePort();
  const config = join(dir, 'pgbouncer.ini');
  writeFileSync(
    config,
    `[databases]
postgres = host=${host} port=${database.port} user=postgres
[pgbouncer]
listen_addr = ${host}
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
`,
  );
  return new Server({
    url: `postgres://postgres@${host}:${port}/postgres`,
    port,
    dir,
    program: pgbouncer,
    args: [config],
    user,
    ready: /process up/,
    crashSignal: 'SIGKILL',
  }).start();
}

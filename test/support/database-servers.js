// MariaDB and MongoDB, started as servers.js starts the others.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import mysql from 'mysql2/promise';
import { findProgram, freePort, makeDir, ordinaryUser, Server } from './servers.js';

/** Where .ci/run puts the programs that come from conda-forge. */
export const condaBin = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'flakepool/servers/bin');

const host = '127.0.0.1';
const mariadbd = findProgram('mariadbd');
const mongod = findProgram('mongod', [condaBin]);

export const hasMariadb = mariadbd !== undefined;
export const hasMongo = mongod !== undefined;

/** `root` needs no password, and the URL names the empty database `app`, whose collation ignores case. */
export async function startMariadb({ args = [] } = {}) {
  const user = ordinaryUser();
  const dir = makeDir('mariadb', user);
  const port = await freePort();
  // Only the process is ever killed, never the machine, so what it has written is kept without fsync.
  const shared = [
    ...['--no-defaults', `--datadir=${dir}/data`, `--tmpdir=${dir}`, '--skip-name-resolve'],
    ...['--innodb-log-file-size=8M', '--innodb-buffer-pool-size=16M', '--innodb-flush-method=fsync', '--debug-no-sync'],
  ];
  writeFileSync(join(dir, 'init.sql'), 'CREATE DATABASE IF NOT EXISTS app COLLATE utf8mb4_general_ci;\n');
  await promisify(execFile)(
    findProgram('mariadb-install-db'),
    [...shared, '--auth-root-authentication-method=normal', '--skip-test-db'],
    { ...user, cwd: dir },
  );
  return new Server({
    url: `mysql://root@${host}:${port}/app`,
    port,
    dir,
    program: mariadbd,
    args: [
      ...shared,
      `--bind-address=${host}`,
      `--port=${port}`,
      `--socket=${dir}/socket`,
      `--init-file=${dir}/init.sql`,
      ...args,
    ],
    user,
    ready: /ready for connections/,
    crashSignal: 'SIGKILL',
  }).start();
}

/** Gives the URL of a new database on a server from `startMariadb`. */
export async function newMysqlDatabase(server, name) {
  const connection = await mysql.createConnection(server.url);
  await connection.query('CREATE DATABASE ??', [name]);
  await connection.end();
  return new URL(name, server.url).href;
}

export async function startMongo({ args = [] } = {}) {
  const dir = makeDir('mongo');
  const port = await freePort();
  return new Server({
    url: `mongodb://${host}:${port}/app`,
    port,
    dir,
    program: mongod,
    args: [
      ...['--bind_ip', host, '--port', String(port), '--dbpath', dir, '--nounixsocket', '--quiet'],
      ...['--wiredTigerCacheSizeGB', '0.25', '--setParameter', 'diagnosticDataCollectionEnabled=false'],
      ...args,
    ],
    ready: /Waiting for connections/,
    crashSignal: 'SIGKILL',
  }).start();
}

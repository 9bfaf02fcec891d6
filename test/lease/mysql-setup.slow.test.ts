// How a MySQL lease meets its server's setup: a failover, its durability, TLS and its dialect.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { createPool, mysqlLease } from '../../dist/index.js';
import { blocksIn, textOf } from '../docs/pages.js';
import { hasMariadb, startMariadb } from '../support/database-servers.js';
import { clashesAmong, eventually, underLoad } from '../support/load.js';
import { runCli } from '../support/process.js';
import { makeDir } from '../support/servers.js';
import { connect, failureOf, held, ownerUntil, read, recordsAfter, renew, storeOf, take } from '../support/stores.js';

const own = ownerUntil(afterEach);
const manualFlags = blocksIn(textOf('docs/stores.md'))
  .find(({ language }) => language === 'ini')
  .code.trim()
  .split('\n')
  .map((line) => `--${line.replaceAll(' ', '')}`);
const poolOn = (url, options) => own(connect.mysql2(url, options)).client;

/** `intercept(sql)` is awaited before each statement, and may throw in the server's place. */
function intercepted(pool, intercept) {
  const getConnection = async () => {
    const connection = await pool.getConnection();
    const query = async (options) => {
      await intercept(options.sql);
      return connection.query(options);
    };
    return { query, release: () => connection.release(), destroy: () => connection.destroy() };
  };
  return { pool: pool.pool, getConnection };
}

describe.skipIf(!hasMariadb)("on a primary with the manual's settings", () => {
  const ownForAll = ownerUntil(afterAll);
  let server;
  let admin;
  let certificate;
  beforeAll(async () => {
    const dir = makeDir('tls');
    chmodSync(dir, 0o755);
    const key = join(dir, 'key.pem');
    certificate = join(dir, 'certificate.pem');
    const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=db -addext subjectAltName=IP:127.0.0.1'.split(' ');
    execFileSync('openssl', [...request, '-keyout', key, '-out', certificate], { stdio: 'ignore' });
    chmodSync(key, 0o644);
    ownForAll({ close: () => rmSync(dir, { recursive: true }) });
    const tls = [`--ssl-key=${key}`, `--ssl-cert=${certificate}`];
    server = ownForAll(await startMariadb({ args: ['--log-bin=log', '--server-id=1', ...manualFlags, ...tls] }));
    admin = ownForAll(connect.mysql2(server.url)).client;
  });
  afterEach(() => admin.query('SET GLOBAL read_only = 0, sync_binlog = 1, innodb_flush_log_at_trx_commit = 1'));

  test("the manual's failover repeats no ID, though a pool with SUPER stays on the old primary", async () => {
    const replica = own(await startMariadb({ args: ['--server-id=2', '--read-only', ...manualFlags] }));
    const successor = poolOn(replica.url);
    await successor.query(
      `CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ${server.port}, MASTER_USER = 'root'`,
    );
    await successor.query('START SLAVE');
    const join = ({ url }) =>
      own(underLoad({ workerIds: mysqlLease(poolOn(url), { among: '7', ttlMs: 900 }), threads: 0, timeoutMs: 300 }));
    const position = async () => (await admin.query('SHOW MASTER STATUS'))[0][0];
    const stayer = join(server);
    await stayer.mintsAfter(Date.now() + 500);

    await admin.query('SET GLOBAL read_only = 1');
    const demotedAt = await position();
    await successor.query('SELECT MASTER_POS_WAIT(?, ?, 30)', [demotedAt.File, demotedAt.Position]);
    await successor.query('STOP SLAVE');
    await successor.query('SET GLOBAL read_only = 0');
    const newcomer = join(replica);
    await newcomer.mintsAfter(0);
    await newcomer.mintsAfter(Date.now() + 500);

    // Every ID of several ticks, from each pool that will still give them.
    await Promise.all(
      [stayer, newcomer].map(({ pool, batches }) =>
        pool.take(400_000).then(
          (ids) => batches.push(ids),
          () => {},
        ),
      ),
    );
    expect(clashesAmong(stayer.batches, newcomer.batches)).toMatchObject({ repeats: 0, sharedRuns: 0 });
    expect(stayer.pool.health().ok).toBe(false);
    await eventually(() =>
      stayer.warnings.some(({ message }) => /read-only.*point the pool at a primary/.test(message)),
    );
  });

  test('nothing is written on a read-only server, and a write during which it became one does not count', async () => {
    let beforeUpdate;
    const store = storeOf(
      mysqlLease(intercepted(poolOn(server.url), (sql) => /SET value/.test(sql) && beforeUpdate?.())),
    );
    await store.send(take('a', ['1'], 100));
    beforeUpdate = () => admin.query('SET GLOBAL read_only = 1');
    expect((await failureOf(store.send(renew('a', ['1'], 200)))).wayOut).toMatch(/failover/);
    expect(await recordsAfter(store, read('1'))).toEqual([held('a', 200)]);
    expect((await failureOf(store.send(renew('a', ['1'], 300)))).wayOut).toMatch(/failover/);
    expect(await recordsAfter(store, read('1'))).toEqual([held('a', 200)]);
  });

  test.each([
    ['sync_binlog = 1', []],
    ['sync_binlog = 0', [/with sync_binlog = 0, so/]],
    ['innodb_flush_log_at_trx_commit = 2', [/with innodb_flush_log_at_trx_commit = 2, so/]],
    ['innodb_flush_log_at_trx_commit = 0, sync_binlog = 100', [/commit = 0 and sync_binlog = 100, so/]],
  ])('with %s, a pool warns of %s', async (settings, messages) => {
    await admin.query(`SET GLOBAL ${settings}`);
    const workerIds = mysqlLease(poolOn(server.url), { namespace: settings });
    const warnings = [];
    await (await createPool({ workerIds, onWarning: (warning) => warnings.push(warning) })).close();
    expect(warnings).toMatchObject(
      messages.map((message) => ({ reason: 'store-not-durable', message: expect.stringMatching(message) })),
    );
  });

  test('a server that shows no settings, and knows only the plain COMMIT, holds leases', async () => {
    const refuse = (sql) => {
      if (!/@@|VARIABLES|CHAIN/.test(sql)) return;
      throw Object.assign(new Error('syntax error'), { code: 'ER_PARSE_ERROR', sqlState: '42000' });
    };
    const store = storeOf(mysqlLease(intercepted(poolOn(server.url), refuse)));
    expect(await store.send(read('1'))).toMatchObject({ records: [undefined] });
    await store.send(take('a', ['1'], 100));
    expect(await recordsAfter(store, renew('a', ['1'], 200))).toEqual([held('a', 200)]);
  });

  test.each([0, 1])('where COMMIT chains and autocommit is %i, no transaction is left open', async (autocommit) => {
    const pool = poolOn(server.url, { connectionLimit: 1 });
    await pool.query(`SET completion_type = CHAIN, autocommit = ${autocommit}`);
    const store = storeOf(mysqlLease(pool));
    for (const request of [read('1'), take('a', ['1'], 100)]) {
      await store.send(request);
      expect((await pool.query('SELECT @@in_transaction AS open'))[0]).toEqual([{ open: 0 }]);
    }
  });

  test.each([
    ['127.0.0.1', 'ssl=true', true, /^$/],
    ['127.0.0.1', 'ssl={}', true, /^$/],
    ['127.0.0.1', 'ssl=true', false, /self.signed.*NODE_EXTRA_CA_CERTS/],
    ['localhost', 'ssl=true', true, /does not match.*"verifyIdentity":false/],
    ['localhost', 'ssl={}', true, /does not match.*"verifyIdentity":false/],
    ['localhost', 'ssl={"verifyIdentity":false}', true, /^$/],
    ['127.0.0.1', 'ssl=required', true, /ssl=true/],
  ])('--store at %s with %s, where trust in the authority is %s, says %s', async (host, query, trusts, said) => {
    const store = `mysql://root@${host}:${server.port}/app?${query}`;
    const env = trusts ? { NODE_EXTRA_CA_CERTS: certificate } : {};
    const { code, stderr } = await runCli(['generate', '-n', '1', '--store', store], { env });
    expect(stderr).toMatch(said);
    expect(code === 0).toBe(stderr === '');
  });
});

import { invalidOption } from '../../../checks.js';
import { defineLease, type Lease, type LeaseOptions, storePlace } from '../../lease.js';
import { wrongClient } from '../../protocol/store-errors.js';
import { type Advice, clientPoolExhausted } from '../advice.js';
import { type Durability, notDurable } from '../durability.js';
import type { SelectiveStore } from './checked-store.js';
import { adaptedKind } from './custom.js';
import { headerKey } from './entry.js';
import { type MysqlPromisePool, mysqlStatements, notShown } from './mysql-statements.js';

/** A pool of `mysql2` or `mysql2/promise`. Only what is used is named, so the package need not be installed. */
export type MysqlPool = MysqlPromisePool | { promise(): MysqlPromisePool };

const name = 'MySQL';
const seeManual = 'as under "MySQL and MariaDB" in the manual of stores';

const advice: readonly Advice[] = [
  [/^ER_((DB)?ACCESS_DENIED|BAD_DB)/, "Check the pool's database, user and password."],
  [/^ER_(TABLE|COLUMN)ACCESS_DENIED/, `Create the table and grant SELECT, INSERT and UPDATE on it, ${seeManual}.`],
  [/^ER_(BAD_FIELD|DATA_TOO_LONG|NO_DEFAULT)/, `Check that flakepool_entries is ${seeManual}.`],
  [/Pool is closed/, 'Close the ID pool before ending the mysql2 pool.'],
  [/No connections available/, 'Give the lease a pool with waitForConnections: true.', 'passing'],
  [
    /^(ER_LOCK_WAIT_TIMEOUT|STILL_WAITING)/,
    'Something such as a backup has locked flakepool_entries: find it with SHOW PROCESSLIST, and let it finish or end it.',
    'passing',
  ],
  [/not match certificate/, 'Use the name that the certificate has, or accept any with ssl={"verifyIdentity":false}.'],
  [
    /^HANDSHAKE_SSL_ERROR.*certificate/,
    "Check the server's certificate. Name a private authority in NODE_EXTRA_CA_CERTS.",
  ],
  [/read.only/i, 'Unless a failover is under way, point the pool at a primary that takes writes.', 'passing'],
  [/^ER_(CON_COUNT|TOO_MANY_USER_CONN|USER_LIMIT)/, "Raise the server's limit, or lower connectionLimit.", 'passing'],
  [/^ER_(RECORD_FILE|DISK)_FULL/, "Free some space on the server's disk.", 'passing'],
];

/** Keeps apart the pools that share a database of MySQL or MariaDB. The `mysql2` pool stays the caller's to end. */
export function mysqlLease(pool: MysqlPool, options: LeaseOptions = {}): Lease {
  // A single connection will not do: a lease written inside the caller's transaction could be rolled back.
  const promised = typeof Object(pool).promise === 'function' ? Object(pool).promise() : pool;
  const config = promised?.pool?.config?.connectionConfig;
  if (typeof promised?.getConnection !== 'function' || !config) {
    throw wrongClient('mysqlLease', 'a pool from the createPool of mysql2 (a connection will not do)', pool);
  }
  const { host, port, socketPath, stream, database } = config;
  if (!database) throw invalidOption('mysqlLease needs a pool that names its database. Add one to its URL or options.');
  const place = storePlace(pool, [host, port, socketPath, stream, database]);
  return defineLease(adaptedKind('mysqlLease', mysqlStore(promised, database), place), options);
}

export function mysqlStore(pool: MysqlPromisePool, database: string): SelectiveStore {
  // Named in full: a USE that the application ran on one connection would lead to a second table.
  const table = `\`${database.replaceAll('`', '``')}\`.flakepool_entries`;
  // Binary columns, since most collations ignore case and trailing spaces.
  const createTable = `CREATE TABLE IF NOT EXISTS ${table} (
    namespace VARBINARY(192) NOT NULL, name VARBINARY(32) NOT NULL, value VARBINARY(512) NOT NULL,
    writes BIGINT NOT NULL DEFAULT 1, PRIMARY KEY (namespace, name)) ENGINE = InnoDB`;
  const statements = mysqlStatements(pool);

  return {
    name,
    advice,
    connectionLimit: Object(pool).pool?.config?.connectionLimit,
    list(namespace, keys) {
      const selected = keys ? ` AND name IN (${keys.map(hex)})` : '';
      return statements.read(`SELECT name, value FROM ${table} WHERE namespace = ${hex(namespace)}${selected}`, [
        noTable,
      ]);
    },
    async compareAndSet(namespace, key, expected, value) {
      if (expected === undefined) {
        const insert = `INSERT INTO ${table} (namespace, name, value) VALUES (${[namespace, key, value].map(hex)})`;
        const result = await statements.write(insert, [duplicate, noTable]);
        if (result !== noTable) return result !== duplicate;
        await statements.write(createTable);
        return (await statements.write(insert, [duplicate])) !== duplicate;
      }
      // A client counts either the rows matched or those changed. With `writes`, each row that matches changes.
      const update = `UPDATE ${table} SET value = ${hex(value)}, writes = writes + 1
        WHERE namespace = ${hex(namespace)} AND name = ${hex(key)} AND value = ${hex(expected)}`;
      return Object(await statements.write(update, [noTable])).affectedRows === 1;
    },
    async now() {
      return Number(
        await statements.read("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000"),
      );
    },
    async namespaces() {
      return (await statements.read(`SELECT namespace FROM ${table} WHERE name = ${hex(headerKey)}`, [noTable])).flat();
    },
    async readDurability() {
      const variables = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('${flushSetting}', 'log_bin', 'sync_binlog')`;
      const engine = `SELECT 'engine', ENGINE FROM information_schema.TABLES
        WHERE TABLE_SCHEMA = ${hex(database)} AND TABLE_NAME = 'flakepool_entries'`;
      const rows = [...(await statements.read(variables, notShown)), ...(await statements.read(engine, notShown))];
      return durabilityOf(new Map(rows));
    },
    explainSilence() {
      // A lease also waits for a connection that is being made, and then the server is the cause.
      const isQueued = Object(pool).pool?._connectionQueue?.length > 0;
      return isQueued && statements.hasNoConnection() ? clientPoolExhausted('mysql2 pool') : undefined;
    },
  };
}

function durabilityOf(settings: ReadonlyMap<string, string>): Durability {
  const engine = settings.get('engine') ?? '';
  if (/^(MEMORY|MyISAM)$/i.test(engine)) {
    const remedy = 'Run: ALTER TABLE flakepool_entries ENGINE = InnoDB';
    return notDurable(name, `keeps flakepool_entries in the ${engine} engine`, remedy);
  }
  const unsafe = [
    // MariaDB's 3 flushes too.
    ['0', '2'].includes(settings.get(flushSetting) ?? '1') && flushSetting,
    settings.get('log_bin') === 'ON' && (settings.get('sync_binlog') ?? '1') !== '1' && 'sync_binlog',
  ].flatMap((setting) => (setting ? `${setting} = ${settings.get(setting)}` : []));
  if (unsafe.length === 0) return {};
  return notDurable(name, `runs with ${unsafe.join(' and ')}`, `Set ${unsafe.length > 1 ? 'both' : 'it'} to 1.`);
}

const flushSetting = 'innodb_flush_log_at_trx_commit';
const noTable = 'ER_NO_SUCH_TABLE';
const duplicate = 'ER_DUP_ENTRY';

/** Means the same bytes under every SQL mode and character set. */
const hex = (text: string) => `X'${Buffer.from(text).toString('hex')}'`;

import { invalidOption } from '../../checks.js';
import { type Advice, withAdvice } from '../advice.js';
import type { Lease, LeaseOptions } from '../lease.js';
import { placeOf } from '../place.js';
import { wrongClient } from '../store-errors.js';
import { callLimitMs, type SelectiveStore } from './checked-store.js';
import { adaptedLease } from './custom.js';

interface MysqlConnection {
  query(options: { sql: string }): Promise<[unknown, unknown]>;
  release(): void;
  destroy(): void;
}

interface MysqlPromisePool {
  getConnection(): Promise<MysqlConnection>;
}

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
  [/read.only/i, 'Unless a failover is under way, point the pool at a primary that takes writes.', 'passing'],
  [/^ER_(CON_COUNT|TOO_MANY_USER_CONN|USER_LIMIT)/, "Raise the server's limit, or lower connectionLimit.", 'passing'],
  [/^ER_(RECORD_FILE|DISK)_FULL/, "Free some space on the server's disk.", 'passing'],
];

const querySettings = {
  // Rows arrive as arrays of text, whatever the application has set.
  rowsAsArray: true,
  nestTables: false,
  typeCast: (field: { string(encoding: string): string | null }) => field.string('utf8'),
  timeout: callLimitMs,
};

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
  return adaptedLease(
    {
      name: 'mysqlLease',
      store: mysqlStore(promised, database),
      place: placeOf(pool, [host, port, socketPath, stream, database]),
      explain: (error) => withAdvice(name, advice, error),
    },
    options,
  );
}

export function mysqlStore(pool: MysqlPromisePool, database: string): SelectiveStore {
  // Named in full: a USE that the application ran on one connection would lead to a second table.
  const table = `\`${database.replaceAll('`', '``')}\`.flakepool_entries`;
  // Binary columns, since most collations ignore case and trailing spaces.
  const createTable = `CREATE TABLE IF NOT EXISTS ${table} (
    namespace VARBINARY(192) NOT NULL, name VARBINARY(32) NOT NULL, value VARBINARY(512) NOT NULL,
    writes BIGINT NOT NULL DEFAULT 1, PRIMARY KEY (namespace, name)) ENGINE = InnoDB`;
  const run = (sql: string, ...expectedCodes: string[]) => runAndCommit(pool, sql, expectedCodes);

  return {
    name,
    async list(namespace, keys) {
      const selected = keys ? ` AND name IN (${keys.map(hex)})` : '';
      const rows = await run(
        `SELECT name, value FROM ${table} WHERE namespace = ${hex(namespace)}${selected}`,
        noTable,
      );
      return rows === noTable ? [] : (rows as [string, string][]);
    },
    async compareAndSet(namespace, key, expected, value) {
      if (expected === undefined) {
        const insert = `INSERT INTO ${table} (namespace, name, value) VALUES (${[namespace, key, value].map(hex)})`;
        const result = await run(insert, duplicate, noTable);
        if (result !== noTable) return result !== duplicate;
        await run(createTable);
        return (await run(insert, duplicate)) !== duplicate;
      }
      // A client counts either the rows matched or those changed. With `writes`, each row that matches changes.
      const result = await run(
        `UPDATE ${table} SET value = ${hex(value)}, writes = writes + 1
        WHERE namespace = ${hex(namespace)} AND name = ${hex(key)} AND value = ${hex(expected)}`,
        noTable,
      );
      return Object(result).affectedRows === 1;
    },
    async now() {
      return Number(await run("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000"));
    },
  };
}

const noTable = 'ER_NO_SUCH_TABLE';
const duplicate = 'ER_DUP_ENTRY';
const inTransactionFlag = 1;

/** Means the same bytes under every SQL mode and character set. */
const hex = (text: string) => `X'${Buffer.from(text).toString('hex')}'`;

/** Gives the statement's result, or the code of its error if that is one of `expectedCodes`. */
async function runAndCommit(pool: MysqlPromisePool, sql: string, expectedCodes: readonly string[]): Promise<unknown> {
  const connection = await pool.getConnection();
  try {
    const [result] = await connection.query({ sql, ...querySettings }).catch((error) => {
      if (expectedCodes.includes(error?.code)) return [error.code];
      throw error;
    });
    // With autocommit off, a write would not be durable, and a read would keep its snapshot. Only a write's result
    // says whether a transaction is open.
    const { serverStatus = inTransactionFlag } = Object(result);
    if (serverStatus & inTransactionFlag) await connection.query({ sql: 'COMMIT AND NO CHAIN', ...querySettings });
    connection.release();
    return result;
  } catch (error) {
    // It may have hung, or lead to a server that has been demoted.
    connection.destroy();
    throw error;
  }
}

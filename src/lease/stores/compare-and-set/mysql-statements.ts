// Runs statements on a mysql2 pool that may be the application's, and leaves nothing behind there or on the server.
import { callLimitMs } from './checked-store.js';

interface MysqlConnection {
  readonly threadId?: number | null;
  query(options: { sql: string }): Promise<[unknown, unknown]>;
  release(): void;
  destroy(): void;
}

export interface MysqlPromisePool {
  getConnection(): Promise<MysqlConnection>;
}

/** Gives the statement's result, or the code of its error if that is one of `expectedCodes`. */
type Query = (sql: string, expectedCodes?: readonly string[]) => Promise<unknown>;

/** How MySQL's relatives answer what they do not offer. */
const unsupported = ['ER_PARSE_ERROR', 'ER_UNKNOWN_SYSTEM_VARIABLE', 'ER_NOT_SUPPORTED_YET', 'ER_UNKNOWN_ERROR'];
/** How they answer a question about the server that they will not answer. */
export const notShown = [
  ...unsupported,
  'ER_UNKNOWN_TABLE',
  'ER_TABLEACCESS_DENIED_ERROR',
  'ER_SPECIFIC_ACCESS_DENIED_ERROR',
];

const querySettings = {
  // Rows arrive as arrays of text, whatever the application has set.
  rowsAsArray: true,
  nestTables: false,
  typeCast: (field: { string(encoding: string): string | null }) => field.string('utf8'),
  timeout: callLimitMs,
};

const inTransactionFlag = 1;
const lockLimitSeconds = 2;

export function mysqlStatements(pool: MysqlPromisePool) {
  /** The server's threads whose statements timed out here. Dropping a connection does not end its wait. */
  const abandoned = new Set<number>();
  let running = 0;

  /** Gives no rows where the statement meets an expected error. */
  async function read(sql: string, expectedCodes?: readonly string[]): Promise<[string, string][]> {
    const result = await onConnection((query) => runAndCommit(query, withLockLimit(sql), expectedCodes));
    return Array.isArray(result) ? result : [];
  }

  /**
   * `read_only` exempts users with SUPER. The first check keeps a write off a server that has been demoted, and the
   * second keeps one from counting that its successor may never have had.
   */
  function write(sql: string, expectedCodes?: readonly string[]): Promise<unknown> {
    return onConnection(async (query) => {
      await checkPrimary(query);
      const result = await runAndCommit(query, withLockLimit(sql), expectedCodes);
      await checkPrimary(query);
      return result;
    });
  }

  async function onConnection(use: (query: Query) => Promise<unknown>): Promise<unknown> {
    const connection = await pool.getConnection();
    const query: Query = (sql, expectedCodes = []) =>
      connection.query({ sql, ...querySettings }).then(
        ([result]) => result,
        (error) => (expectedCodes.includes(error?.code) ? error.code : Promise.reject(error)),
      );
    running++;
    try {
      if (abandoned.size > 0) await checkNoneWaits(query);
      const result = await use(query);
      connection.release();
      return result;
    } catch (error) {
      const { code } = Object(error);
      if (code === 'PROTOCOL_SEQUENCE_TIMEOUT') abandoned.add(Number(connection.threadId));
      // After any other failure it may have hung, or lead to a server that has been demoted.
      if (code === 'STILL_WAITING') connection.release();
      else connection.destroy();
      throw error;
    } finally {
      running--;
    }
  }

  /** Sending more would use up the server's connections, a few at each timeout. */
  async function checkNoneWaits(query: Query): Promise<void> {
    const threads = [...abandoned];
    const select = `SELECT ID FROM information_schema.PROCESSLIST
      WHERE ID IN (${threads}) AND ID <> CONNECTION_ID() AND INFO LIKE '%flakepool_entries%'`;
    const waiting = await runAndCommit(query, select, notShown);
    if (Array.isArray(waiting) && waiting.length > 0) {
      throw Object.assign(new Error('an earlier statement is still waiting on the server'), { code: 'STILL_WAITING' });
    }
    for (const thread of threads) abandoned.delete(thread);
  }

  return { read, write, hasNoConnection: () => running === 0 };
}

/** Has the server give up waiting for a lock. Each comment is for one kind of server, and the others ignore it. */
function withLockLimit(sql: string): string {
  const limit = `lock_wait_timeout = ${lockLimitSeconds}`;
  const limited = `/*M! SET STATEMENT ${limit}, innodb_${limit} FOR */ $& /*+ SET_VAR(${limit}) */`;
  return sql.replace(/^(SELECT|INSERT|UPDATE)/, limited);
}

/** With autocommit off, a write would not be durable, and a read would keep its snapshot. */
async function runAndCommit(query: Query, sql: string, expectedCodes?: readonly string[]): Promise<unknown> {
  // Only a write's result says whether a transaction is open.
  const mayBeOpen = (result: unknown) => (Object(result).serverStatus ?? inTransactionFlag) & inTransactionFlag;
  const result = await query(sql, expectedCodes);
  // Not every relative of MySQL knows the longer form, which only completion_type = CHAIN needs.
  if (mayBeOpen(result) && mayBeOpen(await query('COMMIT'))) await query('COMMIT AND NO CHAIN');
  return result;
}

async function checkPrimary(query: Query): Promise<void> {
  // It locks nothing, but a proxy that sends reads to replicas sends FOR UPDATE where it sends writes.
  const rows = await query('SELECT @@global.read_only FOR UPDATE', unsupported);
  if (Array.isArray(rows) && !['0', 'OFF'].includes(String(rows))) throw new Error('the server is read-only');
}

// One way to run transactions through either PostgreSQL package. The types name only what is used, so neither need be
// installed.
//
// A transaction that spans round trips would let a stopped process hold its row locks for ever, so none does.

import { storePlace } from '../../lease.js';
import { PassingFailure, wrongClient } from '../../protocol/store-errors.js';
import { clientPoolExhausted } from '../advice.js';

/** A `pg.Pool`. */
export interface PostgresPool {
  readonly totalCount: number;
  query(config: { text: string }): Promise<unknown>;
  on(event: 'error', listener: () => void): unknown;
  listenerCount(event: 'error'): number;
}

/** The `sql` that the `postgres` package (postgres.js) makes. */
export interface PostgresSql {
  readonly end: unknown;
  readonly begin: unknown;
  unsafe(text: string): { raw(): PromiseLike<unknown> };
}

export interface PostgresClient {
  readonly place: unknown;
  /** Commits each text as a transaction, in order. Gives the `reply` of every row that they select. */
  run(transactions: readonly string[]): Promise<string[]>;
  /** Gives the reason if every request that is under way is still waiting for a connection. */
  explainSilence(): Error | undefined;
}

// Whatever the session's defaults: rivals wait instead of failing, not for long, and a commit is flushed.
const settings = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL synchronous_commit = on;
SET LOCAL lock_timeout = '5s';`;

/** A single connection will not do: a lease written inside the caller's transaction could be rolled back. */
export function postgresClientOf(given: PostgresPool | PostgresSql): PostgresClient {
  const { totalCount, query, on, listenerCount, unsafe, begin, end, savepoint, release } = Object(given);
  const allFunctions = (...members: unknown[]) => members.every((member) => typeof member === 'function');
  if (typeof totalCount === 'number' && allFunctions(query, on, listenerCount)) return overPg(given as PostgresPool);
  if (allFunctions(given, unsafe, begin, end) && !savepoint && !release) return overPostgresJs(given as PostgresSql);
  const wanted = "a pg.Pool (a pg.Client will not do) or the sql of postgres.js (a transaction's will not do)";
  throw wrongClient('postgresLease', wanted, given);
}

const pgQuerySettings = {
  // Replies arrive as the server wrote them, whatever parsers the application has set.
  types: { getTypeParser: () => String },
  // Long after the holder has given up: a connection that hangs must not keep its place in the caller's pool.
  query_timeout: 10_000,
};

/** The pool drops a connection whose query failed, so it keeps no aborted transaction and no demoted server. */
function overPg(pool: PostgresPool): PostgresClient {
  // Renewals leave a connection idle. If that dies, the pool drops it and emits an error, fatal where nobody listens.
  if (pool.listenerCount('error') === 0) pool.on('error', () => {});
  const { connectionString, host, port, database, user, options, stream } = Object(Object(pool).options);
  let pending = 0;
  return {
    place: storePlace(pool, [withoutPassword(connectionString), host, port, database, user, options, stream]),
    async run(transactions) {
      const text = transactions.map((statements) => `BEGIN;\n${settings}\n${statements};\nCOMMIT;`).join('\n');
      pending++;
      const results = (await pool.query({ text, ...pgQuerySettings }).finally(() => pending--)) as {
        rows: { reply?: string }[];
      }[];
      return results.flatMap(({ rows }) => rows.flatMap(({ reply }) => reply ?? []));
    },
    explainSilence() {
      const { waitingCount, idleCount } = Object(pool);
      return pending > 0 && waitingCount >= pending && idleCount === 0 ? clientPoolExhausted('pg.Pool') : undefined;
    },
  };
}

function withoutPassword(url: unknown): unknown {
  return typeof url === 'string' ? url.replace(/(\/\/[^:/]*):.*@/s, '$1@').replace(/(password=)[^&]*/g, '$1') : url;
}

/** postgres.js refuses BEGIN, but the statements of one message are a transaction without it. */
function overPostgresJs(sql: PostgresSql): PostgresClient {
  const { host, port, path, database, user, connection, socket } = Object(Object(sql).options);
  // With `max: 1` the application may have begun a transaction by hand, and may yet roll it back.
  const nested = 'nested';
  const preamble = `${settings}\nSELECT '${nested}' WHERE now() <> statement_timestamp();`;
  const pending = new Set<unknown>();
  return {
    place: storePlace(sql, [host, port, path, database, user, connection?.search_path, connection?.options, socket]),
    async run(transactions) {
      const replies: string[] = [];
      for (const statements of transactions) {
        // Raw rows escape the application's parsers and transforms.
        const query = sql.unsafe(`${preamble}\n${statements}`).raw();
        pending.add(query);
        const results = await Promise.resolve(query).finally(() => pending.delete(query));
        replies.push(...[results].flat(3).map(String));
        if (replies.includes(nested)) throw new Error("the connection is inside the application's transaction");
      }
      return replies;
    },
    explainSilence() {
      // A query has no `state` until it has a connection. Nothing shows whether one is being made for it.
      if (pending.size === 0 || [...pending].some((query) => Object(query).state !== null)) return undefined;
      return new PassingFailure(
        'every connection of its postgres.js client is in use, or a new one gets no answer',
        'Give the lease a client of its own. If it has one, check that the server is up and reachable.',
      );
    },
  };
}

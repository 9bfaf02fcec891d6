import { show } from '../../checks.js';
import { defineLease, escapeNamespace, type Lease, type LeaseOptions, networkTtlMs } from '../lease.js';
import {
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
  type LeaseScope,
  type RecordStore,
  recordFormat,
} from '../protocol.js';
import { damagedRecord, otherLayout, reasonOf, refused, unknownFormat, wrongClient } from '../store-errors.js';
import { createTablesSql, findSchemaSql, requestSql, type StoredState } from './postgres-sql.js';

/** A `pg.Pool`. Only what is used is named, so the package need not be installed. */
export interface PostgresPool {
  readonly totalCount: number;
  query(config: { text: string }): Promise<unknown>;
  on(event: 'error', listener: () => void): unknown;
  listenerCount(event: 'error'): number;
}

const name = 'PostgreSQL';

const querySettings = {
  // Replies arrive as the server wrote them, whatever parsers the application has set.
  types: { getTypeParser: () => String },
  // Long after the holder has given up: a connection that hangs must not keep its place in the caller's pool.
  query_timeout: 10_000,
};

const seeManual = 'as under "PostgreSQL" in the deployment manual';

/** Matched against the SQLSTATE and the message. A pooler's refusals and the client's own have no telling code. */
const lastingFailures: readonly (readonly [RegExp, wayOut: string])[] = [
  [/^(28|3D000)|authentication failed|SASL|no such (user|database)/, "Check the pool's database, user and password."],
  [/^(42501|3F000)/, `Create the tables and grant this role SELECT, INSERT and UPDATE on them, ${seeManual}.`],
  [/^42/, `Check that flakepool_namespaces and flakepool_leases are ${seeManual}.`],
  [/^25006/, 'Point the pool at a primary that takes writes.'],
  [/does not support SSL/, 'Turn SSL on in the server, or off in the pool.'],
  [/after calling end/, 'Close the ID pool before ending the pg.Pool.'],
];

/** Keeps apart the pools that share a database and schema. The `pg.Pool` stays the caller's to end. */
export function postgresLease(pool: PostgresPool, options: LeaseOptions = {}): Lease {
  // A single connection will not do: a lease written inside the caller's transaction could be rolled back.
  const { totalCount, query, on, listenerCount } = Object(pool);
  if (typeof totalCount !== 'number' || [query, on, listenerCount].some((method) => typeof method !== 'function')) {
    throw wrongClient('postgresLease', 'a pg.Pool (a pg.Client will not do)', pool);
  }
  // Renewals leave a connection idle. If that dies, the pool drops it and emits an error, fatal where nobody listens.
  if (pool.listenerCount('error') === 0) pool.on('error', () => {});
  return defineLease(
    { name: 'postgresLease', defaultTtlMs: networkTtlMs, open: (scope) => new PostgresStore(pool, scope) },
    options,
  );
}

class PostgresStore implements RecordStore {
  readonly name = name;
  readonly #pool: PostgresPool;
  readonly #scope: LeaseScope;
  #schema: string | undefined;

  constructor(pool: PostgresPool, scope: LeaseScope) {
    this.#pool = pool;
    this.#scope = scope;
  }

  async send(request: LeaseRequest): Promise<LeaseReply> {
    this.#schema ??= (await this.#query(findSchemaSql)) ?? (await this.#query(createTablesSql));
    const schema = this.#schema;
    if (schema === undefined) throw new Error('its tables were dropped as soon as they were made');
    const { timeMs, header, rows }: StoredState = JSON.parse(
      String(await this.#query(requestSql(schema, this.#scope, request))),
    );
    const namespace = `namespace = '${escapeNamespace(this.#scope.namespace)}'`;
    this.#checkHeader(header, `in ${schema}.flakepool_namespaces where ${namespace}`);
    const records = new Map<string, LeaseRecord>();
    for (const [identity, owner, boundMs] of rows ?? []) {
      if (!isOwner(owner) || !isBound(boundMs)) {
        const where = `in ${schema}.flakepool_leases where ${namespace} and identity = ${identity}`;
        throw damagedRecord(where, `its owner is ${show(owner)} and its bound ${show(boundMs)}`, 'delete the row');
      }
      records.set(identity, { owner, boundMs });
    }
    return { records: request.identities.map((identity) => records.get(identity)), storeTimeMs: timeMs };
  }

  #checkHeader(header: StoredState['header'], where: string): void {
    const { format = null, layout } = header ?? {};
    if (format !== null && format !== recordFormat) throw unknownFormat(where, format);
    if (format === null || typeof layout !== 'string' || layout === '') {
      const problem = header ? 'it lacks format or layout' : 'it is missing';
      throw damagedRecord(where, problem, "delete the namespace's rows from both tables");
    }
    if (layout !== this.#scope.family) throw otherLayout(this.#scope, layout);
  }

  /** The `reply` column of the last statement's first row. */
  async #query(text: string): Promise<string | undefined> {
    try {
      const results = [await this.#pool.query({ text, ...querySettings })].flat() as { rows: { reply: string }[] }[];
      return results.at(-1)?.rows[0]?.reply;
    } catch (error) {
      const { code = '' } = Object(error);
      const undefinedTable = '42P01';
      if (code === undefinedTable) this.#schema = undefined;
      const wayOut = lastingFailures.find(([pattern]) => pattern.test(`${code} ${reasonOf(error)}`))?.[1];
      throw wayOut ? refused(name, error, wayOut) : new Error(reasonOf(error));
    }
  }
}

const isOwner = (value: unknown): value is string | null =>
  value === null || (typeof value === 'string' && /^[a-z0-9_-]+$/.test(value));
const isBound = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;

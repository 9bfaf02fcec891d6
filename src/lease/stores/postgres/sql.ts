// The statements of the PostgreSQL store.
//
// A message of several statements takes no parameters: every value goes through `literal`, which lets nothing by that
// could need quoting.

import { escapeNamespace } from '../../lease.js';
import { type LeaseRequest, type LeaseScope, recordFormat } from '../../protocol/records.js';
import type { StoredFields } from '../header.js';

// A path that the application set on one connection, for a tenant say, would lead to a second set of tables.
const defaultPath = 'SET LOCAL search_path TO DEFAULT;';

/** A schema that has the lease tables, as `findTablesSql` gives each in JSON. */
export interface TableSet {
  readonly schema: string;
  /** The schema's name as SQL. */
  readonly quotedSchema: string;
  /** The role's search path leads to it. */
  readonly isOnPath: boolean;
  /** The roles that Supabase's API lends to strangers, and that can write the tables. */
  readonly openTo: readonly string[] | null;
}

const everyLeaseTable = `FROM pg_catalog.pg_class AS leases JOIN pg_catalog.pg_namespace AS home ON home.oid = relnamespace
WHERE relname = 'flakepool_leases' AND relpersistence <> 't'`;

export const findTablesSql = `${defaultPath}
SELECT json_build_object(
  'schema', nspname, 'quotedSchema', quote_ident(nspname), 'isOnPath', leases.oid = to_regclass('flakepool_leases'),
  'openTo', (SELECT json_agg(DISTINCT rolname) FROM pg_catalog.pg_roles AS api, pg_catalog.pg_class AS own
    WHERE rolname IN ('anon', 'authenticated') AND own.relnamespace = home.oid
      AND own.relname IN ('flakepool_namespaces', 'flakepool_leases')
      AND has_schema_privilege(api.oid, home.oid, 'USAGE')
      AND has_table_privilege(api.oid, own.oid, 'INSERT, UPDATE, DELETE')
      AND (NOT own.relrowsecurity OR EXISTS (SELECT FROM pg_catalog.pg_policy
        WHERE polrelid = own.oid AND polpermissive AND polcmd <> 'r' AND polroles && ARRAY[0::oid, api.oid])))
)::text AS reply ${everyLeaseTable} ORDER BY nspname`;

/** Supabase gives these every right on each new table, and its API acts as them. */
const apiRoles = ['anon', 'authenticated', 'service_role'];

/**
 * Makes the tables in `schema`, or else on the search path, if the database has none or they `mayBeSecond`.
 * The lock keeps two from doing so at once. Its number is arbitrary, and the same in every release.
 */
export const createTablesSql = (schema: string | undefined, mayBeSecond: boolean) => `${defaultPath}
SET LOCAL client_min_messages = warning;
SELECT FROM pg_advisory_xact_lock(7380381158829879151);
${schema === undefined ? '' : `SELECT FROM set_config('search_path', quote_ident(${quoted(schema)}), true);`}
DO $$
DECLARE api_role name;
BEGIN
  IF EXISTS (SELECT ${everyLeaseTable} ${schema && mayBeSecond ? `AND nspname = ${quoted(schema)}` : ''}) THEN
    RETURN;
  END IF;
  CREATE TABLE IF NOT EXISTS flakepool_namespaces (
    namespace text PRIMARY KEY,
    format integer NOT NULL,
    layout text NOT NULL
  );
  CREATE TABLE flakepool_leases (
    namespace text NOT NULL,
    identity bigint NOT NULL,
    owner text,
    bound_ms bigint NOT NULL,
    PRIMARY KEY (namespace, identity)
  );
  FOR api_role IN SELECT rolname FROM pg_catalog.pg_roles WHERE rolname = ANY (${list(apiRoles)}) AND rolname <> current_user
  LOOP
    EXECUTE format('REVOKE ALL ON flakepool_namespaces, flakepool_leases FROM %I', api_role);
  END LOOP;
END $$`;

export const namespacesSql = (schema: string) => `SELECT namespace AS reply FROM ${schema}.flakepool_namespaces`;

/** What `stateSql` gives, as JSON. */
export interface StoredState {
  readonly timeMs: number;
  readonly fsync: string;
  /** The lease tables that a crash would empty. */
  readonly unlogged: readonly string[] | null;
  readonly header: StoredFields | null;
  /** Whether the namespace has any lease. */
  readonly used: boolean;
  readonly rows: Readonly<Record<string, StoredFields>> | null;
}

/** Reads the rows of `identities`, or else all of them. */
export function stateSql(schema: string, scope: LeaseScope, identities?: readonly string[]): string {
  const inNamespace = `WHERE namespace = ${literal(escapeNamespace(scope.namespace))}`;
  return `SELECT json_build_object(
  'timeMs', floor(extract(epoch FROM clock_timestamp()) * 1000),
  'fsync', current_setting('fsync'),
  'unlogged', (SELECT json_agg(relname) FROM pg_catalog.pg_class WHERE relpersistence <> 'p'
    AND relnamespace = ${quoted(schema)}::regnamespace AND relname IN ('flakepool_namespaces', 'flakepool_leases')),
  'header', (SELECT json_build_object('format', format, 'layout', layout) FROM ${schema}.flakepool_namespaces ${inNamespace}),
  'used', EXISTS (SELECT FROM ${schema}.flakepool_leases ${inNamespace}),
  'rows', (SELECT json_object_agg(identity, json_build_object('owner', owner, 'boundMs', bound_ms))
    FROM ${schema}.flakepool_leases ${inNamespace}${identities ? ` AND identity = ANY (${list(identities)}::bigint[])` : ''})
)::text AS reply`;
}

/** `recordAfter` in SQL. It selects nothing: a client that had stopped reading would keep the transaction open. */
export function writeSql(schema: string, scope: LeaseScope, request: WriteRequest): string {
  const [namespaces, leases] = [`${schema}.flakepool_namespaces`, `${schema}.flakepool_leases`];
  const [namespace, layout] = [escapeNamespace(scope.namespace), scope.family].map(literal);
  const { owner, boundsMs, creates, replaces } = writeOf(request);
  // One statement locks the leases' rows, new and old alike, in rising order: rivals cannot deadlock.
  return `INSERT INTO ${namespaces} (namespace, format, layout)
SELECT ${namespace}, ${recordFormat}, ${layout} WHERE NOT EXISTS (SELECT FROM ${leases} WHERE namespace = ${namespace})
ON CONFLICT DO NOTHING;
INSERT INTO ${leases} AS lease (namespace, identity, owner, bound_ms)
SELECT ${namespace}, asked.identity, ${owner}, asked.bound_ms
FROM unnest(${list(request.identities)}::bigint[], ${list(boundsMs)}::bigint[], ${list(creates)}::boolean[])
  AS asked (identity, bound_ms, creates)
WHERE EXISTS (SELECT FROM ${namespaces} WHERE namespace = ${namespace} AND format = ${recordFormat} AND layout = ${layout})
  AND (asked.creates OR EXISTS (SELECT FROM ${leases} WHERE namespace = ${namespace} AND identity = asked.identity))
ORDER BY asked.identity
ON CONFLICT (namespace, identity) DO UPDATE SET owner = excluded.owner, bound_ms = excluded.bound_ms
WHERE lease.bound_ms BETWEEN 0 AND ${Number.MAX_SAFE_INTEGER} AND ${replaces}`;
}

type WriteRequest = Exclude<LeaseRequest, { op: 'read' }>;

interface Write {
  /** In SQL. */
  readonly owner: string;
  readonly boundsMs: readonly number[];
  /** For each identity, whether it is written where it has no row. */
  readonly creates: readonly boolean[];
  /** In SQL, whether the row `lease` is overwritten. */
  readonly replaces: string;
}

function writeOf(request: WriteRequest): Write {
  const forEach = <Value>(value: Value) => request.identities.map(() => value);
  const owner = literal(request.owner);
  switch (request.op) {
    case 'take': {
      const found = request.identities.flatMap((identity, index) => {
        const record = request.found[index];
        return record ? `${identity}:${record.boundMs}${record.owner === null ? '' : `:${record.owner}`}` : [];
      });
      return {
        owner,
        boundsMs: forEach(request.boundMs),
        creates: request.identities.map((_, index) => !request.found[index]),
        replaces: `concat_ws(':', lease.identity, lease.bound_ms, lease.owner) = ANY (${list(found)}::text[])`,
      };
    }
    case 'renew':
      return {
        owner,
        boundsMs: forEach(request.boundMs),
        creates: forEach(Boolean(request.runsUntilMs)),
        replaces: `lease.owner = ${owner} AND lease.bound_ms < excluded.bound_ms`,
      };
    case 'release':
      return { owner: 'NULL', boundsMs: request.boundsMs, creates: forEach(false), replaces: `lease.owner = ${owner}` };
  }
}

function list(values: readonly (string | number | boolean)[]): string {
  return literal(`{${values.join(',')}}`);
}

/** Any text, as digits that mean the same under every setting. */
function quoted(text: string): string {
  return `convert_from(decode('${Buffer.from(text).toString('hex')}', 'hex'), 'UTF8')`;
}

function literal(text: string): string {
  if (/[^a-z0-9_%:,{}-]/.test(text)) throw new Error('a lease request holds a character that no record may');
  return `'${text}'`;
}

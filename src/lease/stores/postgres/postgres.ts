import { invalidOption, show } from '../../../checks.js';
import type { FlakepoolError } from '../../../errors.js';
import { defineLease, escapeNamespace, isShortText, type Lease, type LeaseOptions } from '../../lease.js';
import type { LeaseReply, LeaseRequest, LeaseScope, RecordStore } from '../../protocol/records.js';
import { damagedRecord } from '../../protocol/store-errors.js';
import { type Advice, withAdvice } from '../advice.js';
import { type Durability, notDurable } from '../durability.js';
import { checkHeader, checkNewNamespace, checkRecord, isDefaultNamespace } from '../header.js';
import { type PostgresClient, type PostgresPool, type PostgresSql, postgresClientOf } from './client.js';
import {
  createTablesSql,
  findTablesSql,
  namespacesSql,
  type StoredState,
  stateSql,
  type TableSet,
  writeSql,
} from './sql.js';

export interface PostgresLeaseOptions extends LeaseOptions {
  /** The schema of the lease tables. Each has leases of its own. Default: where the role's search path finds them. */
  schema?: string;
}

const name = 'PostgreSQL';
const seeManual = 'as under "PostgreSQL" in the manual of stores';

/** A pooler's refusals and the client's own have no telling SQLSTATE. */
const advice: readonly Advice[] = [
  [/^(28|3D000)|authentication failed|SASL|no such (user|database)/, "Check the pool's database, user and password."],
  [/^3F000/, `Create the schema, and grant this role USAGE on it, ${seeManual}.`],
  [/^42501/, `Create the tables and grant this role their use, ${seeManual}.`],
  [/^42/, `Check that flakepool_namespaces and flakepool_leases are ${seeManual}.`],
  [/does not support SSL/, 'Turn SSL on in the server, or off in the pool.'],
  [/after calling end|^CONNECTION_ENDED/, 'Close the ID pool before ending the database client.'],
  [
    /^25006/,
    'Unless a failover is under way, point the pool at a primary that takes writes. postgres.js leaves a standby ' +
      "only with target_session_attrs: 'primary'.",
    'passing',
  ],
  [/^53100/, "Free some space on the server's disk.", 'passing'],
  [/^53300|no more connections allowed/, "Raise the limit on connections, or lower the pool's max.", 'passing'],
  [/^55P03/, 'Another transaction has locked the lease tables: find it in pg_stat_activity, and end it.', 'passing'],
  [/^57P03/, 'Wait until the server has finished starting or stopping.', 'passing'],
  [/inside the application's transaction/, 'Give the lease a client of its own.', 'passing'],
];

/** Keeps apart the pools that share a database and schema. The client stays the caller's to end. */
export function postgresLease(pool: PostgresPool | PostgresSql, options: PostgresLeaseOptions = {}): Lease {
  const client = postgresClientOf(pool);
  const schema = checkSchema(options?.schema);
  const place = schema && typeof client.place === 'string' ? `${client.place} ${schema}` : client.place;
  const open = (scope: LeaseScope) => postgresStore(client, scope, schema, schema !== undefined);
  return defineLease({ name: 'postgresLease', extraOptions: ['schema'], place, open }, options);
}

export function checkSchema(schema: unknown): string | undefined {
  // PostgreSQL cuts a longer name short, and takes the others for a schema of its own choice.
  if (schema === undefined || (isShortText(schema, 63) && !/^(pg_|\$user$)/.test(schema))) return schema;
  throw invalidOption(`schema must name a schema of yours in up to 63 bytes, not ${show(schema)}.`);
}

/** `mayBeSecond` allows a second set of tables, in the schema that is `given`. */
export function postgresStore(
  client: PostgresClient,
  scope: LeaseScope,
  given: string | undefined,
  mayBeSecond: boolean,
): RecordStore {
  /** As SQL, once its tables have been found. */
  let knownSchema: string | undefined;
  let hasHeader = false;

  /** The reads and the write go in one message, so that no failover or pooler can come between them. */
  async function send(request: LeaseRequest): Promise<LeaseReply> {
    const { identities, op } = request;
    const schema = (await findSchema()) ?? (await findSchema(createTablesSql(given, mayBeSecond)));
    if (schema === undefined) throw new Error('its tables were dropped as soon as they were made');
    if (op !== 'read' && !hasHeader && isDefaultNamespace(scope)) checkNewNamespace(scope, await namespaces());
    const read = stateSql(schema, scope, identities);
    const transactions = op === 'read' ? [read] : [writeSql(schema, scope, request), read];
    if (op === 'renew' || op === 'release') transactions.unshift(read);
    const [after, before] = (await run(...transactions)).map((json) => checkState(schema, json)).reverse();
    const recordsIn = ({ records }: typeof after) => identities.map((identity) => records.get(identity));
    const reply = { records: recordsIn(after), before: before && recordsIn(before), storeTimeMs: after.timeMs };
    return { ...reply, ...durabilityOf(schema, after) };
  }

  async function identities(): Promise<string[]> {
    const schema = await findSchema();
    if (schema === undefined) return [];
    const [json] = await run(stateSql(schema, scope));
    return [...checkState(schema, json).records.keys()];
  }

  async function namespaces(): Promise<string[]> {
    const schema = await findSchema();
    return schema === undefined ? [] : run(namespacesSql(schema));
  }

  function checkState(schema: string, json: string) {
    const state: StoredState = JSON.parse(json);
    const rowsOf = (table: string) => `in ${schema}.${table} where namespace = '${escapeNamespace(scope.namespace)}'`;
    const [where, removal] = [rowsOf('flakepool_namespaces'), "delete the namespace's rows from both tables"];
    if (state.header) checkHeader(state.header, scope, [where, removal]);
    else if (state.used) throw damagedRecord(where, 'it is missing', removal);
    hasHeader = state.header !== null;
    const leases = rowsOf('flakepool_leases');
    const records = Object.entries(state.rows ?? {}).map(
      ([identity, row]) =>
        [identity, checkRecord(row, [`${leases} and identity = ${identity}`, 'delete the row'])] as const,
    );
    return { ...state, records: new Map(records) };
  }

  /** Which of the database's sets of tables to use after committing `writes`, or `undefined` if one is to be made. */
  async function findSchema(...writes: string[]): Promise<string | undefined> {
    if (knownSchema) return knownSchema;
    const sets = (await run(...writes, findTablesSql)).map((json): TableSet => JSON.parse(json));
    const own = sets.find(({ schema, isOnPath }) => (given === undefined ? isOnPath : schema === given));
    if (own?.openTo) throw openToStrangers(own.quotedSchema, own.openTo.join(', '));
    if (!own && !mayBeSecond && sets.length > 0) throw tablesElsewhere(sets);
    knownSchema = own?.quotedSchema;
    return knownSchema;
  }

  function run(...transactions: string[]): Promise<string[]> {
    return client.run(transactions).catch((error) => {
      const undefinedTable = '42P01';
      if (Object(error).code === undefinedTable) knownSchema = undefined;
      throw withAdvice(name, advice, error);
    });
  }

  return { name, send, identities, namespaces, explainSilence: client.explainSilence };
}

function durabilityOf(schema: string, { fsync, unlogged }: StoredState): Durability {
  if (fsync === 'off') return notDurable(name, 'runs with fsync off', 'Set fsync to on.');
  if (!unlogged) return {};
  const statements = unlogged.map((table) => `ALTER TABLE ${schema}.${table} SET LOGGED`);
  return notDurable(name, `has ${unlogged.join(' and ')} unlogged`, `Run: ${statements.join('; ')}`);
}

function tablesElsewhere(sets: readonly TableSet[]): FlakepoolError {
  const [{ quotedSchema }] = sets;
  return invalidOption(
    `This database keeps leases in the schema ${sets.map(({ schema }) => JSON.stringify(schema)).join(' and ')}, where ` +
      'neither the URL nor the search path leads, and a second set of tables would give out the same worker IDs. Name ' +
      'that schema in the URL (?schema=NAME) or in the schema option. The option can also make a second set, for IDs ' +
      `that never share a table with these. The role needs: GRANT USAGE ON SCHEMA ${quotedSchema} TO ROLE_NAME; GRANT ` +
      `SELECT, INSERT, UPDATE ON ${quotedSchema}.flakepool_namespaces, ${quotedSchema}.flakepool_leases TO ROLE_NAME`,
  );
}

function openToStrangers(schema: string, roles: string): FlakepoolError {
  return invalidOption(
    `Supabase's API can write the lease tables as ${roles}, so a stranger could make IDs repeat. As their owner, ` +
      `run: REVOKE ALL ON ${schema}.flakepool_namespaces, ${schema}.flakepool_leases FROM PUBLIC, ${roles}`,
  );
}

import { invalidOption, show } from '../../../checks.js';
import type { FlakepoolError } from '../../../errors.js';
import { defineLease, escapeNamespace, isShortText, type Lease, type LeaseOptions, networkTtlMs } from '../../lease.js';
import type {
  Forgetfulness,
  LeaseRecord,
  LeaseReply,
  LeaseRequest,
  LeaseScope,
  RecordStore,
} from '../../protocol/records.js';
import { damagedRecord } from '../../protocol/store-errors.js';
import { type Advice, withAdvice } from '../advice.js';
import { DurabilityWatch } from '../durability.js';
import { checkNewNamespace, headerFault, isBound, isDefaultNamespace, isOwner } from '../header.js';
import { type PostgresClient, type PostgresPool, type PostgresSql, postgresClientOf } from './client.js';
import {
  createTablesSql,
  durabilitySql,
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
  const open = (scope: LeaseScope) =>
    new PostgresStore(client, scope, { name: schema, mayBeSecond: schema !== undefined });
  return defineLease(
    { name: 'postgresLease', defaultTtlMs: networkTtlMs, extraOptions: ['schema'], place, open },
    options,
  );
}

export function checkSchema(schema: unknown): string | undefined {
  // PostgreSQL cuts a longer name short, and takes the others for a schema of its own choice.
  if (schema === undefined || (isShortText(schema, 63) && !/^(pg_|\$user$)/.test(schema))) return schema;
  throw invalidOption(`schema must name a schema of yours in up to 63 bytes, not ${show(schema)}.`);
}

interface GivenSchema {
  readonly name: string | undefined;
  /** Never for a name from a URL: Prisma's URLs name the application's schema, wherever its leases are. */
  readonly mayBeSecond: boolean;
}

export class PostgresStore implements RecordStore {
  readonly name = name;
  readonly #client: PostgresClient;
  readonly #scope: LeaseScope;
  readonly #durability = new DurabilityWatch(name, () => this.#readDurability());
  readonly #givenSchema: GivenSchema;
  /** As SQL, once its tables have been found. */
  #schema: string | undefined;
  #hasHeader = false;

  constructor(client: PostgresClient, scope: LeaseScope, schema: GivenSchema) {
    this.#givenSchema = schema;
    this.#client = client;
    this.#scope = scope;
  }

  async send(request: LeaseRequest): Promise<LeaseReply> {
    const schema = (await this.#findSchema()) ?? (await this.#createTables());
    if (request.op !== 'read' && !this.#hasHeader && isDefaultNamespace(this.#scope)) {
      checkNewNamespace(this.#scope, await this.namespaces());
    }
    const read = stateSql(schema, this.#scope, request.identities);
    const transactions = request.op === 'read' ? [read] : [writeSql(schema, this.#scope, request), read];
    if (request.op === 'renew' || request.op === 'release') transactions.unshift(read);
    const [after, before] = (await this.#run(transactions)).map((json): StoredState => JSON.parse(json)).reverse();
    const recordsIn = (state: StoredState) => {
      const records = this.#checkedRecords(schema, state);
      return request.identities.map((identity) => records.get(identity));
    };
    const reply = { records: recordsIn(after), before: before && recordsIn(before), storeTimeMs: after.timeMs };
    return { ...reply, ...(await this.#durability.report()) };
  }

  async identities(): Promise<string[]> {
    const schema = await this.#findSchema();
    if (schema === undefined) return [];
    const [json] = await this.#run([stateSql(schema, this.#scope)]);
    const state: StoredState = JSON.parse(json);
    this.#checkHeader(schema, state);
    return state.rows?.map(([identity]) => identity) ?? [];
  }

  async namespaces(): Promise<string[]> {
    const schema = await this.#findSchema();
    return schema === undefined ? [] : this.#run([namespacesSql(schema)]);
  }

  explainSilence(): Error | undefined {
    return this.#client.explainSilence();
  }

  async #readDurability(): Promise<Forgetfulness | undefined> {
    const schema = this.#schema ?? (await this.#createTables());
    const found = await this.#run([durabilitySql(schema)]);
    if (found.includes('fsync')) return { cause: 'runs with fsync off', remedy: 'Set fsync to on.' };
    if (found.length === 0) return undefined;
    const statements = found.map((table) => `ALTER TABLE ${schema}.${table} SET LOGGED`);
    return { cause: `has ${found.join(' and ')} unlogged`, remedy: `Run: ${statements.join('; ')}` };
  }

  async #findSchema(): Promise<string | undefined> {
    this.#schema ??= schemaAmong(await this.#run([findTablesSql]), this.#givenSchema);
    return this.#schema;
  }

  async #createTables(): Promise<string> {
    await this.#run([createTablesSql(this.#givenSchema.name, this.#givenSchema.mayBeSecond)]);
    const schema = await this.#findSchema();
    if (schema === undefined) throw new Error('its tables were dropped as soon as they were made');
    return schema;
  }

  #checkedRecords(schema: string, state: StoredState): Map<string, LeaseRecord> {
    this.#checkHeader(schema, state);
    const records = new Map<string, LeaseRecord>();
    for (const [identity, owner, boundMs] of state.rows ?? []) {
      if (!isOwner(owner) || !isBound(boundMs)) {
        const where = `${this.#rowsOf(`${schema}.flakepool_leases`)} and identity = ${identity}`;
        throw damagedRecord(where, `its owner is ${show(owner)} and its bound ${show(boundMs)}`, 'delete the row');
      }
      records.set(identity, { owner, boundMs });
    }
    return records;
  }

  #checkHeader(schema: string, { header, used }: StoredState): void {
    this.#hasHeader = header !== null;
    if (!header && !used) return;
    const where = this.#rowsOf(`${schema}.flakepool_namespaces`);
    const removal = "delete the namespace's rows from both tables";
    const fault = header
      ? headerFault(header, this.#scope, where, removal)
      : damagedRecord(where, 'it is missing', removal);
    if (fault) throw fault;
  }

  #rowsOf(table: string): string {
    return `in ${table} where namespace = '${escapeNamespace(this.#scope.namespace)}'`;
  }

  async #run(transactions: readonly string[]): Promise<string[]> {
    try {
      return await this.#client.run(transactions);
    } catch (error) {
      const undefinedTable = '42P01';
      if (Object(error).code === undefinedTable) this.#schema = undefined;
      throw withAdvice(name, advice, error);
    }
  }
}

/** Which of the database's sets of tables to use, or `undefined` if one is to be made. */
function schemaAmong(replies: readonly string[], { name: given, mayBeSecond }: GivenSchema): string | undefined {
  const sets = replies.map((json): TableSet => JSON.parse(json));
  const own = sets.find(({ schema, isOnPath }) => (given === undefined ? isOnPath : schema === given));
  if (own?.openTo) throw openToStrangers(own.quotedSchema, own.openTo.join(', '));
  if (!own && !mayBeSecond && sets.length > 0) throw tablesElsewhere(sets);
  return own?.quotedSchema;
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

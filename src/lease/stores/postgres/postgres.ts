import { show } from '../../../checks.js';
import { type FlakepoolError, warningOf } from '../../../errors.js';
import { defineLease, escapeNamespace, type Lease, type LeaseOptions, networkTtlMs } from '../../lease.js';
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
import { headerFault } from '../header.js';
import { isBound, isOwner } from '../record-checks.js';
import { type PostgresClient, type PostgresPool, type PostgresSql, postgresClientOf } from './client.js';
import {
  createTablesSql,
  durabilitySql,
  findExposureSql,
  findSchemaSql,
  namespacesSql,
  type StoredState,
  stateSql,
  writeSql,
} from './sql.js';

const name = 'PostgreSQL';

const seeManual = 'as under "PostgreSQL" in the manual of stores';

/** A pooler's refusals and the client's own have no telling SQLSTATE. */
const advice: readonly Advice[] = [
  [/^(28|3D000)|authentication failed|SASL|no such (user|database)/, "Check the pool's database, user and password."],
  [/^(42501|3F000)/, `Create the tables and grant this role SELECT, INSERT and UPDATE on them, ${seeManual}.`],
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
export function postgresLease(pool: PostgresPool | PostgresSql, options: LeaseOptions = {}): Lease {
  const client = postgresClientOf(pool);
  const open = (scope: LeaseScope) => new PostgresStore(client, scope);
  return defineLease({ name: 'postgresLease', defaultTtlMs: networkTtlMs, place: client.place, open }, options);
}

class PostgresStore implements RecordStore {
  readonly name = name;
  readonly #client: PostgresClient;
  readonly #scope: LeaseScope;
  readonly #durability = new DurabilityWatch(name, () => this.#readDurability());
  #schema: string | undefined;
  #hasCautioned = false;

  constructor(client: PostgresClient, scope: LeaseScope) {
    this.#client = client;
    this.#scope = scope;
  }

  async send(request: LeaseRequest): Promise<LeaseReply> {
    const schema = (await this.#findSchema()) ?? (await this.#createTables());
    const read = stateSql(schema, this.#scope, request.identities);
    const transactions = request.op === 'read' ? [read] : [writeSql(schema, this.#scope, request), read];
    if (request.op === 'renew' || request.op === 'release') transactions.unshift(read);
    const [after, before] = (await this.#run(transactions)).map((json): StoredState => JSON.parse(json)).reverse();
    const recordsIn = (state: StoredState) => {
      const records = this.#checkedRecords(schema, state);
      return request.identities.map((identity) => records.get(identity));
    };
    const reply = { records: recordsIn(after), before: before && recordsIn(before), storeTimeMs: after.timeMs };
    const { mayForget, cautions = [] } = await this.#durability.report();
    const exposure = request.op === 'read' && !this.#hasCautioned ? await this.#cautions(schema) : [];
    return { ...reply, mayForget, cautions: [...cautions, ...exposure] };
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

  async #cautions(schema: string): Promise<FlakepoolError[]> {
    this.#hasCautioned = true;
    // What a server will not show is taken on trust.
    const roles = (await this.#run([findExposureSql]).catch(() => [])).join(', ');
    if (!roles) return [];
    return [
      warningOf(
        'tables-exposed',
        `Supabase's API can write the lease tables as ${roles}, so a stranger could make IDs repeat. As their owner, ` +
          `run: REVOKE ALL ON ${schema}.flakepool_namespaces, ${schema}.flakepool_leases FROM PUBLIC, ${roles}`,
      ),
    ];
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
    this.#schema ??= (await this.#run([findSchemaSql])).at(0);
    return this.#schema;
  }

  async #createTables(): Promise<string> {
    this.#schema = (await this.#run([createTablesSql, findSchemaSql])).at(0);
    if (this.#schema === undefined) throw new Error('its tables were dropped as soon as they were made');
    return this.#schema;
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

import { invalidOption, show } from '../../../checks.js';
import type { FlakepoolError } from '../../../errors.js';
import { defineLease, escapeNamespace, type Lease, type LeaseOptions, networkTtlMs } from '../../lease.js';
import { parseOwner } from '../../protocol/owner.js';
import {
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
  type LeaseScope,
  noOwner,
  type Quarantine,
  type RecordStore,
} from '../../protocol/records.js';
import { DurabilityWatch } from '../durability.js';
import { checkNewNamespace, isDefaultNamespace } from '../header.js';
import {
  differentTtls,
  explainFailure,
  explainRefusal,
  ifNotShown,
  notMarkedDurable,
  readDurability,
  storeName,
} from './advice.js';
import {
  checkRedisClient,
  connectionOf,
  type NodeEvaluator,
  type RedisClient,
  type RedisConnection,
} from './client.js';
import { leaseScript, lossSigns, scanScript, scriptArguments } from './script.js';

export interface RedisLeaseOptions extends LeaseOptions {
  /** Says that the server keeps every write it acknowledged, so pools never wait for lost leases. Default: false. */
  durable?: boolean;
}

type Arguments = Partial<Record<(typeof scriptArguments)[number], string | number | boolean | null>>;

const keyStart = 'flakepool:';
/** Of about 1,000 keys each. */
const mostScanSteps = 100;

/** Keeps apart the pools that share a Redis database. The client stays the caller's to connect and close. */
export function redisLease(client: RedisClient, options: RedisLeaseOptions = {}): Lease {
  checkRedisClient(client);
  const durable = checkDurable(options?.durable);
  const connection = connectionOf(client);
  return defineLease(
    {
      name: 'redisLease',
      defaultTtlMs: networkTtlMs,
      extraOptions: ['durable'],
      place: connection.place,
      open: (scope) => new RedisStore(() => connection, scope, durable),
    },
    options,
  );
}

export function checkDurable(durable: unknown = false): boolean {
  if (typeof durable === 'boolean') return durable;
  throw invalidOption(`durable must be true or false, not ${show(durable)}.`);
}

export class RedisStore implements RecordStore {
  readonly name = storeName;
  readonly #connection: () => RedisConnection;
  readonly #scope: LeaseScope;
  /** Only where the lease is marked durable. */
  readonly #durability: DurabilityWatch | undefined;
  readonly #key: string;
  #hasAnswered = false;
  #mayMakeNamespace: boolean;
  #scriptsLackInfo = false;
  #clientHasInfo = false;
  #toldOfTtls = false;

  constructor(connection: () => RedisConnection, scope: LeaseScope, durable: boolean) {
    this.#connection = connection;
    this.#scope = scope;
    this.#durability = durable ? new DurabilityWatch(storeName, () => readDurability(connection())) : undefined;
    this.#mayMakeNamespace = !isDefaultNamespace(scope);
    this.#key = keyStart + escapeNamespace(scope.namespace);
  }

  async send(request: LeaseRequest): Promise<LeaseReply> {
    const detail = (index: number) => {
      if (request.op === 'take') return formatRecord(request.found[index]);
      return request.op === 'release' ? String(request.boundsMs[index]) : '';
    };
    const pairs = request.identities.flatMap((identity, index) => [identity, detail(index)]);
    const [after, before, ...rest] = await this.#run({ ...request, mustExist: !this.#mayMakeNamespace || null }, pairs);
    this.#mayMakeNamespace = true;
    const [time, wait, sign, neighbour] = rest.map(String);
    const storeTimeMs = Number(time);
    const { mayForget, cautions = [] } = (await this.#durability?.report()) ?? { mayForget: notMarkedDurable };
    const ofTtls = 'boundMs' in request ? this.#compareTtls(request.owner, parseRecord(neighbour), storeTimeMs) : [];
    return {
      records: textsIn(after).map(parseRecord),
      before: textsIn(before).map(parseRecord),
      storeTimeMs,
      ...quarantineOf(wait, sign),
      mayForget,
      cautions: [...cautions, ...ofTtls],
    };
  }

  async identities(): Promise<readonly string[]> {
    const [fields] = await this.#run({ op: 'list' }, []);
    return textsIn(fields).filter((field) => /^\d+$/.test(field));
  }

  async quarantine(): Promise<Quarantine> {
    const [wait, sign] = textsIn(await this.#run({ op: 'look' }, []));
    return quarantineOf(wait, sign);
  }

  /** Only as many as a short scan of each node finds. */
  async namespaces(): Promise<readonly string[]> {
    const { index = '' } = await this.#connection().database();
    const prefixedStart = String(await this.#connection().evaluate('return KEYS[1]', keyStart, []));
    const found = new Set<string>();
    async function scan(evaluate: NodeEvaluator): Promise<void> {
      let cursor = '0';
      for (let step = 0; step === 0 || (cursor !== '0' && step < mostScanSteps); step++) {
        const [next, names] = (await evaluate(scanScript, [cursor, String(index), prefixedStart])) as unknown[];
        for (const name of textsIn(names)) found.add(name);
        cursor = String(next);
      }
    }
    await Promise.all(this.#connection().primaries(keyStart).map(scan));
    return [...found];
  }

  /** What follows the script's 'ok'. */
  async #run(given: Arguments, pairs: string[]): Promise<unknown[]> {
    const reply = await this.#evaluate(given, pairs).catch((error) => {
      throw explainFailure(error);
    });
    const [status, ...rest] = Array.isArray(reply) ? reply : [];
    if (String(status) === 'info') {
      this.#scriptsLackInfo = true;
      return this.#run(given, pairs);
    }
    if (String(status) === 'new') {
      checkNewNamespace(this.#scope, await this.namespaces().catch((error) => ifNotShown(error, [])));
      return this.#run({ ...given, mustExist: null }, pairs);
    }
    if (String(status) !== 'ok') throw explainRefusal(textsIn(reply), this.#key, this.#scope);
    this.#hasAnswered = true;
    return rest;
  }

  async #evaluate(given: Arguments, pairs: string[]): Promise<unknown> {
    const connection = this.#connection();
    const { index, isGuess } = await connection.database();
    const all: Arguments = {
      ...given,
      layout: this.#scope.family,
      quarantineMs: this.#durability ? 0 : this.#scope.quarantineMs,
      database: index,
      databaseIsGuess: (isGuess && !this.#hasAnswered) || null,
      givenInfo: this.#scriptsLackInfo ? await this.#infoFromOutside() : null,
    };
    const named = scriptArguments.map((name) => String(all[name] ?? ''));
    return connection.evaluate(leaseScript, this.#key, named.concat(pairs));
  }

  /** Some servers refuse INFO only to scripts. In a cluster it would tell of any node, so there we do without. */
  async #infoFromOutside(): Promise<string> {
    if (!this.#connection().isSingle) return 'none';
    const info = await this.#connection()
      .send('INFO')
      .catch((error) => {
        // Then it is no refusal, and may be the very failover that we are looking for.
        if (this.#clientHasInfo) throw error;
      });
    this.#clientHasInfo = info !== undefined;
    const lines = String(info).match(/^(run_id|uptime_in_seconds|master_replid2|role):\S+/gm);
    return lines?.join('\n') ?? 'none';
  }

  #compareTtls(owner: string, neighbour: LeaseRecord | undefined, storeTimeMs: number): FlakepoolError[] {
    if (this.#toldOfTtls || !neighbour?.owner || !(neighbour.boundMs >= storeTimeMs)) return [];
    const [ownMs, otherMs] = [owner, neighbour.owner].map((token) => parseOwner(token)?.terms?.ttlMs);
    if (!ownMs || !otherMs || ownMs === otherMs) return [];
    this.#toldOfTtls = true;
    return [differentTtls(ownMs, otherMs, neighbour.owner)];
  }
}

/** A client may be set to give text as buffers. */
function textsIn(list: unknown): string[] {
  return Array.isArray(list) ? list.map(String) : [];
}

function quarantineOf(wait: string, sign: string): Quarantine {
  return { quarantinedForMs: Number(wait), lossSign: Object.hasOwn(lossSigns, sign) ? lossSigns[sign] : undefined };
}

function formatRecord(record: LeaseRecord | undefined): string {
  return record ? `${record.boundMs}:${record.owner ?? noOwner}` : '';
}

function parseRecord(text: string): LeaseRecord | undefined {
  if (text === '') return undefined;
  const [boundMs, owner] = text.split(':');
  return { owner: owner === noOwner ? null : owner, boundMs: Number(boundMs) };
}

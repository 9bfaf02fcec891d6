import { invalidOption, show } from '../../../checks.js';
import { defineLease, escapeNamespace, type Lease, type LeaseOptions } from '../../lease.js';
import {
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
  type LeaseScope,
  noOwner,
  type Quarantine,
  type RecordStore,
} from '../../protocol/records.js';
import { watchDurability } from '../durability.js';
import { checkNewNamespace, isDefaultNamespace } from '../header.js';
import {
  compareTtls,
  explainFailure,
  ifNotShown,
  notMarkedDurable,
  readDurability,
  storeName,
  throwRefusal,
} from './advice.js';
import { checkRedisClient, connectionOf, type RedisClient, type RedisConnection } from './client.js';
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
  const open = (scope: LeaseScope) => redisStore(() => connection, scope, durable);
  return defineLease({ name: 'redisLease', extraOptions: ['durable'], place: connection.place, open }, options);
}

export function checkDurable(durable: unknown = false): boolean {
  if (typeof durable === 'boolean') return durable;
  throw invalidOption(`durable must be true or false, not ${show(durable)}.`);
}

export function redisStore(connection: () => RedisConnection, scope: LeaseScope, durable: boolean): RecordStore {
  const key = keyStart + escapeNamespace(scope.namespace);
  const durability = watchDurability(async () =>
    durable ? readDurability(connection()) : { mayForget: notMarkedDurable },
  );
  let mayMakeNamespace = !isDefaultNamespace(scope);
  let hasAnswered = false;
  let scriptsLackInfo = false;
  let clientHasInfo = false;

  async function send(request: LeaseRequest): Promise<LeaseReply> {
    const detail = (index: number) => {
      if (request.op === 'take') return formatRecord(request.found[index]);
      return request.op === 'release' ? String(request.boundsMs[index]) : '';
    };
    const pairs = request.identities.flatMap((identity, index) => [identity, detail(index)]);
    const [after, before, ...rest] = await run({ ...request, mustExist: !mayMakeNamespace || null }, pairs);
    mayMakeNamespace = true;
    const [time, wait, sign, neighbour] = rest.map(String);
    const storeTimeMs = Number(time);
    const { mayForget, cautions = [] } = await durability();
    const ofTtls = 'boundMs' in request ? compareTtls(request.owner, parseRecord(neighbour), storeTimeMs) : [];
    return {
      records: textsIn(after).map(parseRecord),
      before: textsIn(before).map(parseRecord),
      storeTimeMs,
      ...quarantineOf([wait, sign]),
      mayForget,
      cautions: [...cautions, ...ofTtls],
    };
  }

  /** Only as many as a short scan of each node finds. */
  async function namespaces(): Promise<readonly string[]> {
    const { index = '' } = await connection().database();
    const prefixedStart = String(await connection().evaluate('return KEYS[1]', keyStart, []));
    const found = new Set<string>();
    const scans = connection()
      .primaries(keyStart)
      .map(async (evaluate) => {
        let cursor = '0';
        for (let step = 0; step === 0 || (cursor !== '0' && step < mostScanSteps); step++) {
          const [next, names] = (await evaluate(scanScript, [cursor, String(index), prefixedStart])) as unknown[];
          for (const name of textsIn(names)) found.add(name);
          cursor = String(next);
        }
      });
    await Promise.all(scans);
    return [...found];
  }

  /** What follows the script's 'ok'. */
  async function run(given: Arguments, pairs: string[] = []): Promise<unknown[]> {
    const reply = await evaluate(given, pairs).catch((error) => Promise.reject(explainFailure(error)));
    const [status, ...rest] = Array.isArray(reply) ? reply : [];
    if (String(status) === 'info') {
      scriptsLackInfo = true;
      return run(given, pairs);
    }
    if (String(status) === 'new') {
      checkNewNamespace(scope, await namespaces().catch((error) => ifNotShown(error, [])));
      return run({ ...given, mustExist: null }, pairs);
    }
    if (String(status) !== 'ok') throwRefusal(textsIn(reply), key, scope);
    hasAnswered = true;
    return rest;
  }

  async function evaluate(given: Arguments, pairs: string[]): Promise<unknown> {
    const current = connection();
    const { index, isGuess } = await current.database();
    const all: Arguments = {
      ...given,
      layout: scope.family,
      quarantineMs: durable ? 0 : scope.quarantineMs,
      database: index,
      databaseIsGuess: (isGuess && !hasAnswered) || null,
      givenInfo: scriptsLackInfo ? await infoFromOutside(current) : null,
    };
    const named = scriptArguments.map((name) => String(all[name] ?? ''));
    return current.evaluate(leaseScript, key, named.concat(pairs));
  }

  /** Some servers refuse INFO only to scripts. In a cluster it would tell of any node, so there we do without. */
  async function infoFromOutside(current: RedisConnection): Promise<string> {
    if (!current.isSingle) return 'none';
    const info = await current.send('INFO').catch((error) => {
      // Then it is no refusal, and may be the very failover that we are looking for.
      if (clientHasInfo) throw error;
    });
    clientHasInfo = info !== undefined;
    const lines = String(info).match(/^(run_id|uptime_in_seconds|master_replid2|role):\S+/gm);
    return lines?.join('\n') ?? 'none';
  }

  const identities = async () => textsIn((await run({ op: 'list' }))[0]).filter((field) => /^\d+$/.test(field));
  const quarantine = async () => quarantineOf(textsIn(await run({ op: 'look' })));
  return { name: storeName, send, identities, namespaces, quarantine };
}

/** A client may be set to give text as buffers. */
function textsIn(list: unknown): string[] {
  return Array.isArray(list) ? list.map(String) : [];
}

function quarantineOf([wait, sign]: readonly string[]): Quarantine {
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

// What to tell the user when Redis refuses a request, or is not set up as the lease's options say.
import { show } from '../../../checks.js';
import { type FlakepoolError, warningOf } from '../../../errors.js';
import { parseOwner } from '../../protocol/owner.js';
import type { LeaseRecord, LeaseScope } from '../../protocol/records.js';
import { damagedRecord, reasonOf, refused } from '../../protocol/store-errors.js';
import { type Advice, withAdvice } from '../advice.js';
import { type Durability, notDurable } from '../durability.js';
import { checkHeader } from '../header.js';
import type { RedisConnection } from './client.js';

export const storeName = 'Redis';

const advice: readonly Advice[] = [
  [/DB index is out of range|SELECT is not allowed/, 'Choose another database number.'],
  [
    /NOPERM.*'select'|cannot be selected/,
    'Allow the user SELECT, but first stop any pools of earlier releases: without it they can lease in database 0.',
  ],
  [/was made for database/, "Name the database in the client's URL instead of calling SELECT."],
  [
    /^(WRONGPASS|NOAUTH|DENIED)|unauthenticated|invalid password|called without any password/,
    "Check the client's user and password.",
  ],
  [
    /NOPERM|user executing the script|ACL failure|unknown command .eval/i,
    'The user needs EVAL, INFO, SELECT, TIME, TYPE, HGET, HMGET, HKEYS and HSET, on the keys flakepool:*.',
  ],
  [/The client is closed/, "Call the client's connect() first, and close the ID pool before the client."],
  [/^MOVED /, 'This server is part of a cluster: use a cluster client.'],
  [
    /\bREADONLY\b/,
    'This server is a replica. Unless a failover is under way, point the client at the primary.',
    'passing',
  ],
  [/\bOOM\b/, 'The server is out of memory: delete keys or raise maxmemory.', 'passing'],
  [/\bMISCONF\b/, 'The server cannot write to its disk: see its log.', 'passing'],
  [/\bNOREPLICAS\b/, 'Fewer replicas are in step than min-replicas-to-write asks for: bring them back.', 'passing'],
  [/^LOADING /, 'Wait until the server has loaded its data.', 'passing'],
  [/^BUSY /, 'Wait until the other script ends, or stop it with SCRIPT KILL.', 'passing'],
];

export function explainFailure(error: unknown): Error {
  // The place in the script is of no use to anyone.
  return withAdvice(storeName, advice, reasonOf(error).replace(/\.? script: (on @|[\da-f]{40}).*/, ''));
}

/** For a reply of the script that is not 'ok'. */
export function throwRefusal([status, detail, value]: string[], key: string, scope: LeaseScope): never {
  const [where, removal] = [`in the Redis key ${key}`, 'delete the key'];
  if (status === 'kind') throw damagedRecord(where, `it is a ${detail}, not a hash`, removal);
  if (status === 'record') {
    throw damagedRecord(`${detail} ${where}`, `it reads ${show(value)}`, `delete the field ${detail} with HDEL`);
  }
  if (status === 'header') {
    const format = /^(0|[1-9]\d*)$/.test(detail) ? Number(detail) : detail || null;
    checkHeader({ format, layout: value }, scope, [where, removal]);
  }
  throw refused(storeName, 'the client gave no reply', 'Pass the client itself, not a pipeline or a legacy wrapper.');
}

const durableSettings =
  'Use the settings under "Making it sure" in the manual of stores, on a server that no replica ever replaces';

export const notMarkedDurable = {
  cause: 'is not marked durable',
  remedy: `${durableSettings}, and then add ?durable=true to its URL, or durable: true to redisLease.`,
};

/** What a server refuses to show is taken on trust. Any other failure is thrown. */
export function ifNotShown<Answer>(error: unknown, trusted: Answer): Answer {
  if (/^(ERR|NOPERM)\b/.test(reasonOf(error))) return trusted;
  throw explainFailure(error);
}

/** For a lease that is marked durable. */
export async function readDurability(connection: RedisConnection): Promise<Durability> {
  const ask = (...command: string[]) => connection.send(...command).catch((error) => ifNotShown(error, ''));
  // The reply is a list or a map, by the protocol in use, and ends with the value.
  const setting = async (name: string) => {
    const reply = await ask('CONFIG', 'GET', name);
    return String((reply instanceof Map ? [...reply.values()] : Object.values(Object(reply))).at(-1));
  };
  const [info, sync, skipsSync] = await Promise.all([
    ask('INFO').then(String),
    setting('appendfsync'),
    setting('no-appendfsync-on-rewrite'),
  ]);
  // The lease's key never expires, so the volatile policies leave it alone.
  const eviction = /^maxmemory:[1-9]/m.test(info) && /^maxmemory_policy:(allkeys\S+)/m.exec(info)?.[1];
  const unsafe = [
    /^aof_enabled:0/m.test(info) && 'appendonly no',
    ['everysec', 'no'].includes(sync) && `appendfsync ${sync}`,
    skipsSync === 'yes' && 'no-appendfsync-on-rewrite yes',
    eviction && `maxmemory-policy ${eviction}`,
  ].filter(Boolean);
  if (unsafe.length === 0) return {};
  const cause = `is marked durable, but runs with ${unsafe.join(', ')}`;
  return notDurable(storeName, cause, `${durableSettings}. Until then, leave durable out.`);
}

/** `neighbour` is the record that was last taken or renewed before that of `owner`. */
export function compareTtls(owner: string, neighbour: LeaseRecord | undefined, nowMs: number): FlakepoolError[] {
  if (!neighbour || !(neighbour.boundMs >= nowMs)) return [];
  const [ownMs, otherMs] = [owner, neighbour.owner].map((token) => parseOwner(token)?.terms?.ttlMs);
  if (!ownMs || !otherMs || ownMs === otherMs) return [];
  const message =
    `This pool's ttlMs is ${ownMs}, and that of ${neighbour.owner} in the same namespace is ${otherMs}. If Redis ` +
    'loses writes, the pool with the shorter one may not wait long enough. Give every pool the same ttlMs.';
  return [warningOf('ttl-differs', message)];
}

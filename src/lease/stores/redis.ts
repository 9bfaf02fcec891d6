import { invalidOption, show } from '../../checks.js';
import type { FlakepoolError } from '../../errors.js';
import { defineLease, escapeNamespace, type Lease, type LeaseOptions, networkTtlMs } from '../lease.js';
import {
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
  type LeaseScope,
  noOwner,
  type RecordStore,
} from '../protocol.js';
import { damagedRecord, otherLayout, reasonOf, refused, unknownFormat } from '../store-errors.js';
import { checkRedisClient, type RedisClient, type RunScript, scriptRunnerOf } from './redis-client.js';
import { leaseScript } from './redis-script.js';

export interface RedisLeaseOptions extends LeaseOptions {
  /** Says that the server keeps every write it acknowledged, so there is no wait after it starts. Default: false. */
  durable?: boolean;
}

const name = 'Redis';

const lastingFailures: readonly (readonly [RegExp, wayOut: string])[] = [
  [
    /^(WRONGPASS|NOAUTH|DENIED)|unauthenticated|invalid password|called without any password/,
    "Check the client's user and password.",
  ],
  [
    /NOPERM|user executing the script|ACL failure|unknown command .eval/i,
    'The user needs EVAL, INFO, TIME, TYPE, HGET, HMGET and HSET, on the keys flakepool:*.',
  ],
  [/The client is closed/, "Call the client's connect() first, and close the ID pool before the client."],
  [/^MOVED /, 'This server is part of a cluster: use a cluster client.'],
  [/DB index is out of range|SELECT is not allowed/, 'Choose another database number.'],
];

/** Keeps apart the pools that share a Redis database. The client stays the caller's to connect and close. */
export function redisLease(client: RedisClient, options: RedisLeaseOptions = {}): Lease {
  checkRedisClient(client);
  const durable: unknown = options?.durable === undefined ? false : options.durable;
  if (typeof durable !== 'boolean') throw invalidOption(`durable must be true or false, not ${show(durable)}.`);
  const run = scriptRunnerOf(client);
  return defineLease(
    {
      name: 'redisLease',
      defaultTtlMs: networkTtlMs,
      extraOptions: ['durable'],
      open: (scope) => new RedisStore(run, durable ? { ...scope, quarantineMs: 0 } : scope),
    },
    options,
  );
}

class RedisStore implements RecordStore {
  readonly name = name;
  readonly #run: RunScript;
  readonly #scope: LeaseScope;
  readonly #key: string;

  constructor(run: RunScript, scope: LeaseScope) {
    this.#run = run;
    this.#scope = scope;
    this.#key = `flakepool:${escapeNamespace(scope.namespace)}`;
  }

  async send(request: LeaseRequest): Promise<LeaseReply> {
    const reply = await this.#run(leaseScript, this.#key, this.#argumentsOf(request)).catch((error) => {
      throw classify(error);
    });
    // A client may be set to give text as buffers.
    const [status, ...rest] = Array.isArray(reply) ? reply.map(String) : [];
    if (status !== 'ok') throw this.#refusal(status, rest);
    const [storeTimeMs, quarantinedForMs] = rest.splice(0, 2).map(Number);
    return { records: rest.map(parseRecord), storeTimeMs, quarantinedForMs };
  }

  #argumentsOf(request: LeaseRequest): string[] {
    const detail = (index: number) => {
      if (request.op === 'take') return formatRecord(request.found[index]);
      return request.op === 'release' ? request.boundsMs[index] : '';
    };
    return [
      request.op,
      this.#scope.family,
      this.#scope.quarantineMs,
      'owner' in request ? request.owner : '',
      'boundMs' in request ? request.boundMs : '',
      (request.op === 'renew' && request.runsUntilMs) || '',
      ...request.identities.flatMap((identity, index) => [identity, detail(index)]),
    ].map(String);
  }

  #refusal(status: string | undefined, [detail, value]: string[]): FlakepoolError {
    const where = `in the Redis key ${this.#key}`;
    switch (status) {
      case 'format':
        return unknownFormat(where, /^\d+$/.test(detail) ? Number(detail) : detail);
      case 'layout':
        return otherLayout(this.#scope, detail);
      case 'header':
        return damagedRecord(where, detail, 'delete the key');
      case 'record':
        return damagedRecord(`${detail} ${where}`, `it reads ${show(value)}`, `delete the field ${detail} with HDEL`);
      case 'uptime':
        return refused(
          name,
          `the server's uptime cannot be read (${detail})`,
          'Allow the user INFO, or set durable: true if the server keeps every write.',
        );
      default:
        return refused(name, 'the client gave no reply', 'Pass the client itself, not a pipeline or a legacy wrapper.');
    }
  }
}

function classify(error: unknown): Error {
  const reason = reasonOf(error);
  const wayOut = lastingFailures.find(([pattern]) => pattern.test(reason))?.[1];
  return wayOut ? refused(name, reason, wayOut) : new Error(reason);
}

function formatRecord(record: LeaseRecord | undefined): string {
  return record ? `${record.boundMs}:${record.owner ?? noOwner}` : '';
}

function parseRecord(text: string): LeaseRecord | undefined {
  if (text === '') return undefined;
  const [boundMs, owner] = text.split(':');
  return { owner: owner === noOwner ? null : owner, boundMs: Number(boundMs) };
}

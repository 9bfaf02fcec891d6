// The stores behind leases, opened without a pool, and the requests that tests send them.
import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import Ioredis from 'ioredis';
import { MongoClient } from 'mongodb';
import mysql from 'mysql2/promise';
import pg from 'pg';
import postgres from 'postgres';
import { createClient } from 'redis';
import { layouts } from '../../dist/layout/index.js';
import { planLease } from '../../dist/lease/lease.js';

export const freshNamespace = () => `test-${randomUUID()}`;

export function storeOf(lease, scope = {}) {
  const { kind } = planLease(lease, layouts.snowflake);
  return kind.open({ namespace: freshNamespace(), family: 'family-a', quarantineMs: 0, ...scope });
}

export const held = (owner, boundMs) => ({ owner, boundMs });

export const read = (...identities) => ({ op: 'read', identities });

export function take(owner, identities, boundMs, found = identities.map(() => undefined)) {
  return { op: 'take', identities, owner, found, boundMs };
}

export function renew(owner, identities, boundMs, runsUntilMs = Date.now() + 600_000) {
  return { op: 'renew', identities, owner, boundMs, runsUntilMs };
}

export const release = (owner, identities, boundsMs) => ({ op: 'release', identities, owner, boundsMs });

export const recordsAfter = async (store, request) => (await store.send(request)).records;

export const firstIdentities = (count) => Array.from({ length: count }, (_, identity) => String(identity));

/** What `promise` rejects with. */
export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error('It did not fail.')),
    (error) => error,
  );

/** Everything that a logger could print of an error. */
export const printed = (error) => inspect(error, { depth: null, showHidden: true });

/** Each client package, with no `error` listener, as a user might leave it. None waits for its connection. */
export const connect = {
  ioredis(url, options) {
    const client = new Ioredis(url, { retryStrategy: () => 50, ...options });
    return { client, close: () => client.disconnect() };
  },
  redis(url, options) {
    const client = createClient({ url, socket: { reconnectStrategy: 50 }, ...options });
    client.connect().catch(() => {});
    return { client, close: () => client.destroy() };
  },
  pg(url, options) {
    const client = new pg.Pool({ connectionString: url, ...options });
    return { client, close: () => client.end() };
  },
  mysql2(url, options) {
    const client = mysql.createPool({ uri: url, ...options });
    return { client, close: () => client.end().catch(() => {}) };
  },
  mongodb(url, options) {
    const mongo = new MongoClient(url, options);
    return { client: mongo.db(), close: () => mongo.close() };
  },
  postgres(url, options) {
    const client = postgres(url, options);
    return { client, close: () => client.end({ timeout: 0 }) };
  },
};

/** Gives `own(thing)`, which has a server, client or pool closed in `hook`, the newest first. */
export function ownerUntil(hook) {
  const owned = [];
  hook(async () => {
    for (const thing of owned.splice(0)) await (thing.cleanup ?? thing.close).call(thing);
  });
  return (thing) => {
    owned.unshift(thing);
    return thing;
  };
}

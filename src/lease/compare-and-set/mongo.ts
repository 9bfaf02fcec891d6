import { type Advice, withAdvice } from '../advice.js';
import type { Lease, LeaseOptions } from '../lease.js';
import { placeOf } from '../place.js';
import { wrongClient } from '../store-errors.js';
import { callLimitMs, type SelectiveStore } from './checked-store.js';
import { adaptedLease } from './custom.js';

/** A `Db` of the `mongodb` driver. Only what is used is named, so the package need not be installed. */
export interface MongoDb {
  readonly databaseName: string;
  collection(name: string): unknown;
  command(command: object, options?: object): Promise<unknown>;
}

interface Collection {
  find(filter: object, options: object): { toArray(): Promise<{ _id: string; value: string }[]> };
  insertOne(document: object, options: object): Promise<unknown>;
  updateOne(filter: object, update: object, options: object): Promise<{ matchedCount: number }>;
}

const name = 'MongoDB';
const duplicateKey = 11000;

const advice: readonly Advice[] = [
  [/^18 |requires authentication/, "Check the client's user, password and authSource."],
  [/^13 /, 'Grant find, insert and update on flakepool_entries, as under "MongoDB" in the manual of stores.'],
  [
    /must be connected|Topology is closed|client was closed/,
    "Await the client's connect() first, and close the ID pool before the client.",
  ],
  [/^(64|100) /, 'A lease needs a majority of the replica set. Bring its other members back.', 'passing'],
  [/not primary/, 'Unless a failover is under way, name the replica set in the URL, not one member.', 'passing'],
];

// Whatever the client's defaults: a write counts once a failover cannot undo it, and text is compared exactly.
const plain = { raw: false, promoteValues: true, maxTimeMS: callLimitMs };
const exactly = { collation: { locale: 'simple' } };
const reading = { ...plain, readPreference: 'primary' };
const writing = { ...plain, writeConcern: { w: 'majority', journal: true, wtimeoutMS: callLimitMs / 2 } };

/** Keeps apart the pools that share a MongoDB database. The client stays the caller's to close. */
export function mongoLease(db: MongoDb, options: LeaseOptions = {}): Lease {
  const { databaseName, collection, command } = Object(db);
  if (typeof databaseName !== 'string' || typeof collection !== 'function' || typeof command !== 'function') {
    throw wrongClient(
      'mongoLease',
      "a Db of the mongodb driver, such as client.db() or a Mongoose connection's db",
      db,
    );
  }
  return leaseOnMongo(db, mongoStore(db), options);
}

export function leaseOnMongo(db: MongoDb, store: SelectiveStore, options: LeaseOptions): Lease {
  const { srvHost, hosts } = Object(Object(db).client?.options);
  const address = srvHost ?? hosts?.join();
  return adaptedLease(
    {
      name: 'mongoLease',
      store,
      place: address ? placeOf(db, [address, db.databaseName]) : db,
      explain: (error) => withAdvice(name, advice, error),
    },
    options,
  );
}

/** An entry's `_id` is `NAMESPACE/KEY`, so the index that every collection has is the only one needed. */
export function mongoStore(db: MongoDb): Required<SelectiveStore> {
  const entries = db.collection('flakepool_entries') as Collection;
  return {
    name,
    async list(namespace, keys) {
      // No namespace holds a slash, and 0 is the character after it.
      const all = { $gte: `${namespace}/`, $lt: `${namespace}0` };
      const filter = { _id: keys ? { $in: keys.map((key) => `${namespace}/${key}`) } : all };
      const found = await entries.find(filter, { ...reading, ...exactly, readConcern: { level: 'local' } }).toArray();
      return found.map(({ _id, value }) => [_id.slice(namespace.length + 1), value]);
    },
    async compareAndSet(namespace, key, expected, value) {
      const _id = `${namespace}/${key}`;
      if (expected !== undefined) {
        const result = await entries.updateOne(
          { _id, value: expected },
          { $set: { value } },
          { ...writing, ...exactly },
        );
        return result.matchedCount === 1;
      }
      try {
        await entries.insertOne({ _id, value }, writing);
        return true;
      } catch (error) {
        if (Object(error).code === duplicateKey) return false;
        throw error;
      }
    },
    async now() {
      return Number(Object(await db.command({ hello: 1 }, reading)).localTime);
    },
  };
}

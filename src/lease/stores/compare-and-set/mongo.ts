import type { Collection, FindOptions } from 'mongodb';
import { defineLease, type Lease, type LeaseOptions, storePlace } from '../../lease.js';
import { wrongClient } from '../../protocol/store-errors.js';
import type { Advice } from '../advice.js';
import { callLimitMs, type SelectiveStore } from './checked-store.js';
import { adaptedKind } from './custom.js';
import { headerKey } from './entry.js';

/** A `Db` of the `mongodb` driver. Only what is used is named, so the package need not be installed. */
export interface MongoDb {
  readonly databaseName: string;
  collection(name: string): unknown;
  command(command: object, options?: object): Promise<unknown>;
}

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

// Whatever the client's defaults: a write counts once a failover cannot undo it.
const plain = { raw: false, promoteValues: true, maxTimeMS: callLimitMs };
const reading: FindOptions = { ...plain, readPreference: 'primary' };
const writing = { ...plain, writeConcern: { w: 'majority', journal: true, wtimeoutMS: callLimitMs / 2 } } as const;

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
  const { srvHost, hosts } = Object(Object(db).client?.options);
  const address = srvHost ?? hosts?.join();
  const place = address ? storePlace(db, [address, db.databaseName]) : db;
  return defineLease(adaptedKind('mongoLease', mongoStore(db), place), options);
}

/** An entry's `_id` is `NAMESPACE/KEY`, so the index that every collection has is the only one needed. */
export function mongoStore(db: MongoDb): SelectiveStore {
  const entries = db.collection('flakepool_entries') as Collection<{ _id: string; value: string }>;
  const find = (_id: object) => entries.find({ _id }, { ...reading, readConcern: { level: 'local' } }).toArray();
  return {
    name: 'MongoDB',
    advice,
    async list(namespace, keys) {
      // An escaped namespace holds no slash, and nothing that is special in a pattern.
      const prefix = `${namespace}/`;
      const found = await find(keys ? { $in: keys.map((key) => prefix + key) } : { $regex: `^${prefix}` });
      // A collection may have a collation that matches more, and DocumentDB rejects the option that overrides one.
      return found
        .filter(({ _id }) => _id.startsWith(prefix))
        .map(({ _id, value }) => [_id.slice(prefix.length), value]);
    },
    async compareAndSet(namespace, key, expected, value) {
      const _id = `${namespace}/${key}`;
      if (expected !== undefined) {
        const result = await entries.updateOne({ _id, value: expected }, { $set: { value } }, writing);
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
    async namespaces() {
      return (await find({ $regex: `/${headerKey}$` })).map(({ _id }) => _id.slice(0, _id.indexOf('/')));
    },
  };
}

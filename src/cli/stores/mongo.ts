import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../errors.js';
import type { LeaseOptions } from '../../lease/lease.js';
import type { SelectiveStore } from '../../lease/stores/compare-and-set/checked-store.js';
import { leaseOnMongo, mongoStore } from '../../lease/stores/compare-and-set/mongo.js';
import {
  badUrl,
  type Connection,
  connectLimitMs,
  farewellLimitMs,
  ifInstalled,
  missingPackage,
  needsDatabase,
  type StoreUrl,
} from './connection.js';

// Shorter than a pool's patience, so that the pool hears why there is no server.
const serverSelectionTimeoutMS = 1500;

export async function openMongo({ text, path }: StoreUrl, options: LeaseOptions): Promise<Connection> {
  if (path.length < 2) throw needsDatabase('mongodb://user:password@host:27017/database');
  const mongodb = (await ifInstalled('mongodb', () => import('mongodb')))?.default;
  if (!mongodb) throw missingPackage('MongoDB', 'mongodb', 'mongodb');
  let client: InstanceType<typeof mongodb.MongoClient>;
  try {
    client = new mongodb.MongoClient(text, {
      serverSelectionTimeoutMS,
      connectTimeoutMS: connectLimitMs,
      socketTimeoutMS: connectLimitMs,
      maxPoolSize: 3,
    });
  } catch (error) {
    // Some of the driver's messages quote the URL.
    throw /:\/\/|Invalid URL/.test(messageOf(error)) ? badUrl() : error;
  }
  const store = mongoStore(client.db());
  let closed = false;
  // The driver connects by itself only once, so a server that is down at first would never be reached.
  const connected = async () => void (closed || (await client.connect()));
  const patientStore: SelectiveStore = {
    name: store.name,
    list: (...args) => connected().then(() => store.list(...args)),
    compareAndSet: (...args) => connected().then(() => store.compareAndSet(...args)),
    now: () => connected().then(store.now),
    namespaces: () => connected().then(store.namespaces),
  };
  return {
    lease: leaseOnMongo(client.db(), patientStore, options),
    async close() {
      closed = true;
      await Promise.race([client.close(), sleep(farewellLimitMs)]);
      // The driver's own close waits for the server to end its sessions, and has no public way to cut that short.
      Object(client).topology?.close();
    },
  };
}

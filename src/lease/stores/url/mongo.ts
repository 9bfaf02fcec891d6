// MongoDB's driver keeps a process alive with timers and sockets that no option reaches. So it runs on a thread of its
// own, which does not.
import type { Worker } from 'node:worker_threads';
import { storeKindOf } from '../../lease.js';
import { type MongoDb, mongoLease } from '../compare-and-set/mongo.js';
import { type Connection, connectLimitMs, farewell, findClient, unloadable, unusableUrl } from './connection.js';
import type { StoreUrl } from './store-url.js';

interface Answer {
  readonly id: number;
  readonly result?: unknown;
  readonly error?: { readonly message: string; readonly code: unknown; readonly stage: 'load' | 'url' | 'request' };
}

const loadLimitMs = 15_000;
const clientOptions = {
  // Shorter than a pool's patience, so that the pool hears why there is no server.
  serverSelectionTimeoutMS: 1500,
  connectTimeoutMS: connectLimitMs,
  socketTimeoutMS: connectLimitMs,
  maxPoolSize: 3,
};

// Text, so that it needs no file of its own, and no bundler rewrites it.
const threadSource = `
const { parentPort, workerData: { path, url, clientOptions, loaded } } = process.getBuiltinModule('node:worker_threads');
const load = () => process.getBuiltinModule('node:module').createRequire(path)(path);
try { load() } catch { /* The first request meets the failure again, and reports it. */ }
Atomics.store(loaded, 0, 1);
Atomics.notify(loaded, 0);
let client;
parentPort.on('message', async ({ id, collection, method, args }) => {
  let stage = 'load';
  try {
    const { MongoClient } = load();
    stage = 'url';
    client ??= new MongoClient(url, clientOptions);
    stage = 'request';
    if (method === 'close') return parentPort.postMessage({ id, result: await client.close() });
    // The driver connects by itself only once, so a server that is down at first would never be reached.
    const db = (await client.connect()).db();
    const result = await (collection ? db.collection(collection) : db)[method](...args);
    parentPort.postMessage({ id, result: method === 'find' ? await result.toArray() : result });
  } catch ({ message, code }) {
    parentPort.postMessage({ id, error: { message, code, stage } });
  }
});`;

export function connectMongo({ text: url, path: database }: StoreUrl): Connection {
  const { path } = findClient('mongodb');
  const waiting = new Map<number, (answer: Omit<Answer, 'id'>) => void>();
  let thread: Worker | undefined;
  let lastId = 0;
  let isClosed = false;

  function startThread(): Worker {
    const loaded = new Int32Array(new SharedArrayBuffer(4));
    const options = { eval: true, execArgv: [], workerData: { path, url, clientOptions, loaded } };
    const started = new (process.getBuiltinModule('node:worker_threads').Worker)(threadSource, options);
    let message = "the driver's thread has ended";
    started.on('message', (answer: Answer) => waiting.get(answer.id)?.(answer));
    started.on('error', (error) => (message = error.message));
    started.on('exit', (code) => {
      thread = undefined;
      for (const settle of waiting.values()) settle({ error: { message, code, stage: 'request' } });
    });
    started.unref();
    // Blocks, as loading any other client does. On a slow machine the time would otherwise be blamed on the server.
    Atomics.wait(loaded, 0, 0, loadLimitMs);
    return started;
  }

  async function call(collection: string | undefined, method: string, args: unknown[]): Promise<unknown> {
    if (isClosed) throw new Error('the client was closed');
    const id = ++lastId;
    thread ??= startThread();
    thread.postMessage({ id, collection, method, args });
    const { result, error } = await new Promise<Omit<Answer, 'id'>>((resolve) => waiting.set(id, resolve));
    waiting.delete(id);
    if (!error) return result;
    throw error.stage === 'request' ? error : error.stage === 'url' ? unusableUrl(error) : unloadable('mongodb', error);
  }

  const db: MongoDb = {
    databaseName: database.slice(1),
    command: (...args) => call(undefined, 'command', args),
    collection: (name) => ({
      find: (...args: unknown[]) => ({ toArray: () => call(name, 'find', args) }),
      insertOne: (...args: unknown[]) => call(name, 'insertOne', args),
      updateOne: (...args: unknown[]) => call(name, 'updateOne', args),
    }),
  };
  return {
    open: storeKindOf(mongoLease(db)).open,
    async close() {
      const closing = thread && call(undefined, 'close', []);
      isClosed = true;
      if (closing) await farewell(closing);
      await thread?.terminate();
    },
  };
}

// MongoDB's driver keeps a process alive with timers and sockets that no option reaches. So it runs on a thread of its
// own, which does not.
import type { Worker } from 'node:worker_threads';
import type { MongoDb } from '../compare-and-set/mongo.js';
import { connectLimitMs, findClient, unloadable } from './client-package.js';
import { type StoreUrl, unusableUrl } from './store-url.js';

interface Answer {
  readonly result?: unknown;
  readonly error?: { readonly message: string; readonly code?: unknown; readonly stage?: 'load' | 'url' };
}

// Text, so that it needs no file of its own, and no bundler rewrites it.
const threadSource = `
const { parentPort, workerData: { path, url } } = process.getBuiltinModule('node:worker_threads');
const limits = { connectTimeoutMS: ${connectLimitMs}, socketTimeoutMS: ${connectLimitMs}, maxPoolSize: 3 };
let client;
parentPort.on('message', async ({ port, collection, method, args }) => {
  let stage = 'load';
  try {
    const { MongoClient } = process.getBuiltinModule('node:module').createRequire(path)(path);
    stage = 'url';
    // The wait for a server is shorter than a pool's patience, so that the pool hears why there is none.
    client ??= new MongoClient(url, { ...limits, serverSelectionTimeoutMS: 1500 });
    stage = undefined;
    // The driver connects by itself only once, so a server that is down at first would never be reached.
    const db = (await client.connect()).db();
    const result = await (collection ? db.collection(collection) : db)[method](...args);
    port.postMessage({ result: method === 'find' ? await result.toArray() : result });
  } catch ({ message, code }) {
    port.postMessage({ error: { message, code, stage } });
  }
});`;

export function mongoOnThread({ text: url, path: database }: StoreUrl): MongoDb & { close(): unknown } {
  const options = { eval: true, execArgv: [], workerData: { path: findClient('mongodb').path, url } };
  const { MessageChannel, Worker } = process.getBuiltinModule('node:worker_threads');
  let thread: Worker | undefined;
  let lastWords = "the driver's thread has ended";
  let isClosed = false;

  async function call(collection: string | undefined, method: string, args: unknown[]): Promise<unknown> {
    if (isClosed) throw new Error('the client was closed');
    thread ??= new Worker(threadSource, options)
      .on('error', ({ message }) => (lastWords = message))
      .on('exit', () => (thread = undefined));
    thread.unref();
    const { port1: replies, port2: port } = new MessageChannel();
    thread.postMessage({ port, collection, method, args }, [port]);
    const { result, error } = await new Promise<Answer>((resolve) => {
      replies
        .on('message', resolve)
        .on('close', () => resolve({ error: { message: lastWords } }))
        .unref();
    });
    replies.close();
    if (!error) return result;
    if (error.stage === 'load') throw unloadable('mongodb', error);
    throw error.stage === 'url' ? unusableUrl(error) : error;
  }

  return {
    databaseName: database.slice(1),
    command: (...args) => call(undefined, 'command', args),
    collection: (name) => ({
      find: (...args: unknown[]) => ({ toArray: () => call(name, 'find', args) }),
      insertOne: (...args: unknown[]) => call(name, 'insertOne', args),
      updateOne: (...args: unknown[]) => call(name, 'updateOne', args),
    }),
    close() {
      isClosed = true;
      return thread?.terminate();
    },
  };
}

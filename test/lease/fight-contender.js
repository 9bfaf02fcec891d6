// A process that takes every ID it can get and writes it down, until it is killed or asked to close.
import { existsSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { sleepSync } from '../../dist/time.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { layout, runLength, writeRuns } from './fight-log.js';

const { store, lease, log, parent, blocking, offsetMs, borrows, killEveryMs, dist, jumpEveryMs } = JSON.parse(
  process.argv[2],
);
// `dist` is the URL of another release's built files.
const load = (path) => import(new URL(path, dist ?? new URL('../../dist/', import.meta.url)));
const [flakepool, { openPool }] = await Promise.all([load('index.js'), load('pool/pool.js')]);
const passingCodes = [
  'ERR_WORKER_IDS_TAKEN',
  'ERR_LEASE_EXPIRED',
  'ERR_LEASE_STORE',
  'ERR_THREAD_START',
  'ERR_TIMEOUT',
];
const retryMs = 20;

const leases = {
  host: () => flakepool.hostLease({ ...lease, dir: store.dir }),
  async redis() {
    const { Redis } = await import('ioredis');
    const client = new Redis(store.url, { retryStrategy: () => 100 }).on('error', () => {});
    return flakepool.redisLease(client, { ...lease, durable: store.durable });
  },
  async postgres() {
    const { default: pg } = await import('pg');
    return flakepool.postgresLease(new pg.Pool({ connectionString: store.url, max: 2 }), lease);
  },
  async mysql() {
    const { default: mysql } = await import('mysql2');
    return flakepool.mysqlLease(mysql.createPool({ uri: store.url, connectionLimit: 2 }), lease);
  },
  async mongo() {
    const { MongoClient } = await import('mongodb');
    return flakepool.mongoLease((await MongoClient.connect(store.url, { heartbeatFrequencyMS: 500 })).db(), lease);
  },
  kubernetes: () => flakepool.kubernetesLease({ ...lease, api: store.api }),
};

const threads = new Set();
process.on('worker', (thread) => {
  threads.add(thread);
  thread.once('exit', () => threads.delete(thread));
});
let lastKillMs = performance.now();

/** Only called after a call that got IDs: a slow machine could otherwise lose every thread before it had started. */
function killThreadIfDue() {
  if (!killEveryMs || performance.now() < lastKillMs + killEveryMs) return;
  lastKillMs = performance.now();
  const [oldest] = threads;
  void oldest?.terminate().then(() => console.log('thread killed'));
}

const clock = scriptedClock();
clock.step(offsetMs);
if (jumpEveryMs) {
  passingCodes.push('ERR_CLOCK_BACKWARDS');
  const yearMs = 365 * 86_400_000;
  setInterval(() => {
    clock.step(yearMs);
    setTimeout(clock.step, jumpEveryMs / 4, -yearMs);
  }, jumpEveryMs);
}
const pool = openPool(
  {
    workerIds: await leases[store.kind](),
    layout,
    onExhausted: borrows ? 'borrow' : 'wait',
    maxBorrowMs: 100,
    timeoutMs: 500,
    onWarning() {},
  },
  clock.cells,
);

const descriptor = openSync(log, 'a');
const ids = new BigUint64Array(runLength * lease.count);
// A file carries the request, because a blocking loop would never see a signal or a message.
while (process.ppid === parent && !existsSync(`${log}.close`)) {
  try {
    writeRuns(descriptor, blocking ? pool.fill(ids) : await pool.take(ids.length));
    killThreadIfDue();
  } catch (error) {
    if (!passingCodes.includes(error.code)) throw error;
    console.log(`${error.code}: ${error.message}`);
    if (blocking) sleepSync(retryMs);
    else await sleep(retryMs);
  }
}
await pool.close();
process.exit(0);

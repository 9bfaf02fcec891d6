// How fast and how cheap these are is measured by the benchmark's manners suite. Here: that they hold at all.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { defineLayout } from '../../dist/index.js';
import { sleepSync } from '../../dist/time.js';
import { ownLease, startPool } from '../support/pools.js';
import { run, runScript, start } from '../support/process.js';
import { scriptedClock } from '../support/scripted-clock.js';

const prelude = "import { createPool, getPool } from 'flakepool';";

test('importing, and getPool without a call, start nothing', async () => {
  const { stdout } = await runScript(`
    let threads = 0;
    process.on('worker', () => threads++);
    const { getPool } = await import('flakepool');
    getPool({ workerIds: [1] }).stats();
    const { readdirSync } = await import('node:fs');
    process.on('exit', () => console.log(threads, readdirSync(process.env.FLAKEPOOL_STATE_DIR).length));
  `);
  expect(stdout).toBe('0 0\n');
});

test.each([
  ['ends', '(await createPool(options)).next();'],
  ['never awaits', 'getPool(options).next();'],
  ['calls process.exit()', 'getPool(options).next(); process.exit();'],
  ['never uses its pool', 'getPool(options).workerIds;'],
])('a script that %s without close() exits in silence and releases its lease', async (_, body) => {
  const lease = "hostLease({ among: '40-41', ttlMs: 600_000 })";
  const script = `${prelude} import { hostLease } from 'flakepool'; const options = { workerIds: ${lease} }; ${body}`;
  // The second run would wait ten minutes for a lease that the first had kept.
  for (let runs = 0; runs < 2; runs++)
    expect(await runScript(script)).toMatchObject({ code: 0, stdout: '', stderr: '' });
});

test('pending calls keep the process alive, and an aborted one does not', async () => {
  const { stdout, code } = await runScript(`${prelude}
    const pool = getPool({ workerIds: [2] });
    pool.take(1_000_000).then((ids) => console.log(ids.length));
    pool.take(200_000_000, { signal: AbortSignal.timeout(100) }).catch((error) => console.log(error.name));
  `);
  expect([code, stdout.trim().split('\n').sort()]).toEqual([0, ['1000000', 'TimeoutError']]);
});

test('many calls may share one signal in silence', async () => {
  const script = `${prelude}
    const pool = getPool({ workerIds: [4] });
    const controller = new AbortController();
    const { signal } = controller;
    const calls = Array.from({ length: 30 }, () => [pool.take(1e7, { signal }), pool.stream({ signal }).toArray()]);
    await pool.take(10_000, { signal });
    controller.abort('enough');
    console.log(new Set((await Promise.allSettled(calls.flat())).map(({ reason }) => reason)));`;
  expect(await runScript(script)).toMatchObject({ stdout: "Set(1) { 'enough' }\n", stderr: '' });
});

test("threads do not run the application's preloads", async () => {
  const preload = 'data:text/javascript,import{isMainThread}from"worker_threads";if(!isMainThread)process.exit(9)';
  const script = `${prelude} const pool = await createPool({ workerIds: [3], threads: 1 }); console.log(pool.stats().threads);`;
  const { stdout } = await run(process.execPath, ['--import', preload, '--input-type=module', '-e', script], {
    env: { NODE_OPTIONS: `--import=${preload.replaceAll('"', '%22')}` },
  });
  expect(stdout).toContain('restarts: 0');
});

test.each([
  ['take(1)', (pool) => pool.take(1)],
  ['take(0)', (pool) => pool.take(0)],
  ['take(100_000)', (pool) => pool.take(100_000)],
  ['takeRuns(100)', (pool) => pool.takeRuns(100)],
  ['nextAsync()', (pool) => pool.nextAsync()],
  ['takeStrings(10)', (pool) => pool.takeStrings(10)],
])('timers run during an endless loop of %s', async (_, call) => {
  // With this ceiling the rings are never empty, so nothing yields by accident.
  const { pool } = await startPool({ workerIds: ownLease({ count: 256 }) });
  let timers = 0;
  const interval = setInterval(() => timers++, 1);
  for (const endMs = Date.now() + 10_000; timers < 30 && Date.now() < endMs; ) await call(pool);
  clearInterval(interval);
  expect(timers).toBeGreaterThanOrEqual(30);
});

test('an idle pool mints nothing, and a starved caller sleeps', async () => {
  const { pool } = await startPool({ workerIds: ownLease({ count: 1 }) });
  const beforeMs = Date.now();
  pool.fill(new BigUint64Array(4096 * 200));
  const { waits } = pool.stats();
  expect(waits).toBeGreaterThan(0);
  expect(waits).toBeLessThan(3 * (Date.now() - beforeMs));
  await sleep(1000);
  const { buffered, discarded } = pool.stats();
  await sleep(300);
  expect(pool.stats()).toMatchObject({ buffered, discarded });
});

test('a call that was pending while the thread was blocked past timeoutMs is still served', async () => {
  const { pool } = await startPool({ workerIds: ownLease({ count: 1 }), timeoutMs: 1000 });
  const pending = pool.take(1_000_000);
  await sleep(20);
  sleepSync(1200);
  expect(await pending).toHaveLength(1_000_000);
});

test('calls made during one long synchronous pass do not time out', async () => {
  const { pool } = await startPool({ threads: 1, ringSize: 16, timeoutMs: 500 });
  const calls = Array.from({ length: 100 }, () => {
    sleepSync(10);
    return pool.nextAsync();
  });
  expect(new Set(await Promise.all(calls)).size).toBe(100);
});

test('nor do calls that queue behind a freeze', async () => {
  const layout = defineLayout({ epoch: 0, bits: { timestamp: 50, worker: 1, sequence: 8 } });
  const { pool } = await startPool({ layout, timeoutMs: 1500 });
  const first = pool.take(200_000);
  const calls = Array.from({ length: 10_000 }, () => pool.nextAsync());
  setTimeout(() => sleepSync(1600), 1);
  expect(new Set(await Promise.all(calls)).size).toBe(10_000);
  await first;
});

test.each([
  ['a limit on address space', 'ulimit -v 3000000 && exec "$0" "$@"'],
  ['a limit that just fits one vector memory', 'ulimit -v 11400000 && exec "$0" "$@"'],
  ['a limit that just fits two', 'ulimit -v 21900000 && exec "$0" "$@"'],
  ['no WebAssembly', 'exec "$0" --no-warnings --jitless "$@"'],
])('with %s, threads start and fill large rings', async (_, command) => {
  const script = `${prelude} import { Runs } from './test/support/runs.js';
    const pool = await createPool({ workerIds: '256-511', threads: 2, onExhausted: 'borrow' });
    const runs = new Runs();
    while (pool.stats().prefetched < 600_000) runs.addAll(await pool.take(100_000));
    console.log(runs.count === pool.stats().issued);`;
  const { code, stdout } = await run('sh', ['-c', command, process.execPath, '--input-type=module', '-e', script]);
  expect([code, stdout]).toEqual([0, 'true\n']);
});

test.each([300, 700, 1100, 1500])(
  'with %i MB of address space left, three pools start threads or go without',
  async (mb) => {
    const script = `${prelude} import { execFileSync } from 'node:child_process'; import { readFileSync } from 'node:fs';
    const usedKb = Number(/VmSize:\\s+(\\d+)/.exec(readFileSync('/proc/self/status', 'latin1'))[1]);
    execFileSync('prlimit', ['--pid', process.pid, '--as=' + 1024 * (usedKb + ${mb} * 1024)]);
    const start = (workerIds) => createPool({ workerIds, threads: 2, onWarning() {} });
    for (const pool of await Promise.all(['70-71', '72-73', '74-75'].map(start))) await pool.take(100_000);`;
    expect(await runScript(script)).toMatchObject({ code: 0, stderr: '' });
  },
);

test('a limit on address space that leaves no room for threads is a warning', async () => {
  const script = `${prelude} import { execFileSync } from 'node:child_process'; import { readFileSync } from 'node:fs';
    const usedKb = Number(/VmSize:\\s+(\\d+)/.exec(readFileSync('/proc/self/status', 'latin1'))[1]);
    execFileSync('prlimit', ['--pid', process.pid, '--as=' + 1024 * (usedKb + 450_000)]);
    const say = (error) => console.log(error.code, /ulimit -v/.test(error.message));
    await createPool({ workerIds: '10-11', threads: 2, onWarning: say });
    const pool = await createPool({ workerIds: '8-9', onWarning: say });
    for await (const _ of pool.batches(8192, { count: 8_000_000 }));
    console.log(pool.stats().issued);`;
  const stdout = 'ERR_THREAD_START true\nERR_THREAD_START true\n8000000\n';
  expect(await runScript(script)).toMatchObject({ code: 0, stdout });
});

test.each([0, 1])('time for which the process is stopped is no timeout (threads: %i)', async (threads) => {
  // The clock stands still, so the call ends when it has counted timeoutMs.
  const script = `${prelude} import { defineLayout } from 'flakepool'; import { writeSync } from 'node:fs';
    const layout = defineLayout({ epoch: 0, tickMs: 100, bits: { timestamp: 40, sequence: 5 } });
    const clock = new BigInt64Array(new SharedArrayBuffer(24));
    const { openPool } = await import('./dist/pool/pool.js');
    const pool = openPool({ workerIds: [0], layout, threads: ${threads}, timeoutMs: 1000 }, clock);
    await pool.ready();
    clock[1] = BigInt(Date.now());
    pool.fill(new BigUint64Array(32));
    writeSync(1, 'waiting\\n');
    const beganMs = performance.now();
    try {
      pool.fill(new BigUint64Array(32));
    } catch (error) {
      console.log(error.code, performance.now() - beganMs);
    }`;
  const { child, done } = start(process.execPath, ['--input-type=module', '-e', script]);
  await once(child.stdout, 'data');
  await sleep(10);
  child.kill('SIGSTOP');
  await sleep(400);
  child.kill('SIGCONT');
  const [, code, waitedMs] = (await done).stdout.split(/\s/);
  expect(code).toBe('ERR_TIMEOUT');
  // Of the stop, only the sleep that it fell in may count.
  expect(Number(waitedMs)).toBeGreaterThan(400 + 950);
});

test.each(['nextAsync', 'take'])('a rare %s in a busy loop of next() still lets timers run', async (method) => {
  const { pool } = await startPool({ threads: 0 });
  let turns = 0;
  for (let round = 0; round < 20; round++) {
    for (const endMs = Date.now() + 3; Date.now() < endMs; ) pool.next();
    setImmediate(() => turns++);
    await (method === 'take' ? pool.take(2) : pool.nextAsync());
  }
  expect(turns).toBeGreaterThanOrEqual(8);
});

test('a caller that slows down after a burst lets timers run at once', async () => {
  const clock = scriptedClock();
  clock.freeze();
  const { pool } = await startPool({ threads: 0, workerIds: ownLease({ count: 32 }) }, clock);
  do await pool.nextAsync();
  while (pool.stats().buffered < 4000);
  let turned = false;
  setImmediate(() => {
    turned = true;
  });
  let calls = 0;
  for (; !turned; calls++) {
    sleepSync(2);
    await pool.nextAsync();
  }
  // One call may start the turn's share, and the next finds it over.
  expect(calls).toBeLessThanOrEqual(4);
});

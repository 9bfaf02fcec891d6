// timeoutMs and signals bound a wait, in real time.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { getPool } from '../../dist/index.js';
import { Control } from '../../dist/pool/memory/control.js';
import { createReader } from '../../dist/pool/reader/reader.js';
import { Supply } from '../../dist/pool/reader/supply.js';
import { sleepSync } from '../../dist/time.js';
import { coded, frozenPool, ownLease, startPool } from '../support/pools.js';
import { runScript } from '../support/process.js';

/** A pool that has no ID to give until its clock is moved. */
async function spentPool(timeoutMs) {
  const spent = await frozenPool({ workerIds: ownLease({ count: 1 }), threads: 0, timeoutMs });
  await spent.pool.take(4096);
  return spent;
}

// These count turns of the event loop, so that a slow machine makes no difference.
test.each([
  [40, 400, 10],
  [300, 600, 3],
])('turns of %i ms count against a timeoutMs of %i', async (turnMs, timeoutMs, turnsAllowed) => {
  const { pool } = await spentPool(timeoutMs);
  let turns = 0;
  const busy = setInterval(() => sleepSync(turnMs, turns++), 1);
  onTestFinished(() => clearInterval(busy));
  const beganMs = performance.now();
  const outcomes = await Promise.allSettled([pool.nextAsync(), pool.take(10_000), pool.takeRuns(5)]);
  expect(outcomes.map(({ reason }) => reason)).toEqual(Array(3).fill(coded('ERR_TIMEOUT')));
  expect(performance.now() - beganMs).toBeGreaterThanOrEqual(timeoutMs);
  expect(turns).toBeLessThanOrEqual(turnsAllowed + 2);
});

test('after a freeze, every waiting call has one more try', async () => {
  const { pool, clock } = await spentPool(500);
  const calls = Promise.all([pool.nextAsync(), pool.take(10), pool.nextAsync()]);
  sleepSync(700);
  await sleep(30);
  clock.step(1);
  expect(await calls).toHaveLength(3);
});

test('a wait for a slow renewal counts against timeoutMs, and is not excused as a freeze', async () => {
  const { pool } = await spentPool(400);
  const control = new Control(pool.share().memory);
  const renewal = sleep(350);
  const link = { start() {}, tendLease: () => true, overdueRenewal: () => renewal };
  const reader = createReader(new Supply(control, link));
  let ticks = 0;
  const counter = setInterval(() => ticks++, 50);
  onTestFinished(() => clearInterval(counter));
  const outcomes = await Promise.allSettled([reader.nextAsync(), reader.take(10)]);
  expect(outcomes.map(({ reason }) => reason)).toEqual(Array(2).fill(coded('ERR_TIMEOUT')));
  expect(ticks).toBeLessThan(12);
});

test('ready() rejects with the reason of its signal, and the pool goes on starting', async () => {
  const workerIds = ownLease({ among: '5', count: 1 });
  const { pool: holder } = await startPool({ workerIds });
  const pool = getPool({ name: 'waiting', workerIds, onWarning() {} });
  onTestFinished(pool.close);
  const controller = new AbortController();
  const [aborted, patient] = [pool.ready({ signal: controller.signal }), pool.ready()];
  await sleep(50);
  controller.abort('enough');
  await expect(aborted).rejects.toBe('enough');
  await holder.close();
  await patient;
  await expect(pool.ready({ signal: controller.signal })).rejects.toBe('enough');
  await expect(pool.ready({ signal: controller })).rejects.toThrow(coded('ERR_INVALID_OPTION', /AbortSignal/));
  await expect(pool.ready({ timeoutMs: 5 })).rejects.toThrow(coded('ERR_INVALID_OPTION', /timeoutMs/));
});

test('an aborted ready() does not keep the process alive', async () => {
  const { stdout, code } = await runScript(`import { createPool, getPool } from 'flakepool';
    await createPool({ workerIds: [77] });
    const pool = getPool({ workerIds: [77], onWarning() {} });
    await pool.ready({ signal: AbortSignal.timeout(50) }).catch((error) => console.log(error.name));`);
  expect([code, stdout]).toEqual([0, 'TimeoutError\n']);
});

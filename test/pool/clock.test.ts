import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { attachPool } from '../../dist/index.js';
import { eventually } from '../support/load.js';
import { coded, ownLease, startPool, timeOf } from '../support/pools.js';
import { Runs, repeatsIn } from '../support/runs.js';
import { scriptedClock } from '../support/scripted-clock.js';

const hourMs = 3_600_000;

test.each([5, 5000])('a step back of %i ms is ridden out with no error or stall', async (stepMs) => {
  const clock = scriptedClock();
  clock.freeze();
  // The clock stands still, so every ID after the first tick comes from the ride.
  const { pool, warnings } = await startPool({ timeoutMs: 2000 }, clock);
  const runs = new Runs();
  runs.addAll(await pool.take(1000));
  clock.step(-stepMs);
  for (let round = 0; round < 20; round++) {
    runs.addAll(await pool.take(50_000));
    runs.add(pool.next());
  }
  expect(pool.stats().clockSteps).toBe(1);
  expect(pool.stats().leadMs).toBeGreaterThan(stepMs);
  expect(warnings).toEqual([coded('ERR_CLOCK_BACKWARDS', `back by ${stepMs} ms`)]);
});

test('a running clock catches up with the ride', async () => {
  const clock = scriptedClock();
  const { pool } = await startPool({}, clock);
  const runs = new Runs();
  runs.add(pool.next());
  clock.step(-300);
  for (const endMs = Date.now() + 900; Date.now() < endMs; ) runs.addAll(await pool.take(10_000));
  expect(timeOf(pool.next())).toBeLessThanOrEqual(clock.now());
});

test('a step back of an hour fails calls until the clock is set right', async () => {
  const clock = scriptedClock();
  const { pool, warnings } = await startPool({}, clock);
  const before = pool.next();
  clock.step(-hourMs);
  const refused = coded('ERR_CLOCK_BACKWARDS', /back by 3(59|600)\d+ ms/);
  await expect(pool.take(100)).rejects.toThrow(refused);
  expect(pool.next).toThrow(refused);
  await expect(pool.ready()).rejects.toThrow(refused);
  await expect.poll(() => warnings).toEqual([refused]);
  clock.step(hourMs);
  expect(pool.next()).toBeGreaterThan(before);
});

test('clockToleranceMs: 0 refuses a step of 5 ms, but not the readings of its own threads', async () => {
  const clock = scriptedClock();
  const { pool } = await startPool({ workerIds: ownLease({ count: 32 }), threads: 4, clockToleranceMs: 0 }, clock);
  const ids = new BigUint64Array(100);
  for (const endMs = Date.now() + 700; Date.now() < endMs; ) pool.fill(ids);
  clock.step(10);
  clock.freeze();
  await sleep(20);
  pool.fill(new BigUint64Array(5000));
  expect(pool.stats().clockSteps).toBe(0);
  clock.step(-5);
  // More than a cache holds: while a thread keeps the beat, that is served without a look at the clock.
  await expect(pool.take(20_000).then(() => 'served')).rejects.toThrow(coded('ERR_CLOCK_BACKWARDS', /back by [56] ms/));
});

test('after a step forward past the lease, IDs are fresh and the lease is renewed', async () => {
  const clock = scriptedClock();
  const { pool, warnings } = await startPool({}, clock);
  await pool.take(100);
  clock.step(hourMs);
  const beforeMs = clock.now();
  expect(timeOf(pool.fill(new BigUint64Array(5000)).at(-1))).toBeGreaterThanOrEqual(beforeMs - 101);
  expect(pool.stats().leaseEndsAt).toBeGreaterThan(beforeMs);
  await sleep(50);
  // The call renewed the lease itself, so there is no word of a lapse.
  expect(warnings.map(({ reason }) => reason)).toEqual(['clock-skewed']);
});

test.for([0, 2])(
  'on a directory, a pool with %i threads warns of a jump, and mints under other worker IDs once the clock is right',
  async (threads) => {
    const [clock, yearMs] = [scriptedClock(), 365 * 86_400_000];
    const { pool, warnings } = await startPool({ threads, onExhausted: 'borrow' }, clock);
    const reader = attachPool(pool.share());
    const draw = async () => [...(await pool.take(20_000)), pool.next(), reader.next()];
    const before = await draw();
    // An earlier step back must not hide where the clock jumped from.
    clock.step(-20_000);
    pool.health();
    await eventually(() => warnings.length > 0);
    await sleep(20);
    clock.pass(21_000);
    clock.step(yearMs);
    const wrong = await eventually(() => draw().then((ids) => ids.every((id) => timeOf(id) > Date.now() + 1e9) && ids));
    await eventually(() => warnings.some(({ message }) => /jumped 3153\d{4} s ahead/.test(message)));

    clock.step(-yearMs);
    await eventually(() => pool.health().ok);
    const after = [...(await draw()), ...(await draw())];
    expect(after.filter((id) => Math.abs(timeOf(id) - Date.now()) > 60_000)).toEqual([]);
    expect(repeatsIn([...before, ...wrong, ...after])).toBe(0);
    const usedAhead = new Set(wrong.map((id) => pool.layout.decode(id).worker));
    expect(pool.workerIds.filter((id) => !usedAhead.has(id))).toHaveLength(4);
  },
);

test('on a directory, a step back that does not undo a jump is not taken for a correction', async () => {
  const clock = scriptedClock();
  const { pool } = await startPool({ threads: 0 }, clock);
  const { workerIds } = pool;
  // A night's sleep.
  clock.step(8 * 3_600_000);
  pool.next();
  clock.step(-3_600_000);
  pool.health();
  await sleep(100);
  expect([pool.health().code, pool.workerIds]).toEqual(['ERR_CLOCK_BACKWARDS', workerIds]);
});

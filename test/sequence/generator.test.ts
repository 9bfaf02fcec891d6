import { describe, expect, test } from 'vitest';
import { createGenerator, createPool, defineLayout, layouts } from '../../dist/index.js';
import { coded, ownLease, startPool, timeOf } from '../support/pools.js';
import { Runs } from '../support/runs.js';

const T = 1505914988849;

test("matches Twitter's IdWorker bit for bit", () => {
  let now = T;
  let onRead = () => {};
  const clock = () => {
    onRead();
    return now;
  };
  const options = { layout: layouts.twitter, fields: { datacenter: 17 }, workerId: 25, clockToleranceMs: 0, clock };
  const { next } = createGenerator(options);
  expect([next(), next(), next()]).toEqual([910499571847892992n, 910499571847892993n, 910499571847892994n]);
  now = T - 5;
  expect(next).toThrow(coded('ERR_CLOCK_BACKWARDS', / 5 ms/));
  now = T;
  expect(next()).toBe(910499571847892995n);
  now = T + 1;
  const tick = Array.from({ length: 4096 }, () => next());
  expect(tick).toEqual(Array.from({ length: 4096 }, (_, index) => 910499571852087296n + BigInt(index)));
  expect(tick.at(-1)).toBe(910499571852091391n);
  let reads = 0;
  onRead = () => {
    if (++reads === 5) now = T + 2;
  };
  expect(next()).toBe(910499571856281600n);
  expect(reads).toBe(5);
});

describe('when the sequence runs out', () => {
  const spent = (options) => {
    const generator = createGenerator({ workerId: 1, clock: () => T, timeoutMs: 30, ...options });
    generator.fill(new BigUint64Array(4096));
    return generator;
  };

  test('wait gives up after timeoutMs', () => {
    expect(spent({}).next).toThrow(coded('ERR_TIMEOUT', /timeoutMs \(30\)/));
  });

  test('throw throws', () => {
    expect(spent({ onExhausted: 'throw' }).next).toThrow(coded('ERR_SEQUENCE_EXHAUSTED', /4096/));
  });

  test('borrow goes maxBorrowMs ahead, then waits', () => {
    const generator = spent({ onExhausted: 'borrow', maxBorrowMs: 3 });
    const ids = generator.fill(new BigInt64Array(3 * 4096));
    expect([timeOf(ids[0]), timeOf(ids.at(-1))]).toEqual([T + 1, T + 3]);
    expect(generator.next).toThrow(coded('ERR_TIMEOUT'));
  });
});

test('rides out a step of 5 s without waiting for the clock', () => {
  let offsetMs = 0;
  const generator = createGenerator({ workerId: 1, clock: () => Date.now() + offsetMs, timeoutMs: 2000 });
  const runs = new Runs();
  runs.add(generator.next());
  offsetMs = -5000;
  runs.addAll(generator.fill(new BigUint64Array(100_000)));
  expect(runs.count).toBe(100_001);
});

test("after a clock had jumped forward, a restart repeats IDs unless it follows the error's advice", () => {
  function mintAcross(workerId, ...times) {
    let now;
    const { next } = createGenerator({ workerId, clock: () => now });
    return times.map((time) => {
      now = time;
      return next();
    });
  }
  const hourMs = 3_600_000;
  expect(() => mintAcross(1, T + hourMs, T)).toThrow(coded('ERR_CLOCK_BACKWARDS', /change its worker IDs/));
  const [early] = mintAcross(1, T + hourMs);
  expect(mintAcross(1, T, T + hourMs)).toContain(early);
  expect(mintAcross(2, T, T + hourMs)).not.toContain(early);
});

test('mints in a layout whose sequence is not lowest', () => {
  const generator = createGenerator({ layout: layouts.sonyflake, workerId: 40_000, clock: () => T });
  const parts = [generator.next(), ...generator.fill(new BigUint64Array(2))].map(layouts.sonyflake.decode);
  expect(parts).toEqual([0, 1, 2].map((sequence) => ({ timestamp: T - 9, sequence, worker: 40_000 })));
  expect(layouts.sonyflake.decode(generator.nextString()).sequence).toBe(3);
});

test("sequenceStart: 'random' spreads sparse IDs, and costs nothing at the ceiling", () => {
  let now = T;
  const generator = createGenerator({ workerId: 1, sequenceStart: 'random', onExhausted: 'borrow', clock: () => now });
  const residues = new Set();
  for (; now < T + 1000; now++) residues.add(generator.next() % 16n);
  expect(residues.size).toBe(16);
  const ids = generator.fill(new BigUint64Array(5 * 4096));
  expect(ids.filter((id) => timeOf(id) === now + 2)).toHaveLength(4096);
});

test('refuses times outside the layout', () => {
  const layout = defineLayout({ epoch: T, bits: { timestamp: 40, sequence: 2 } });
  const at = (now) => createGenerator({ layout, workerId: 0, clock: () => now }).next;
  expect(at(T - 1)).toThrow(coded('ERR_TIME_RANGE', /before the layout's epoch/));
  expect(at(T + 2 ** 40 - 1)()).toBe(2n ** 42n - 4n);
  expect(at(T + 2 ** 40)).toThrow(coded('ERR_TIME_RANGE', /layout ends/));

  const borrower = createGenerator({ layout, workerId: 0, onExhausted: 'borrow', clock: () => T + 2 ** 40 - 2 });
  expect(borrower.fill(new BigUint64Array(8)).at(-1)).toBe(2n ** 42n - 1n);
  expect(borrower.next).toThrow(coded('ERR_TIME_RANGE', /last tick is spent/));
});

describe('on one thread', () => {
  test('a generator made for each request repeats nothing, whatever its layout calls the bits', () => {
    const runs = new Runs();
    for (let request = 0; request < 5000; request++) {
      runs.add(createGenerator({ workerId: 3 * 32 + 4 }).next());
      runs.add(createGenerator({ layout: layouts.twitter, fields: { datacenter: 3 }, workerId: 4 }).next());
    }
    expect(runs.count).toBe(10_000);
  });

  test('a pool skips the identities that generators use', async () => {
    for (const workerId of [200, 201, 203]) createGenerator({ workerId });
    const { pool } = await startPool({ workerIds: ownLease({ among: '200-204', count: 2 }) });
    expect(pool.workerIds).toEqual([202, 204]);
    await expect(createPool({ workerIds: [200] })).rejects.toThrow(coded('ERR_WORKER_IDS_TAKEN', /Generators/));
  });

  test('a generator that was only ever refused keeps no pool away', async () => {
    const { pool } = await startPool({ workerIds: [250] });
    expect(createGenerator({ workerId: 250 }).next).toThrow(coded('ERR_WORKER_IDS_TAKEN'));
    await pool.close();
    expect((await startPool({ workerIds: [250] })).pool.workerIds).toEqual([250]);
  });

  test("a generator throws while a pool holds its identity, then starts above the pool's last tick", async () => {
    const { pool } = await startPool({ workerIds: [300], onExhausted: 'borrow', maxBorrowMs: 300 });
    const generator = createGenerator({ workerId: 300 });
    expect(generator.next).toThrow(coded('ERR_WORKER_IDS_TAKEN', /worker ID 300/));
    const last = (await pool.take(2_000_000)).at(-1);
    await pool.close();
    expect(timeOf(generator.next())).toBeGreaterThan(timeOf(last));
  });
});

test.each([
  [undefined, /options object/],
  [{}, /workerId must be/],
  [{ workerId: 1024 }, /0 to 1023, not 1024/],
  [{ workerId: '1' }, /not "1"/],
  [{ workerId: 1, layout: layouts.twitter }, /fields.datacenter is missing/],
  [{ workerId: 1, fields: { worker: 2 } }, /cannot set "worker"/],
  [{ workerId: 1, sequenceStart: 1 }, /zero, random/],
  [{ workerId: 1, clock: 5 }, /clock must be a function/],
  [{ workerId: 1, clock: () => Number.NaN }, /not NaN/],
  [{ workerId: 1, epoch: 0 }, /no option "epoch"/],
])('refuses %j', (options, message) => {
  expect(() => createGenerator(options).next()).toThrow(coded('ERR_INVALID_OPTION', message));
});

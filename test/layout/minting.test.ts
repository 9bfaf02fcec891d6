import { describe, expect, onTestFinished, test } from 'vitest';
import { createGenerator, createPool, defineLayout, layouts } from '../../dist/index.js';
import { ownLease } from '../support/pools.js';
import { seeded } from '../support/random.js';
import { expectRefusal, randomId, randomLayoutOptions } from './samples.js';

function expectIncreasing(ids) {
  expect(ids.findIndex((id, index) => index > 0 && id <= ids[index - 1])).toBe(-1);
}

/** A value for each field but timestamp and sequence, small enough to leave bit 63 clear. */
function randomIdentity(random, bits) {
  const { timestamp: _, sequence: __, ...others } = bits;
  const values = Object.entries(others).map(([name, width]) => [name, Number(randomId(random, width) >> 1n)]);
  return Object.fromEntries(values);
}

describe('a generator', () => {
  test('mints the time and fields it was given, in random layouts', () => {
    const random = seeded(6);
    for (let round = 0; round < 300; round++) {
      const layout = defineLayout(randomLayoutOptions(random));
      const { epoch, tickMs, bits, endsAt } = layout;
      const identity = randomIdentity(random, bits);
      const { worker = 0, ...fields } = identity;
      let now = random.between(epoch, endsAt - 1);
      const { next } = createGenerator({ layout, workerId: worker, fields, clock: () => now });
      for (; now < endsAt && !random.chance(0.1); now += random.between(tickMs, 3 * tickMs)) {
        const id = next();
        expect(layout.decode(id)).toEqual({ ...identity, timestamp: now - ((now - epoch) % tickMs), sequence: 0 });
        if (Object.keys(bits)[0] !== 'timestamp') continue;
        expect(id).toBeGreaterThanOrEqual(layout.minIdAt(now));
        expect(id).toBeLessThanOrEqual(layout.maxIdAt(now));
      }
    }
  });

  test.each(Object.keys(layouts))('mints the last tick of %s, and nothing past it', (name) => {
    const layout = layouts[name];
    const { worker: _, ...fields } = randomIdentity(seeded(7), layout.bits);
    let now = layout.endsAt - 1;
    const { next } = createGenerator({ layout, workerId: 0, fields, clock: () => now });
    const id = next();
    expect(id).toBeLessThan(2n ** 63n);
    expect(layout.decode(id).timestamp).toBe(layout.endsAt - layout.tickMs);
    now++;
    expectRefusal(next, 'ERR_TIME_RANGE');
  });

  test('does not borrow past the end', () => {
    const layout = defineLayout({ epoch: 0, bits: { timestamp: 4, sequence: 1 } });
    let now = 14;
    let stepMs = 0;
    const { next } = createGenerator({ layout, workerId: 0, onExhausted: 'borrow', clock: () => (now += stepMs) });
    expect([next(), next(), next(), next()]).toEqual([28n, 29n, 30n, 31n]);
    stepMs = 1;
    expectRefusal(next, 'ERR_TIME_RANGE');
  });
});

describe('a pool', () => {
  const epoch = '2024-01-01T00:00:00.003Z';
  const maxAgeMs = 100;

  test.each([
    [1, { timestamp: 41, region: 3, worker: 7, sequence: 12 }, { region: 5 }],
    [1, { timestamp: 42, worker: 4, table: 11, sequence: 7 }, { table: 2047 }],
    [10, { timestamp: 36, worker: 16, sequence: 8 }, {}],
    [250, { timestamp: 31, line: 2, worker: 10, sequence: 20 }, { line: 3 }],
    [1000, { timestamp: 29, worker: 18, sequence: 16 }, {}],
    [7, { timestamp: 36, tenant: 20, worker: 2, sequence: 5 }, { tenant: 2 ** 20 - 1 }],
  ])('mints within the bounds of its time, with a tick of %i ms and %j', async (tickMs, bits, fields) => {
    const layout = defineLayout({ epoch, tickMs, bits });
    const from = Date.now();
    const pool = await createPool({ layout, fields, maxAgeMs, workerIds: ownLease({ count: 3 }) });
    onTestFinished(pool.close);
    // Where a tick holds few IDs, this takes several ticks.
    const count = Math.min(30 * 2 ** bits.sequence, 50_000);
    const ids = [pool.next(), ...(await pool.take(count)), ...pool.fill(new BigUint64Array(100))];
    const to = Date.now();

    expectIncreasing(ids);
    expect(ids[0]).toBeGreaterThanOrEqual(layout.minIdAt(from));
    expect(ids.at(-1)).toBeLessThanOrEqual(layout.maxIdAt(to));
    const identities = new Set(ids.map((id) => JSON.stringify({ ...layout.decode(id), timestamp: 0, sequence: 0 })));
    for (const identity of identities) {
      expect(JSON.parse(identity)).toMatchObject({ ...fields, worker: expect.toBeOneOf([...pool.workerIds]) });
    }
  });

  test('mints batches with a sequence of 32 bits', async () => {
    const layout = defineLayout({ epoch, tickMs: 1000, bits: { timestamp: 29, worker: 2, sequence: 32 } });
    const pool = await createPool({ layout, workerIds: ownLease({ among: [3] }) });
    onTestFinished(pool.close);
    const ids = await pool.take(50_000);
    expectIncreasing(ids);
    expect(new Set(Array.from(ids, (id) => layout.decode(id).worker))).toEqual(new Set([3]));
  });

  test('refuses a layout that has ended', async () => {
    const layout = defineLayout({ epoch, bits: { timestamp: 20, worker: 2, sequence: 4 } });
    await expect(createPool({ layout, workerIds: [0], onWarning() {} })).rejects.toMatchObject({
      code: 'ERR_TIME_RANGE',
    });
  });

  test('stops where its timestamp would reach bit 63', async () => {
    const layout = defineLayout({ epoch: 0, bits: { timestamp: 31, region: 20, worker: 5, sequence: 8 } });
    const ending = defineLayout({ ...layout, epoch: Date.now() + 3000 - layout.endsAt.getTime() });
    const pool = await createPool({
      layout: ending,
      fields: { region: 0 },
      workerIds: ownLease({ among: [0] }),
      onWarning() {},
    });
    onTestFinished(pool.close);
    let last = 0n;
    async function drain() {
      for (;;) {
        const ids = await pool.take(1000);
        expectIncreasing([last, ...ids]);
        last = ids.at(-1);
      }
    }
    await expect(drain()).rejects.toMatchObject({ code: 'ERR_TIME_RANGE' });
    expect(last).toBeGreaterThan(0n);
    expect(last).toBeLessThan(2n ** 63n);
  });
});

import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { attachPool, defineLayout } from '../../dist/index.js';
import { coded, ownLease, startPool, timeOf } from '../support/pools.js';
import { Runs } from '../support/runs.js';
import { scriptedClock } from '../support/scripted-clock.js';

const idsPerTick = 2 * 4096;

/** Takes what is left of the tick, as a late ring may have been passed over, and gives the error that ends it. */
async function drain(pool) {
  for (;;) {
    try {
      await pool.take(64);
    } catch (error) {
      return error;
    }
  }
}

describe.each([
  ['no threads', () => 0],
  ['a thread for each worker ID', (count) => count],
  ['threads that come and go', () => undefined],
])('with %s', (_, threadsFor) => {
  const start = ({ count = 2, ...options }, clock) =>
    startPool({ workerIds: ownLease({ count }), threads: threadsFor(count), ...options }, clock);

  /** A pool of two worker IDs whose clock stands still, so that it has exactly one tick to give. */
  async function frozenPool(options) {
    const clock = scriptedClock();
    clock.freeze();
    // A long maxAgeMs makes the wait for a lagging ring as long as it gets.
    const { pool } = await start({ maxAgeMs: 1000, ...options }, clock);
    return { pool, clock };
  }

  describe('wait', () => {
    test('sleeps until the next tick', async () => {
      const { pool, clock } = await frozenPool({ count: 1 });
      await pool.take(4096);
      const waiting = pool.nextAsync();
      expect(await Promise.race([waiting, sleep(100, 'still waiting')])).toBe('still waiting');
      clock.step(1);
      expect(timeOf(await waiting)).toBe(clock.now());
      expect(pool.stats()).toMatchObject({ exhaustedTicks: 1, leadMs: 0 });
    });

    test('gives up after timeoutMs without an ID', async () => {
      const { pool } = await frozenPool({ timeoutMs: 300 });
      expect(await drain(pool)).toEqual(coded('ERR_TIMEOUT', /300 ms/));
      expect(pool.next).toThrow(coded('ERR_TIMEOUT'));
    });

    test('does not time out a call that keeps getting IDs', async () => {
      const { pool } = await start({ count: 1, timeoutMs: 500 });
      expect((await pool.take(4096 * 1000)).at(-1)).toBeGreaterThan(0n);
    });

    test('nor calls in a queue that takes longer than timeoutMs to serve', async () => {
      const { pool } = await start({ count: 1, timeoutMs: 500 });
      const lots = await Promise.all(Array.from({ length: 400 }, () => pool.take(10_000)));
      expect(lots.every((ids) => ids.at(-1) > ids[0])).toBe(true);
    });

    test('mints the ticks that a thread missed', async () => {
      const { pool, clock } = await frozenPool({ count: 1 });
      await pool.take(4096);
      clock.step(15);
      const ids = await pool.take(15 * 4096);
      expect([timeOf(ids[0]), timeOf(ids.at(-1))]).toEqual([clock.now() - 14, clock.now()]);
    });
  });

  describe('throw', () => {
    test('not while a small ring is merely behind, but once every slice has spent the tick', async () => {
      const { pool, clock } = await frozenPool({ onExhausted: 'throw', ringSize: 32 });
      for (let tick = 1; tick <= 5; tick++) {
        expect(await drain(pool)).toEqual(coded('ERR_SEQUENCE_EXHAUSTED', /8192/));
        const { issued, discarded, exhaustedTicks } = pool.stats();
        expect([issued + discarded, exhaustedTicks]).toEqual([tick * idsPerTick, tick]);
        expect(pool.next).toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
        clock.step(1);
      }
    });

    test('not because readers skipped IDs to spread them', async () => {
      const { pool, clock } = await frozenPool({ count: 1, onExhausted: 'throw' });
      const handle = pool.share();
      for (let reader = 0; reader < 3000; reader++) attachPool(handle).next();
      await drain(pool);
      clock.step(5000);
      await drain(pool);
      clock.step(1);
      await pool.take(4000);
      expect(Array.from({ length: 96 }, pool.next).at(-1) % 4096n).toBe(4095n);
    });

    test('refuses only the calls that the tick cannot serve whole', async () => {
      const { pool, clock } = await frozenPool({
        count: 1,
        onExhausted: 'throw',
        ringSize: 100,
      });
      await drain(pool);
      clock.step(1);
      const outcomes = await Promise.allSettled(Array.from({ length: 100 }, () => pool.take(1000)));
      expect(outcomes.map(({ status }) => status)).toEqual([
        ...Array(4).fill('fulfilled'),
        ...Array(96).fill('rejected'),
      ]);
    });

    test('in the middle of a call too', async () => {
      const { pool } = await start({ onExhausted: 'throw', count: 1 });
      await expect(pool.take(100_000_000)).rejects.toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
    });
  });

  describe('borrow', () => {
    test('takes only the ticks that a call needs, up to maxBorrowMs, then waits', async () => {
      const options = { count: 1, onExhausted: 'borrow', maxBorrowMs: 10, timeoutMs: 500 };
      const { pool, clock } = await frozenPool(options);
      await pool.take(4096);
      await sleep(50);
      expect(pool.stats().leadMs).toBe(0);
      await pool.take(3 * 4096);
      await sleep(50);
      expect(pool.stats().leadMs).toBe(3);
      expect(await drain(pool)).toEqual(coded('ERR_TIMEOUT'));
      expect(pool.stats()).toMatchObject({ leadMs: 10, issued: 11 * 4096 });
      clock.step(1);
      expect(timeOf(pool.next())).toBe(clock.now() + 10);
    });

    test('leads a running clock under overload, never by more than maxBorrowMs', async () => {
      // A ceiling so low that even a slow machine overloads it.
      const layout = defineLayout({ epoch: 0, bits: { timestamp: 50, worker: 1, sequence: 4 } });
      const { pool } = await start({ layout, onExhausted: 'borrow', maxBorrowMs: 200 });
      const runs = new Runs();
      let leadMs = 0;
      while (runs.count < 40_000) {
        const ids = await pool.take(4000);
        leadMs = Math.max(leadMs, layout.decode(ids.at(-1)).timestamp - Date.now());
        runs.addAll(ids);
      }
      expect(leadMs).toBeGreaterThan(50);
      expect(leadMs).toBeLessThanOrEqual(200);
    });
  });

  test.each(['borrow', 'throw'])(
    '%s neither leads nor throws under light load, even in bursts',
    async (onExhausted) => {
      const { pool } = await start({ count: 1, onExhausted });
      for (const pauseMs of [400, ...Array(20).fill(20)]) {
        await sleep(pauseMs);
        expect(timeOf((await pool.take(10_000)).at(-1))).toBeLessThanOrEqual(Date.now());
      }
      expect(pool.stats()).toMatchObject({ leadMs: 0, exhaustedTicks: 0 });
    },
  );
});

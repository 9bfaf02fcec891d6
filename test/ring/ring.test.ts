import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { describe, expect, test } from 'vitest';
import { allocateRing, Ring } from '../../dist/ring/ring.js';
import { seeded } from '../support/random.js';
import { repeatedId } from '../support/runs.js';
import { ringAt } from './ring-at.js';

const noLimit = 2n ** 64n;
const nearWraps = [0n, 2n ** 31n - 5n, 2n ** 32n - 5n, 2n ** 53n - 5n, 2n ** 63n - 5n, 2n ** 64n - 5n];

describe('on one thread', () => {
  test.each(nearWraps)('behaves as a plain queue with cursors from %s', (cursor) => {
    const random = seeded(Number(cursor % 1000n));
    for (const capacity of [1, 2, 7, 64, 100]) {
      const ring = new Ring(ringAt(cursor, capacity, capacity > 7));
      const model = [];
      let dropped = 0;
      // The IDs cross a carry out of their low half, and its sign bit, on the way.
      let next = random.pick([2n ** 32n, 2n ** 62n + 2n ** 31n]) - 150n;
      for (let step = 0; step < 600; step++) {
        const count = random.between(0, capacity - model.length);
        ring.push(next, count);
        for (let index = 0; index < count; index++) model.push(next++);
        next += BigInt(random.between(0, 2));

        const edge = next - BigInt(random.between(0, capacity));
        const below = model.filter((id) => id < edge).length;
        if (random.chance(0.3)) {
          dropped += model.splice(0, below).length;
          expect(ring.seek(edge)).toBe(model[0]);
        } else {
          const target = new BigUint64Array(capacity + 1);
          const most = random.between(1, capacity);
          const consumed = ring.consume(target, 1, most, edge);
          expect([...target.subarray(1, 1 + consumed)]).toEqual(model.splice(0, Math.min(most, below)));
        }
        expect([ring.size(), ring.dropped()]).toEqual([model.length, dropped]);
      }
    }
  });

  /** Consumes 6 of 8 IDs, and lets `rival` act between the copy and the swap. */
  function consumeInterrupted(rival) {
    const ring = new Ring(allocateRing(8));
    ring.push(100n, 8);
    const target = new BigUint64Array(6);
    target.set = (...args) => {
      BigUint64Array.prototype.set.apply(target, args);
      rival(ring);
    };
    return { count: ring.consume(target, 0, 6, noLimit), ids: [...target], front: ring.seek(0n) };
  }

  test('a reader that loses part of its copy keeps the rest', () => {
    const outcome = consumeInterrupted((ring) => ring.consume(new BigUint64Array(2), 0, 2, noLimit));
    expect(outcome).toEqual({ count: 4, ids: [102n, 103n, 104n, 105n, 0n, 0n], front: 106n });
  });

  test('a reader that is lapped while paused gets nothing, and leaves nothing in its array', () => {
    const outcome = consumeInterrupted((ring) => {
      ring.consume(new BigUint64Array(8), 0, 8, noLimit);
      ring.push(200n, 8);
    });
    expect(outcome).toEqual({ count: 0, ids: [0n, 0n, 0n, 0n, 0n, 0n], front: 200n });
  });
});

test.each([
  { capacity: 5, total: 20_000, cursor: 2n ** 64n - 3n },
  { capacity: 1000, total: 3_000_000, cursor: 2n ** 32n - 2000n },
  { capacity: 16_384, total: 20_000_000, cursor: 2n ** 64n - 50_000n },
  { capacity: 20_000, total: 20_000_000, cursor: 2n ** 64n - 50_000n, vectors: true },
])(
  'three threads share $total IDs exactly through a ring of $capacity',
  async ({ capacity, total, cursor, vectors }) => {
    const first = 2n ** 61n - 1234n;
    const shared = {
      memory: ringAt(cursor, capacity, vectors),
      first,
      total,
      done: new Int32Array(new SharedArrayBuffer(8)),
    };
    expect(shared.memory.vectorMemory !== undefined).toBe(vectors === true);
    const lists = await Promise.all(
      ['writer', 'reader', 'reader', 'reader'].map(async (role, index) => {
        const workerData = { ...shared, role, seed: capacity + index };
        const [runs] = await once(new Worker(new URL('./ring-thread.js', import.meta.url), { workerData }), 'message');
        return runs;
      }),
    );
    const runs = lists.flat();
    expect(repeatedId(runs)).toBeUndefined();
    expect(runs.every(([from, to]) => from >= first && to < first + BigInt(total))).toBe(true);
    expect(runs.reduce((sum, [from, to]) => sum + Number(to - from) + 1, 0)).toBe(total);
  },
);

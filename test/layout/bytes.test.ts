import { describe, expect, test } from 'vitest';
import { encodeIncreasingIds, encodingRoom, streamFormats } from '../../dist/layout/bytes.js';
import { seeded } from '../support/random.js';
import { encodeOneByOne, randomId } from './samples.js';

function expectEncoded(ids, format, into?) {
  const expected = encodeOneByOne(ids, format).toString('latin1');
  expect(Buffer.from(encodeIncreasingIds(ids, format, into)).toString('latin1')).toBe(expected);
}

const run = (first, length) => Array.from({ length }, (_, index) => first + BigInt(index));

const increasing = (ids) => BigUint64Array.from(new Set(BigUint64Array.from(ids))).sort();

describe.each(streamFormats)('%s', (format) => {
  test('runs and lone IDs of every size', () => {
    const random = seeded(1);
    for (let round = 0; round < 200; round++) {
      const runs = Array.from({ length: random.between(0, 6) }, () =>
        run(randomId(random), random.pick([1, 1, 2, 3, 50, 300])),
      );
      expectEncoded(increasing(runs.flat()), format);
    }
  });

  test('a run longer than the table', () => {
    expectEncoded(BigUint64Array.from(run(2003112233445566778n, 21_000)), format);
  });

  test('runs across every carry, up to the largest ID', () => {
    for (const base of [2n, 10n, 62n]) {
      for (let power = base; power <= 2n ** 64n; power *= base) {
        expectEncoded(increasing(run(power - 3n, 6)), format);
      }
    }
  });

  test('IDs that are consecutive in their low half only', () => {
    const carry = 7n << 32n;
    expectEncoded(BigUint64Array.of(carry - 2n, carry - 1n, 8n << 32n, (9n << 32n) + 1n), format);
  });

  test('a part of a shared array, into a used buffer of just the stated room', () => {
    const shared = new BigUint64Array(new SharedArrayBuffer(800));
    for (const first of [5000n, 2003112233445566778n, 2n ** 64n - 100n]) {
      shared.set(run(first, 100));
      for (const count of [0, 1, 2, 90]) {
        const into = Buffer.alloc(encodingRoom(count, format) + 3, 0xff).subarray(3);
        expectEncoded(shared.subarray(7, 7 + count), format, into);
      }
    }
  });

  test('each result is its own memory', () => {
    const ids = BigUint64Array.of(1n, 2n);
    const first = encodeIncreasingIds(ids, format);
    encodeIncreasingIds(ids.fill(9n, 1), format);
    expect(Buffer.from(first)).toEqual(encodeOneByOne(BigUint64Array.of(1n, 2n), format));
  });
});

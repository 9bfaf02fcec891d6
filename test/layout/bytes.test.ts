import { describe, expect, test } from 'vitest';
import { encodeIds, encodeIncreasingIds, encodingRoom, streamFormats } from '../../dist/layout/bytes.js';
import { formatId } from '../../dist/layout/index.js';
import { seeded } from '../support/random.js';
import { randomId } from './samples.js';

function oneByOne(ids, format) {
  if (!format.startsWith('uint64')) return Buffer.from([...ids].map((id) => `${formatId(id, format)}\n`).join(''));
  const bytes = Buffer.alloc(ids.length * 8);
  for (const [index, id] of ids.entries()) {
    bytes[format === 'uint64le' ? 'writeBigUInt64LE' : 'writeBigUInt64BE'](id, index * 8);
  }
  return bytes;
}

function expectEncoded(ids, format, into?, encoders = [encodeIds, encodeIncreasingIds]) {
  const expected = oneByOne(ids, format).toString('latin1');
  for (const encode of encoders) expect(Buffer.from(encode(ids, format, into)).toString('latin1')).toBe(expected);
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

  test('encodeIds takes IDs in any order', () => {
    const expectInAnyOrder = (ids) => expectEncoded(BigUint64Array.from(ids), format, undefined, [encodeIds]);
    // Its ends are as far apart as those of a run.
    expectInAnyOrder([100_000n, 100_002n, 100_001n, 100_003n]);
    expectInAnyOrder([2n ** 64n - 2n, 2n ** 64n - 1n, 0n, 1n, 1n]);
    const random = seeded(2);
    for (let round = 0; round < 200; round++) {
      const ids = run(randomId(random) >> 1n, random.between(3, 60));
      for (let left = random.between(1, 3); left > 0; left--) {
        ids[random.between(0, ids.length - 1)] = random.pick([random.pick(ids), randomId(random)]);
      }
      expectInAnyOrder(ids);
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
        const into = new Uint8Array(encodingRoom(count, format) + 3).fill(0xff).subarray(3);
        expectEncoded(shared.subarray(7, 7 + count), format, into);
      }
    }
  });

  test('each result is its own memory', () => {
    const ids = BigUint64Array.of(1n, 2n);
    const first = encodeIds(ids, format);
    encodeIds(ids.fill(9n, 1), format);
    expect(Buffer.from(first)).toEqual(oneByOne(BigUint64Array.of(1n, 2n), format));
  });
});

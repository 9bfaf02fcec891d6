import { expect, test } from 'vitest';
import { DecimalWriter, wordsOf } from '../../dist/pool/reader/decimal.js';
import { seeded } from '../support/random.js';

test('gives what toString gives, across every kind of carry and jump', () => {
  const random = seeded(1);
  const edges = [10n ** 18n, 10n ** 19n, 2n ** 63n, 2n ** 61n + 2n ** 32n, 2n ** 61n + 2n ** 31n, 20_000n];
  const ids = new BigUint64Array(100_000);
  for (let index = 0, id = 0n; index < ids.length; index++) {
    if (index % 500 === 0) id = random.pick(edges) + BigInt(random.between(-12_000, 100));
    id += random.chance(0.01)
      ? random.pick([2n ** 32n, 2n ** 32n - 3n, 9999n, -7n])
      : BigInt(random.between(1, random.pick([1, 1, 40, 400])));
    ids[index] = id;
  }
  const [writer, words] = [new DecimalWriter(), wordsOf(ids)];
  expect(ids.find((id, index) => writer.textAt(ids, words, index, ids.length) !== id.toString())).toBeUndefined();
});

import { expect, test } from 'vitest';
import { DecimalWriter } from '../../dist/layout/decimal-strings.js';
import { wordViewOf } from '../../dist/layout/words.js';
import { seeded } from '../support/random.js';

const edges = [10n ** 18n, 10n ** 19n, 2n ** 63n, 2n ** 61n + 2n ** 32n, 2n ** 61n + 2n ** 31n, 20_000n];

test('gives what toString gives, across every kind of carry and jump', () => {
  const random = seeded(1);
  const ids = new BigUint64Array(100_000);
  for (let index = 0, id = 0n; index < ids.length; index++) {
    if (index % 500 === 0) id = random.pick(edges) + BigInt(random.between(-12_000, 100));
    id += random.chance(0.01)
      ? random.pick([2n ** 32n, 2n ** 32n - 3n, 9999n, -7n])
      : BigInt(random.between(1, random.pick([1, 1, 40, 400])));
    ids[index] = id;
  }
  const [writer, words] = [new DecimalWriter(), wordViewOf(ids)];
  expect(ids.find((id, index) => writer.textAt(ids, words, index, ids.length) !== id.toString())).toBeUndefined();
});

test('gives the same for a whole array of increasing IDs, wherever its runs start and end', () => {
  const random = seeded(2);
  const writer = new DecimalWriter();
  for (let round = 0; round < 400; round++) {
    let id = random.pick(edges) + BigInt(random.between(-400, 40));
    const ids = BigUint64Array.from({ length: random.between(0, 500) }, () => {
      id += random.chance(0.01) ? random.pick([2n, 31n, 9999n, 2n ** 32n, 2n ** 32n + 1n]) : 1n;
      return id;
    });
    const texts = ['kept'];
    writer.writeAll(ids, texts, 1);
    expect(texts.join()).toBe(['kept', ...ids].join());
  }
});

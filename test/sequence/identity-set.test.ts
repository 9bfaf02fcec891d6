import { expect, test } from 'vitest';
import { IdentitySet } from '../../dist/sequence/identity-set.js';
import { seeded } from '../support/random.js';

test('agrees with a plain list of its IDs', () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = seeded(seed);
    const bits = { timestamp: 4, worker: 3, sequence: random.between(1, 3) };
    const all = Array.from({ length: 8 }, (_, worker) => BigInt(worker << bits.sequence));
    const identities = [...new Set([random.pick(all), ...all.filter(() => random.chance(0.4))])].sort((a, b) =>
      Number(a - b),
    );
    const set = new IdentitySet({ epoch: 0, tickMs: 1, bits }, identities);
    const tickSize = 8 << bits.sequence;
    const ids = Array.from({ length: 5 * tickSize }, (_, id) => BigInt(id)).filter((id) =>
      identities.includes(id & BigInt(7 << bits.sequence)),
    );
    for (let floor = 0; floor < 2 * tickSize; floor++) {
      const most = random.between(1, random.pick([3, 2 * tickSize]));
      const limit = BigInt(random.between(floor, 4 * tickSize));
      const above = ids.filter((id) => id >= floor && id < limit);
      const expected = above.filter((id) => id / BigInt(tickSize) === above[0] / BigInt(tickSize)).slice(0, most);
      const runs = set.runsFrom(set.firstFrom(BigInt(floor)), most, limit);
      const given = runs.flatMap(({ first, count }) => Array.from({ length: count }, (_, at) => first + BigInt(at)));
      if (String(given) !== String(expected)) expect(given, `seed ${seed}`).toEqual(expected);
    }
  }
});

test('adjoining identities make one run', () => {
  const set = new IdentitySet({ epoch: 0, tickMs: 1, bits: { timestamp: 4, worker: 3, sequence: 1 } }, [
    0n,
    2n,
    4n,
    8n,
  ]);
  expect(set.runsFrom(1n, 6, 99n)).toEqual([
    { first: 1n, count: 5 },
    { first: 8n, count: 1 },
  ]);
});

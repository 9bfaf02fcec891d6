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
      const above = ids.filter((id) => id >= floor);
      const expected = above.filter((id) => id / BigInt(tickSize) === above[0] / BigInt(tickSize)).slice(0, most);
      const first = set.firstFrom(BigInt(floor));
      const given = [];
      set.forEachRun(first, set.lastOf(first, most), (start, count) => {
        for (let index = 0; index < count; index++) given.push(start + BigInt(index));
      });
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
  const runs = [];
  set.forEachRun(1n, 8n, (start, count) => runs.push([start, count]));
  expect(runs).toEqual([
    [1n, 5],
    [8n, 1],
  ]);
});

// The manual's recipe for a shard in each ID, and its condition.
import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { defineLayout, hostLease } from '../../dist/index.js';
import { codeUnder } from '../docs/pages.js';
import { startPool } from '../support/pools.js';

const recipe = codeUnder('docs/public-ids.md', 'A shard or tenant in each ID');
const sourceOf = (name) => new RegExp(`^const ${name} = (.*);$`, 'm').exec(recipe)[1];
const layout = new Function('defineLayout', `return ${sourceOf('layout')}`)(defineLayout);
const nextInOf = (pool) => new Function('layout', 'pool', `return ${sourceOf('nextIn')}`)(layout, pool);

/** Two pools of one namespace. The first follows the recipe, and the second mints with `shard`. */
async function twoPools(shard, among) {
  const workerIds = hostLease({ namespace: randomUUID(), count: 1, among });
  const first = await startPool({ layout, fields: { shard: 0 }, workerIds });
  const second = await startPool({ layout, fields: { shard }, workerIds });
  return [first.pool, second.pool];
}

test('pools that all mint with shard 0 repeat nothing, and each increases within a shard', async () => {
  const minters = (await twoPools(0, '0-1')).map(nextInOf);
  const series = minters.flatMap((nextIn) => [0, 200, 255].map((shard) => ({ nextIn, shard, ids: [] })));
  for (let round = 0; round < 5000; round++) for (const { nextIn, shard, ids } of series) ids.push(nextIn(shard));
  expect(new Set(series.flatMap(({ ids }) => ids)).size).toBe(30_000);
  for (const { shard, ids } of series) {
    expect(ids.every((id, at) => layout.decode(id).shard === shard && (at === 0 || id > ids[at - 1]))).toBe(true);
  }
});

test('a pool that mints with another shard does repeat them', async () => {
  const [follower, other] = await twoPools(200, '0');
  const nextIn = nextInOf(follower);
  const ids = Array.from({ length: 15_000 }, () => [nextIn(200), other.next()]).flat();
  expect(new Set(ids).size).toBeLessThan(ids.length);
});

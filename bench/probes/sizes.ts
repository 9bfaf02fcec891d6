// One pool's fill() at each batch size, in turns.
import { createPool, hostLease } from 'flakepool';
import { ceilingOf } from '../check.js';
import { type Plan, startRunner, type Turn } from '../rate/runner.js';
import { batches } from '../rate/source.js';

async function measure({ sizes, workerIds, plan }: { sizes: readonly number[]; workerIds: number; plan: Plan }) {
  await using pool = await createPool({ workerIds: hostLease({ count: workerIds }) });
  const runners = [];
  for (const size of sizes) {
    const source = { ...batches(pool.fill, size), ceiling: ceilingOf(workerIds), stats: pool.stats };
    runners.push({ ...(await startRunner(source, plan)), turns: [] as Turn[] });
  }
  for (let round = 0; round < plan.turns; round++) {
    for (const { takeTurn, turns } of runners) turns.push(await takeTurn());
  }
  return runners.map(({ turns, check }) => ({ turns, check: check() }));
}

export default { url: import.meta.url, measure };

// The course of a fight, for the tests and the soak.
import { setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../support/random.js';
import { Arena, ttlMs } from './fight-arena.js';

const processes = 5;

/**
 * Throws at a duplicate, at a process that dies by itself, and when worker IDs stay unused. Otherwise gives figures.
 * `beforeBout` and `afterBout` are called under load.
 */
export async function fight(store, plan) {
  const { seed, bouts, count = 1, skewMs = 150, blocking, killsThreads, beforeBout, afterBout } = plan;
  const { places = count === 1 ? 3 : 2, traits } = plan;
  const random = seeded(seed);
  const arena = new Arena(store, places, count);
  const fill = () => {
    while (arena.contenders.length < processes) {
      const killEveryMs = killsThreads && random.chance(0.5) ? random.between(300, 1500) : 0;
      arena.enter({
        blocking,
        killEveryMs,
        offsetMs: random.between(-skewMs, skewMs),
        borrows: random.chance(0.5),
        ...traits?.(random),
      });
    }
  };
  const otherThan = (spared, contenders) => random.pick(contenders.filter((contender) => contender !== spared));
  let recoveries = 0;
  try {
    fill();
    for (let bout = 0; bout < bouts; bout++) {
      const holders = await arena.served();
      await beforeBout?.(bout);

      // Two holders fall, and two that were waiting take over. One of the fallen then comes back to a lost lease.
      const sleeper = random.pick(holders);
      arena.stop(sleeper);
      await arena.kill(otherThan(sleeper, holders));
      await Promise.all([arena.served(), sleep(ttlMs)]);
      arena.resume(sleeper);
      await sleep(random.between(0, ttlMs));

      // Once there are places for all, it must get one.
      while (arena.contenders.length > arena.places) {
        const leaver = otherThan(sleeper, arena.contenders);
        await (random.chance(0.5) ? arena.kill(leaver) : arena.close(leaver));
      }
      if ((await arena.served()).includes(sleeper)) recoveries++;

      // Every lease lapses, so that on waking, renewals race with takes.
      fill();
      await arena.until('all to join in', () => arena.contenders.every(({ ids, lastError }) => ids > 0 || lastError));
      for (const contender of arena.contenders) arena.stop(contender);
      await sleep(ttlMs + 2 * skewMs + random.between(0, ttlMs));
      for (const contender of arena.contenders) arena.resume(contender);
      await arena.served();
      await afterBout?.(bout);
    }
    await arena.served();
  } finally {
    await arena.end();
  }
  return { ids: arena.audit.ids, handovers: arena.audit.handovers, recoveries, ...arena.counts };
}

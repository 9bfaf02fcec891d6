// The fights of the soak: a store, what befalls it after each bout, and how the contenders differ.
import { setTimeout as sleep } from 'node:timers/promises';
import { fight } from '../lease/fight.js';
import { evictAll, startRedisPair } from '../support/redis-faults.js';
import { buildReleased, hasReleased } from '../support/released.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';

async function restart(server, random) {
  await server.stop();
  await sleep(random.pick([0, 200, 1000]));
  await server.start();
}

const host = { name: 'host', kind: 'host' };
const networkStores = [
  hasRedis && {
    name: 'Redis',
    kind: 'redis',
    durable: true,
    start: () => startRedis({ durable: true }),
    fault: restart,
  },
  hasPostgres && { name: 'PostgreSQL', kind: 'postgres', start: startPostgres, fault: restart },
].filter(Boolean);

// A loss of writes is survived only by pools whose clocks agree.
const forgetful = { kind: 'redis', durable: false, start: startRedis, options: { skewMs: 0 } };
const forgetfulStores = [
  {
    ...forgetful,
    name: 'Redis, restarting',
    // The first restart is from nothing, and the second from a snapshot that is several holders out of date.
    prepare: (server, bout) => bout > 0 && server.cli('save'),
    fault: restart,
  },
  { ...forgetful, name: 'Redis, flushed', fault: (server) => server.cli('flushall') },
  { ...forgetful, name: 'Redis, evicting', fault: evictAll },
  {
    ...forgetful,
    name: 'Redis, failing over',
    start: startRedisPair,
    prepare: (pair) => pair.cutReplica(),
    fault: (pair) => pair.failOver(),
  },
];

// An ID from the wrong year would leave its worker ID unused, which fails the fight.
const jumpingClocks = (store) => ({
  ...store,
  name: `${store.name}, jumping clocks`,
  options: { traits: (random) => ({ jumpEveryMs: random.chance(0.5) && random.between(1000, 4000) }) },
});

const bothReleases = (store) => ({ ...store, name: `${store.name}, both releases`, mixed: true });

export const arenas = [
  host,
  ...networkStores,
  ...(hasRedis ? forgetfulStores : []),
  ...networkStores.map(jumpingClocks),
  ...(hasReleased ? [host, ...networkStores].map(bothReleases) : []),
  // Threads are replaced on the event loop, which these contenders never reach.
  { ...host, name: 'host, blocking', options: { blocking: true, killsThreads: false } },
];

export async function fightRound({ kind, durable, start, prepare, fault, mixed, options }, random) {
  const released = mixed ? await buildReleased() : undefined;
  const server = await start?.();
  let storeFaults = 0;
  const plan = {
    seed: random.between(0, 1e9),
    count: random.pick([1, 2]),
    bouts: 2,
    killsThreads: true,
    ...(mixed && { count: 1, places: 2, traits: (dice) => dice.chance(0.5) && { dist: released.dist } }),
    ...options,
    beforeBout: (bout) => prepare?.(server, bout),
    async afterBout() {
      if (!fault) return;
      await fault(server, random);
      storeFaults++;
    },
  };
  try {
    return { ...(await fight({ kind, durable, url: server?.url }, plan)), storeFaults };
  } finally {
    await server?.cleanup();
    released?.cleanup();
  }
}

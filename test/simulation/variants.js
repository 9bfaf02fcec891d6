// The kinds of schedule. Each has `storeKinds(random)`, which picks its stores, and `play(world)`. `longLeaseShare` is
// the share of its schedules in which pools may ask for long leases. With `onlyCloses`, every pause of a thread closes
// its pool, and nothing else befalls pools.
import { planBackfills } from './backfill.js';
import { clearRunningPool, planClears } from './clear.js';
import { playLongLeases } from './long-leases.js';
import { playForgetfulMoves, playMoves } from './moves.js';
import { Reservations } from './reservation.js';
import { leapMs, longestDurationMs } from './world.js';

const anyStore = ({ pick }) => [pick(['host', 'host', 'network', 'network', 'forgetful'])];
const mostlyDurableStore = ({ pick }) => [pick(['host', 'host', 'network', 'network', 'adapted', 'forgetful'])];
const durableKinds = ['host', 'network', 'network', 'adapted'];

function playPools(world) {
  world.storm();
  world.calm();
}

/** A pool that leaves half of the worker IDs free mints at a wrong time, and then at the present under the others. */
function leapAndComeBack(world) {
  const pool = [...world.pools].find(({ count }) => 2 * count <= world.workerIds);
  if (!pool) return;
  const limitMs = 2 * longestDurationMs + 2 * world.geometry.tickMs;
  world.stopPools([...world.pools].filter((other) => other !== pool));
  // The calm may have moved its clock too, and it must see that as a jump of its own.
  world.scheduler.runFor(longestDurationMs);
  for (const stepMs of [leapMs, -leapMs]) {
    world.stepClock(pool.machine, stepMs);
    world.expectMinting('stall', limitMs);
  }
  world.ledger.count('leapsUndone');
}

export const variants = {
  pools: { storeKinds: anyStore, play: playPools },
  'starting-over': {
    storeKinds: () => ['host'],
    play(world) {
      playPools(world);
      leapAndComeBack(world);
    },
  },
  closes: { storeKinds: () => ['network'], onlyCloses: true, play: playPools },
  'lost-writes': { storeKinds: () => ['forgetful'], play: playPools },
  adapter: { storeKinds: () => ['adapted'], play: playPools },
  backfills: {
    storeKinds: mostlyDurableStore,
    play(world) {
      planBackfills(world, 8);
      playPools(world);
    },
  },
  reservations: {
    storeKinds: mostlyDurableStore,
    play(world) {
      const reservations = new Reservations(world, 5);
      world.storm();
      reservations.stop();
      reservations.keepClearing();
      world.calm();
    },
  },
  clears: {
    storeKinds: ({ pick }) => [pick(durableKinds)],
    play(world) {
      planClears(world, 6);
      planBackfills(world, 3);
      playPools(world);
      clearRunningPool(world);
    },
  },
  'long-leases': {
    storeKinds: ({ chance }) => [chance(0.1) ? 'forgetful' : 'network'],
    longLeaseShare: 1,
    play: playLongLeases,
  },
  moves: {
    storeKinds: ({ pick }) => Array.from({ length: pick([2, 2, 3]) }, () => pick(durableKinds)),
    longLeaseShare: 0.2,
    play: playMoves,
  },
  'adapter-moves': { storeKinds: () => ['adapted', 'adapted'], play: playMoves },
  'forgetful-moves': {
    storeKinds: ({ pick }) =>
      pick([
        ['forgetful', 'network'],
        ['forgetful', 'host'],
        ['network', 'forgetful'],
        ['forgetful', 'forgetful'],
      ]),
    play: playForgetfulMoves,
  },
};

// Schedules in which most pools ask for long leases.
import { planClears } from './clear.js';
import { furthestAheadMs, shortestLongLeaseMs } from './ledger.js';
import { leapMs, longestTtlMs, stormMs } from './world.js';

export function playLongLeases(world) {
  const { random } = world;
  if (random.chance(0.3)) planClears(world, 3);
  world.storm();
  if (random.chance(0.5)) {
    // The first storm's leases end during the second, while some of their holders still cannot reach the store.
    world.skip(shortestLongLeaseMs - random.between(0, stormMs));
    world.cutOff(
      stormMs,
      [...world.pools].filter(() => random.chance(0.6)),
    );
    world.storm(world.machines.slice(0, 1));
  }
  // Their renewals would otherwise keep waiting the one pool that the calm starts, since closing can fail.
  world.stopPools([...world.pools].filter(() => random.chance(0.5)));
  outlastLongLeases(world);
  world.calm();
  if (!world.forgets && world.ledger.violations.size === 0) rideOutOutage(world);
}

/** A killed pool's worker IDs stay taken for ten minutes and its age. */
export function outlastLongLeases(world) {
  world.skip(shortestLongLeaseMs + world.scheduler.nowMs + furthestAheadMs);
}

/** The store is down throughout: for longer than a short lease, then a freeze, and then a leap that is set right. */
function rideOutOutage(world) {
  const { scheduler, random, ledger, geometry } = world;
  const pools = [...world.pools].filter(({ mayBeLong }) => mayBeLong);
  if (pools.length === 0) return;
  const limitMs = 2 * longestTtlMs + 2 * geometry.tickMs;
  // Time for a look at how many worker IDs are free, and a renewal.
  scheduler.runFor(limitMs);
  world.trace?.('the store goes down');
  world.cutOff(Number.POSITIVE_INFINITY);
  world.skip(random.between(2 * longestTtlMs, leapMs / 2));
  world.expectMinting('outage', limitMs, pools);

  const { machine } = random.pick(pools);
  world.stepClock(machine, leapMs);
  scheduler.runFor(random.between(0, 1500));
  world.stepClock(machine, -leapMs);
  world.expectMinting('outage', 2 * limitMs, pools);
  ledger.count('outagesRidden');
}

import { variants } from './variants.js';
import { World } from './world.js';

/** Runs one schedule. It is synchronous, so nothing else sees the globals that it swaps. */
export function simulate(code, variant, seed, log) {
  const world = new World(code, seed, log, variants[variant]);
  const hostStore = code.HostStore.prototype;
  const real = { atomics: Atomics, sendSync: hostStore.sendSync, stackTraceLimit: Error.stackTraceLimit };
  globalThis.Atomics = world.scheduler.atomics;
  // A reader that renews opens a host store of its own.
  hostStore.sendSync = function (request) {
    return world.stores.find(({ name }) => name === this.address.dir).sendSync(request);
  };
  // Waiting holders make an error at every look, and their stacks would take most of the time.
  if (!log) Error.stackTraceLimit = 0;
  try {
    variants[variant].play(world);
  } catch (error) {
    world.ledger.violate('exception', error.stack);
  } finally {
    globalThis.Atomics = real.atomics;
    hostStore.sendSync = real.sendSync;
    Error.stackTraceLimit = real.stackTraceLimit;
  }
  return world.ledger;
}

/** Runs `count` seeds in a row, and throws at the first violation. Gives the sums of the ledgers' figures. */
export function explore(code, variant, firstSeed, count) {
  const totals = { schedules: count };
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const { violations, figures } = simulate(code, variant, seed);
    if (violations.size > 0) {
      const found = [...violations].map((parts) => parts.join(': ')).join('; ');
      throw new Error(`Seed ${seed}: ${found}. To see how: node test/simulation/replay.js ${variant} ${seed}`);
    }
    for (const name in figures) totals[name] = (totals[name] ?? 0) + figures[name];
  }
  return totals;
}

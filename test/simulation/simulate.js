import { World } from './world.js';

/** Runs one schedule. It is synchronous, so nothing else sees the globals that it swaps. */
export function simulate(code, seed, log, variant) {
  const world = new World(code, seed, log, variant);
  const hostStore = code.HostStore.prototype;
  const real = { atomics: Atomics, sendSync: hostStore.sendSync, stackTraceLimit: Error.stackTraceLimit };
  globalThis.Atomics = world.scheduler.atomics;
  // A reader that renews opens a host store of its own.
  hostStore.sendSync = (request) => world.store.sendSync(request);
  // Waiting holders make an error at every look, and their stacks would take most of the time.
  if (!log) Error.stackTraceLimit = 0;
  try {
    world.run();
  } catch (error) {
    world.ledger.violate('exception', error.stack);
  } finally {
    globalThis.Atomics = real.atomics;
    hostStore.sendSync = real.sendSync;
    Error.stackTraceLimit = real.stackTraceLimit;
  }
  const { violations, ids, handovers } = world.ledger;
  return { violations, ids, handovers, pauses: world.pauses };
}

/** Runs `count` seeds in a row, and throws at the first violation, or the first of the kind `only`. */
export function explore(code, firstSeed, count, only, variant) {
  const totals = { schedules: count, ids: 0, handovers: 0, pauses: 0 };
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const { violations, ...figures } = simulate(code, seed, undefined, variant);
    const found = [...violations].filter(([kind]) => kind === (only ?? kind)).map((parts) => parts.join(': '));
    if (found.length > 0) {
      throw new Error(`Seed ${seed}: ${found.join('; ')}. To see how: node test/simulation/replay.js ${seed}`);
    }
    for (const name in figures) totals[name] += figures[name];
  }
  return totals;
}

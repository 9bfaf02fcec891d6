// An operator who runs the real `clear`, never with --force, on whatever is not free: running pools' leases too.
import { Job, slotOf } from './job.js';
import { longestDurationMs, longestTtlMs } from './world.js';

/** Schedules up to `most` clears for the storm that is about to begin. */
export function planClears(world, most) {
  const { scheduler, random, ledger } = world;
  for (let left = random.between(1, most); left > 0; left--) {
    scheduler.after(world.anyStartMs() + random.between(0, 1000), () => {
      const job = new Job(world, `clear${left}`);
      // Only the writer's owner can tell whether a reservation is in use.
      const isWanted = (record) => !/^reserved_.*_[ab]$/.test(record.owner) && random.chance(0.7);
      const steps = clearSteps(world, job, random.pick(world.deployed), isWanted);
      job.run(steps, (boundMs) => ledger.count(boundMs ? 'clears' : 'clearsRefused'));
    });
  }
}

/** With no faults, a running pool renews in time to be seen. One that borrows far ahead has no need to. */
export function clearRunningPool(world) {
  const pool = [...world.pools].find(({ maxBorrowMs }) => maxBorrowMs < 1000);
  if (!pool) return;
  // Its event loop may still be blocked.
  world.scheduler.runFor(longestDurationMs);
  const job = new Job(world, 'clear');
  if (job.finish(clearSteps(world, job, pool.store, ({ owner }) => world.holderOf(owner) === pool))) {
    world.ledger.violate('cleared', `${pool.name} was cleared while it ran`);
  }
}

/** As `flakepool leases clear --yes` does. Gives nothing if there was nothing to clear. */
export function* clearSteps(world, job, store, isWanted) {
  const { code, geometry, ledger } = world;
  const timeline = new code.Timeline(geometry);
  const nowMs = store.kind === 'host' ? world.readClock(job.machine) : world.agreedMs();
  const found = [...store.records]
    .filter(([, record]) => !code.isFree(record, timeline, nowMs) && isWanted(record))
    .map(([identity, record]) => ({ ...slotOf(Number(identity)), record }));
  if (found.length === 0) return undefined;
  code.checkClearable(found);
  const watchMs = Math.max(...found.map((one) => code.watchMsBeforeClearing(one, nowMs, longestTtlMs)));
  const owner = code.ownerOf(`${job.name}_0`, world.newDigits());
  ledger.allowClear(owner);
  return yield* code.clear(job.contactWith(store), found, watchMs, owner);
}

// Backfill jobs beside the simulated pools: the real claim and the real minter, on the pools' stores and machines.
import { Job, noNeighbours, slotOf, unlessRefused } from './job.js';
import { furthestAheadMs } from './ledger.js';

const rowsPerJob = 12;

/** Schedules up to `most` jobs for the storm that is about to begin. */
export function planBackfills(world, most) {
  const { scheduler, random } = world;
  let previous;
  for (let left = random.between(1, most); left > 0; left--) {
    scheduler.after(world.anyStartMs(), () => {
      const job = new Job(world, `backfill${left}`);
      // A span that is chosen by a clock which has leapt would keep its worker IDs from the calm.
      const nowMs = world.readClock(job.machine);
      previous = anySpan(world, nowMs > world.agreedMs() + furthestAheadMs ? world.agreedMs() : nowMs, previous);
      backfill(world, job, previous);
    });
  }
}

/** Spans that repeat, overlap or meet the one before, or lie where the pools have just been minting. */
function anySpan({ random, geometry }, nowMs, previous = { fromMs: nowMs - 60_000, toMs: nowMs - 50_000 }) {
  const near = (timeMs) => timeMs + random.between(-1, 2) * random.pick([0, 1, geometry.tickMs]);
  const recentMs = nowMs - random.between(0, random.pick([0, 300, 3000]));
  const fromMs = Math.min(random.pick([previous.fromMs, near(previous.toMs), recentMs, recentMs]), nowMs);
  return { fromMs, toMs: Math.min(fromMs + random.pick([0, 2 * geometry.tickMs, 5000]), nowMs) };
}

function backfill(world, job, span) {
  const { code, random, geometry, ledger, trace } = world;
  const count = random.between(1, random.between(1, world.workerIds));
  const store = random.pick(world.deployed);
  trace?.(`${job.name} wants ${count} in ${store.name} for ${JSON.stringify(span)}`);
  const steps = code.claimSpan({
    count,
    among: new code.WorkerIdSet([[0, world.workerIds - 1]]),
    span,
    timeline: new code.Timeline(geometry),
    contact: job.contactWith(store),
    newOwner: () => code.ownerOf(`${job.name}_0`, world.newDigits()),
    neighbours: noNeighbours,
    slotOf,
    random: random.fraction,
  });
  job.run(steps, (claim) => {
    if (!claim) return ledger.count('backfillsRefused');
    if (store.forgets) ledger.violate('forgettable', `${job.name} has a span in a store that may forget it`);
    const givesBack = random.chance(0.25);
    ledger.count(givesBack ? 'backfillsGivenBack' : 'backfills');
    // A claim stays unsettled for as long as its job reads its input.
    const settle = () => job.run(claim.tryToRelease(givesBack ? 0 : span.toMs), () => {});
    world.scheduler.after(random.pick([0, world.anyDurationMs()]), settle, job);
    if (!givesBack) mintRows(world, job, claim.won, span);
  });
}

/** A job may mint long after its claim, when its worker IDs have passed to others. */
function mintRows(world, job, slots, span) {
  const { code, scheduler, random, geometry, ledger } = world;
  const identities = slots.map(({ workerId }) => BigInt(workerId << geometry.bits.sequence));
  const at = code.createMinter(geometry, identities, span, random.pick([0, 1000, 20_000]));
  const mint = () => {
    const ids = Array.from({ length: rowsPerJob }, () =>
      unlessRefused(() => at(random.pick([span.fromMs, span.toMs, random.between(span.fromMs, span.toMs)]))),
    );
    for (const id of ids.filter((id) => id !== undefined)) {
      ledger.publish(job, Number(id), 1);
      ledger.count('backfilledIds');
    }
  };
  scheduler.after(random.pick([0, world.anyDurationMs()]), mint, job);
}

// Backfill jobs beside the simulated pools: the real claim and the real minter, on the pools' store and machines.
import { loadModules } from './code.js';
import { contactOf, runJob, slotOf, unlessRefused } from './job.js';
import { Thread } from './scheduler.js';

const modules = [
  'lease/clients/span.js',
  'backfill/minter.js',
  'lease/protocol/store-contact.js',
  'sequence/timeline.js',
  'lease/worker-ids.js',
];
const noGenerators = { use: () => false, keepAfter() {} };
const rowsPerJob = 12;

export const loadBackfillCode = (dir) => loadModules(modules, dir);

/** A variant for `simulate`. `totals` counts what the jobs came to, over all schedules. */
export function withBackfills(code) {
  const totals = { claimed: 0, refused: 0, ids: 0 };
  function onStorm(world, machines, stormMs) {
    const { scheduler, random } = world;
    // Lost records are the only trace of the past, so no promise covers a backfill on a store that forgets.
    if (world.store.forgets) return;
    let previous;
    for (let left = random.between(1, 8); left > 0; left--) {
      const machine = random.pick(machines);
      const start = () => {
        previous = anySpan(world, world.readClock(machine), previous);
        backfill(code, world, new Thread(`backfill${left}`, {}), machine, previous, totals);
      };
      scheduler.after(random.pick([0, random.between(0, stormMs)]), start);
    }
  }
  return { onStorm, totals };
}

/** Spans that repeat, overlap or meet the one before, or lie where the pools have just been minting. */
function anySpan({ random, geometry }, nowMs, previous = { fromMs: nowMs - 60_000, toMs: nowMs - 50_000 }) {
  const near = (timeMs) => timeMs + random.between(-1, 2) * random.pick([0, 1, geometry.tickMs]);
  const recentMs = nowMs - random.between(0, random.pick([0, 300, 3000]));
  const fromMs = Math.min(random.pick([previous.fromMs, near(previous.toMs), recentMs, recentMs]), nowMs);
  return { fromMs, toMs: Math.min(fromMs + random.pick([0, 2 * geometry.tickMs, 5000]), nowMs) };
}

function backfill(code, world, thread, machine, span, totals) {
  const { random, geometry, trace } = world;
  const count = random.between(1, random.between(1, world.workerIds));
  trace?.(`${thread.name} wants ${count} for ${JSON.stringify(span)}`);
  let rounds = 0;
  const steps = code.claimSpan({
    count,
    among: new code.WorkerIdSet([[0, world.workerIds - 1]]),
    span,
    timeline: new code.Timeline(geometry),
    contact: contactOf(code, world, machine),
    newOwner: () => `${thread.name}-${rounds++}`,
    generators: noGenerators,
    slotOf,
    random: random.fraction,
  });
  runJob(world, thread, steps, (claim) => {
    if (!claim) return totals.refused++;
    runJob(world, thread, claim.tryToRelease(span.toMs), () => {});
    mintRows(
      code,
      world,
      thread,
      claim.won.map(({ workerId }) => workerId),
      span,
      totals,
    );
  });
}

/** A job may mint long after its claim, when its worker IDs have passed to others. */
function mintRows(code, world, thread, workerIds, span, totals) {
  const { scheduler, random, geometry, ledger } = world;
  const identities = workerIds.map((workerId) => BigInt(workerId << geometry.bits.sequence));
  const at = code.createMinter(geometry, identities, span, random.pick([0, 1000, 20_000]));
  totals.claimed++;
  const mint = () => {
    const ids = Array.from({ length: rowsPerJob }, () =>
      unlessRefused(() => at(random.pick([span.fromMs, span.toMs, random.between(span.fromMs, span.toMs)]))),
    );
    for (const id of ids.filter((id) => id !== undefined)) {
      ledger.publish(thread, Number(id), 1);
      totals.ids++;
    }
  };
  scheduler.after(random.pick([0, world.anyDurationMs()]), mint, thread);
}

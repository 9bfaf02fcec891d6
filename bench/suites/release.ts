import type { Lab } from '../lab.js';
import runsProbe from '../probes/runs.js';
import { entrant, race, ratioGoal } from '../rate/race.js';
import type { PoolCall } from '../rate/sources.js';
import { millions, times, whole } from '../report/format.js';
import { goal, type Suite } from '../suite.js';

// What is short of 1 allows for noise.
const atCeiling = { target: 0.97, rounds: 5 };
const belowCeiling = { target: 0.9, rounds: 11 };
// The speed of memory between cores changes every few seconds, by a factor of three on a virtual machine.
const memoryBound = { target: 0.9, rounds: 61 };

const compare =
  (what: string, call: PoolCall, { target, rounds }: typeof atCeiling) =>
  async (lab: Lab) => {
    const pool = entrant('pool', call);
    const [ours, release] = await race(lab, [pool, lab.released(pool)], rounds);
    const workerIds = `${whole(call.workerIds)} worker ID${call.workerIds > 1 ? 's' : ''}`;
    return ratioGoal(`${what}, ${workerIds} / the last release`, ours, release, target);
  };

const fill = (workerIds: number, terms = atCeiling) => compare('`fill`', { call: 'fill', workerIds }, terms);

async function runs(lab: Lab) {
  const spec = { workerIds: 1024, count: lab.scaled(250_000_000), timedMs: lab.scaled(1000) };
  const ours = await lab.probe(runsProbe, spec);
  const release = await lab.probe(lab.released(runsProbe), spec);
  lab.judge('takeRuns', ours.check);
  const from = `${millions(ours.rate)} / ${millions(release.rate)}`;
  return goal(
    '`takeRuns`, 1,024 worker IDs / the last release',
    ours.rate / release.rate,
    '≥',
    atCeiling.target,
    times,
    from,
  );
}

export default {
  about: 'loops of calls, against the same in the last release',
  rows: {
    'release-next-4': compare('`next()`', { call: 'next', workerIds: 4 }, atCeiling),
    'release-next-32': compare('`next()`', { call: 'next', workerIds: 32 }, belowCeiling),
    'release-next-1024': compare('`next()`', { call: 'next', workerIds: 1024 }, belowCeiling),
    'release-fill-1': fill(1),
    'release-fill-32': fill(32),
    'release-fill-128': fill(128),
    'release-fill-1024': fill(1024, memoryBound),
    'release-runs': runs,
  },
} satisfies Suite;

import { spawnSync } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { ceilingOf, Trail } from '../check.js';
import { type Command, flakepool, timeCommands } from '../commands.js';
import { type Lab, succeeds } from '../lab.js';
import runsProbe from '../probes/runs.js';
import * as bare from '../rate/bare-ring.js';
import { type Entrant, entrant, entrantsOf, type Result, race, ratioGoal, ratioOf, ratiosOf } from '../rate/race.js';
import { millions, percent, times } from '../report/format.js';
import { goal, reading, type Suite } from '../suite.js';

const fill = (workerIds: number) => entrant('pool', { call: 'fill', workerIds });

const presentTick = entrant('pool', { call: 'fill', workerIds: 32, maxAgeMs: 0 });

const reachesCeiling = (what: string, ours: Entrant, workerIds: number, target: number) => async (lab: Lab) => {
  const [{ rate }] = await race(lab, [ours]);
  const ceiling = ceilingOf(workerIds);
  return goal(
    `${what} / the ceiling`,
    rate / ceiling,
    '≥',
    target,
    percent,
    `${millions(rate)} / ${millions(ceiling)}`,
  );
};

async function runs(lab: Lab) {
  const spec = { workerIds: 1024, count: lab.scaled(250_000_000), timedMs: lab.scaled(3000) };
  const { rate, cpu, check } = await lab.probe(runsProbe, spec);
  lab.judge('takeRuns', check);
  const ceiling = ceilingOf(spec.workerIds);
  const from = `${millions(rate)} in runs / ${millions(ceiling)}`;
  return [
    goal('`takeRuns`, 1,024 worker IDs / the ceiling', rate / ceiling, '≥', 0.95, percent, from),
    goal('the same: CPU', cpu, '≤', 0.25, percent),
  ];
}

function range(what: string, ours: Result, baseline: Result) {
  const ratios = ratiosOf(ours, baseline);
  const rates = ours.turns.map(({ rate }) => rate);
  const span = (values: number[], show: typeof times) => `${show(Math.min(...values))} to ${show(Math.max(...values))}`;
  return reading(what, span(ratios, times), { ratios }, span(rates, millions));
}

// A virtual machine's cores share a cache in some seconds and not in others, so this row has many rounds.
async function fillWithoutCeiling(lab: Lab) {
  const copies = [false, true].map((isShared) => entrant('copy', { isShared }));
  const entrants = [fill(1024), entrantsOf(bare)('bareRing'), ...copies];
  const [{ viaRings, ...rates }, bareRing, privateCopy, sharedCopy] = await race(lab, entrants, 21);
  const ours = { ...rates, viaRings: null };
  const ofBareRing = ratioOf(ours, bareRing);
  const ofCopy = ratioOf(ours, privateCopy);
  const bothRates = `${millions(ours.rate)} / ${millions(privateCopy.rate)}`;
  return [
    // No target: such a copy stays in one core's cache, and half its speed can be more than the ceiling.
    reading('`fill`, 1,024 worker IDs / `set` between private arrays', times(ofCopy), { ofCopy }, bothRates),
    range('the same, from the worst round to the best', ours, privateCopy),
    range('a bare ring / `set` between private arrays, likewise', bareRing, privateCopy),
    reading('`fill`, 1,024 worker IDs / a bare ring', times(ofBareRing), { ofBareRing }),
    ratioGoal('the same / `set` out of shared memory', ours, sharedCopy, 1 / 3),
    goal('the same: IDs that came by ring', viaRings, '≥', 0.9, percent),
  ];
}

async function generate(lab: Lab) {
  const command = (count: number) => flakepool(lab, 'generate', '--lease-count', '128', '-n', `${count}`);
  const count = lab.scaled(150_000_000);
  // Only GNU's seq can count this high.
  const hasSeq = spawnSync('seq', ['--version'], { encoding: 'utf8' }).stdout?.includes('GNU');
  const seq: Command[] = hasSeq ? [['seq', `${10n ** 18n + 1n}`, `${10n ** 18n + BigInt(count)}`]] : [];
  const rates = (await timeCommands(lab, [command(count), ...seq])).map((timeMs) => (1000 * count) / timeMs);

  // What goes to the null device cannot be read back, so the IDs checked are those of a shorter run into a pipe.
  const [program, ...args] = command(lab.scaled(500_000));
  const child = lab.start(program, args, ['ignore', 'pipe', 'inherit']);
  const trail = new Trail();
  createInterface({ input: child.stdout as Readable }).on('line', (line) => trail.note(line));
  await succeeds(child);
  const check = trail.check();
  lab.judge('generate', check);
  if (check.checked !== lab.scaled(500_000)) throw new Error(`${args.join(' ')} wrote ${check.checked} IDs.`);
  const ratio = hasSeq ? rates[0] / rates[1] : null;
  return goal(
    '`flakepool generate`, 128 worker IDs / GNU `seq`',
    ratio,
    '≥',
    2,
    times,
    rates.map(millions).join(' / '),
  );
}

export default {
  about: 'large batches, against the ceiling and against a copy',
  dependsOnNode: true,
  rows: {
    generator: reachesCeiling('`createGenerator().next()`', entrant('generator'), 1, 0.98),
    'ceiling-1': reachesCeiling('`fill`, 1 worker ID', fill(1), 1, 0.98),
    'ceiling-32': reachesCeiling('`fill`, 32 worker IDs', fill(32), 32, 0.98),
    'ceiling-128': reachesCeiling('`fill`, 128 worker IDs', fill(128), 128, 0.95),
    'present-tick': reachesCeiling('`fill`, 32 worker IDs, `maxAgeMs: 0`', presentTick, 32, 0.9),
    runs,
    'fill-65536': fillWithoutCeiling,
    generate,
  },
} satisfies Suite;

// Runs the simulation and the fights of real processes in turn, for as long as asked.
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { loadCode } from '../simulation/code.js';
import { searchOrders } from '../simulation/exhaustive.js';
import { explore } from '../simulation/simulate.js';
import { smallCases } from '../simulation/small-cases.js';
import { variants } from '../simulation/variants.js';
import { seeded } from '../support/random.js';
import { arenas, fightRound } from './arenas.js';
import { fuzzJsonScanner, fuzzScanner } from './scanner-fuzz.js';

const usage = `Usage: npm run soak -- [duration] [--seed N] [--only TEXT]
The duration is such as 90s, 10m or 2h (default: 5m, which is about one round of each fight). The round in progress is finished.
A seed fixes the simulated schedules and the choice of real faults, though not their timing.
--only keeps the fights whose name holds that text.`;
const unitsMs = { '': 1000, s: 1000, m: 60_000, h: 3_600_000 };
const schedulesPerRound = 250;

function readArguments() {
  try {
    const { values, positionals } = parseArgs({
      options: { seed: { type: 'string' }, only: { type: 'string', default: '' } },
      allowPositionals: true,
    });
    const duration = positionals.join(' ') || '5m';
    const [, amount, unit] = /^(\d+(?:\.\d+)?)([smh]?)$/.exec(duration) ?? [];
    if (!(amount > 0)) throw new Error(`'${duration}' is not a duration.`);
    const { seed = randomInt(1e9) } = values;
    if (!/^\d{1,9}$/.test(seed)) throw new Error(`The seed must be a whole number of up to 9 digits, not '${seed}'.`);
    const chosen = arenas.filter(({ name }) => name.includes(values.only));
    if (chosen.length === 0) throw new Error(`The fights are: ${arenas.map(({ name }) => name).join('; ')}.`);
    return { durationMs: amount * unitsMs[unit], seed: Number(seed), chosen };
  } catch (error) {
    console.error(`${error.message}\n${usage}`);
    process.exit(2);
  }
}

const describe = (figures) =>
  Object.entries(figures)
    .map(([name, value]) => `${name} ${value.toLocaleString('en-US')}`)
    .join(', ');

const { durationMs, seed, chosen } = readArguments();
const code = await loadCode();
const random = seeded(seed);
const totals = { simulated: {}, real: {} };
const startMs = performance.now();

function report(name, figures, total) {
  for (const [figure, value] of Object.entries(figures)) total[figure] = (total[figure] ?? 0) + value;
  console.log(`${((performance.now() - startMs) / 1000).toFixed(0).padStart(5)} s  ${name}: ${describe(figures)}`);
}

// Exiting runs the listeners that end the contenders and servers, which a signal's default action would not.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

console.log(`Soaking for ${durationMs / 1000} s with --seed ${seed}`);
try {
  for (let round = 0; performance.now() - startMs < durationMs; round++) {
    for (const variant of Object.keys(variants)) {
      const figures = explore(code, variant, seed + round * schedulesPerRound, schedulesPerRound);
      report(`simulation of ${variant}`, figures, totals.simulated);
    }
    // One case in each round, with one more fault than the tests allow.
    const [name, smallCase] = Object.entries(smallCases)[(seed + round) % Object.keys(smallCases).length];
    report(name, searchOrders(code, { ...smallCase, faults: smallCase.faults + 1 }), totals.simulated);
    report('scanner', await fuzzScanner(seed + round * 10_000, 10_000), totals.simulated);
    report('JSON scanner', await fuzzJsonScanner(seed + round * 10_000, 10_000), totals.simulated);
    const arena = chosen[round % chosen.length];
    report(arena.name, await fightRound(arena, random), totals.real);
  }
} catch (error) {
  console.error(`FAILED with --seed ${seed}: ${error.message}`);
  process.exit(1);
}
console.log(`No duplicate and no stall.\n  simulated: ${describe(totals.simulated)}\n  real: ${describe(totals.real)}`);

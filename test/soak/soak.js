// Runs the simulation and the fights of real processes in turn, for as long as asked.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { fight } from '../lease/fight.js';
import { loadCode } from '../simulation/code.js';
import { explore } from '../simulation/simulate.js';
import { seeded } from '../support/random.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';

const usage = `Usage: npm run soak -- [duration] [--seed N]
The duration is such as 90s, 10m or 2h (default: 2m). The round in progress is finished.
A seed fixes the simulated schedules and the choice of real faults, though not their timing.`;
const unitsMs = { '': 1000, s: 1000, m: 60_000, h: 3_600_000 };
const schedulesPerRound = 1500;

function readArguments() {
  try {
    const { values, positionals } = parseArgs({ options: { seed: { type: 'string' } }, allowPositionals: true });
    const duration = positionals.join(' ') || '2m';
    const [, amount, unit] = /^(\d+(?:\.\d+)?)([smh]?)$/.exec(duration) ?? [];
    if (!(amount > 0)) throw new Error(`'${duration}' is not a duration.`);
    const { seed = randomInt(1e9) } = values;
    if (!/^\d{1,9}$/.test(seed)) throw new Error(`The seed must be a whole number of up to 9 digits, not '${seed}'.`);
    return { durationMs: amount * unitsMs[unit], seed: Number(seed) };
  } catch (error) {
    console.error(`${error.message}\n${usage}`);
    process.exit(2);
  }
}

const arenas = [
  { name: 'host', kind: 'host' },
  hasRedis && { name: 'Redis', kind: 'redis', durable: true, start: () => startRedis({ durable: true }) },
  hasPostgres && { name: 'PostgreSQL', kind: 'postgres', start: startPostgres },
  // Threads are replaced on the event loop, which these contenders never reach.
  { name: 'host, blocking', kind: 'host', options: { blocking: true, killsThreads: false } },
  // A loss of writes is survived only by pools whose clocks agree.
  hasRedis && { name: 'forgetful Redis', kind: 'redis', durable: false, start: startRedis, options: { skewMs: 0 } },
].filter(Boolean);

async function fightRound({ kind, durable, start, options }, random) {
  const server = await start?.();
  let storeRestarts = 0;
  // The first restart is from nothing, and the second from a snapshot that is several holders out of date.
  const beforeBout = (bout) => durable === false && bout > 0 && server.cli('save');
  const afterBout = async () => {
    if (!server) return;
    await server.stop();
    await sleep(random.pick([0, 200, 1000]));
    await server.start();
    storeRestarts++;
  };
  try {
    const plan = { seed: random.between(0, 1e9), count: random.pick([1, 2]), bouts: 2, killsThreads: true };
    const figures = await fight({ kind, durable, url: server?.url }, { ...plan, ...options, beforeBout, afterBout });
    return { ...figures, storeRestarts };
  } finally {
    await server?.cleanup();
  }
}

const describe = (figures) =>
  Object.entries(figures)
    .map(([name, value]) => `${name} ${value.toLocaleString('en-US')}`)
    .join(', ');

const { durationMs, seed } = readArguments();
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
    report('simulation', explore(code, seed + round * schedulesPerRound, schedulesPerRound), totals.simulated);
    const arena = arenas[round % arenas.length];
    report(arena.name, await fightRound(arena, random), totals.real);
  }
} catch (error) {
  console.error(`FAILED with --seed ${seed}: ${error.message}`);
  process.exit(1);
}
console.log(`No duplicate and no stall.\n  simulated: ${describe(totals.simulated)}\n  real: ${describe(totals.real)}`);

// Prints all that happens in one schedule: node test/simulation/replay.js SEED
import { loadCode } from './code.js';
import { simulate } from './simulate.js';

const seed = Number(process.argv[2]);
if (!Number.isSafeInteger(seed)) {
  console.error('Usage: node test/simulation/replay.js SEED');
  process.exit(2);
}
const lines = [];
const { violations } = simulate(await loadCode(), seed, (line) => lines.push(line));
console.log(lines.join('\n'));
process.exitCode = violations.size > 0 ? 1 : 0;

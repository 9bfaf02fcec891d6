// Prints all that happens in one schedule: node test/simulation/replay.js VARIANT SEED
import { loadCode } from './code.js';
import { simulate } from './simulate.js';
import { variants } from './variants.js';

const [variant, seed] = [process.argv[2], Number(process.argv[3])];
if (!Object.hasOwn(variants, variant) || !Number.isSafeInteger(seed)) {
  console.error(`Usage: node test/simulation/replay.js ${Object.keys(variants).join('|')} SEED`);
  process.exit(2);
}
const lines = [];
const { violations } = simulate(await loadCode(), variant, seed, (line) => lines.push(line));
console.log(lines.join('\n'));
process.exitCode = violations.size > 0 ? 1 : 0;

// Brings known-seeds.json up to date, after which the mutants' tests need no search: node test/simulation/find-seeds.js
import { readFileSync, writeFileSync } from 'node:fs';
import { buildMutant, findSeed, mutants } from './mutants.js';

const file = new URL('known-seeds.json', import.meta.url);
const known = JSON.parse(readFileSync(file, 'utf8'));
const seeds = {};
for (const [name, mutant] of Object.entries(mutants)) {
  seeds[name] = findSeed(await buildMutant(mutant), mutant, known[name]);
  if (seeds[name] !== known[name]) console.log(`${name}: ${seeds[name]}`);
  if (seeds[name] === undefined) process.exitCode = 1;
}
writeFileSync(file, `${JSON.stringify(seeds, undefined, 2)}\n`);

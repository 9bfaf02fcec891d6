// If these become slow, their known seeds are out of date: run node test/simulation/find-seeds.js.
import { describe, expect, test } from 'vitest';
import { loadCode } from '../simulation/code.js';
import knownSeeds from '../simulation/known-seeds.json';
import { buildMutant, findSeed, mutants } from '../simulation/mutants.js';
import { simulate } from '../simulation/simulate.js';

const code = await loadCode();

describe('the simulation fails, at a seed that the real code passes, when', () => {
  test.for(Object.entries(mutants))('%s', { timeout: 300_000 }, async ([name, mutant]) => {
    const seed = findSeed(await buildMutant(mutant), mutant, knownSeeds[name]);
    expect(seed).toBeDefined();
    expect([...simulate(code, mutant.variant ?? 'pools', seed).violations]).toEqual([]);
  });
});

test('a mutant that no longer fits the code is refused', async () => {
  const stale = { edits: [['lease/protocol/records.js', 'no such text', '']] };
  await expect(buildMutant(stale)).rejects.toThrow('in 0 places');
});

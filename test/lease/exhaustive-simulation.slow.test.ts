import { describe, expect, test } from 'vitest';
import { smallCaseMutants } from '../simulation/claim-mutants.js';
import { loadCode } from '../simulation/code.js';
import { searchOrders } from '../simulation/exhaustive.js';
import { buildMutant } from '../simulation/mutants.js';
import { smallCases } from '../simulation/small-cases.js';

const code = await loadCode();

describe('no order of events repeats a tick or lowers a bound, for', () => {
  for (const [name, smallCase] of Object.entries(smallCases)) {
    test(`${name}, in ${smallCase.depth} events with up to ${smallCase.faults} faults`, () => {
      expect(searchOrders(code, smallCase).orders).toBeGreaterThan(10_000);
    }, 120_000);
  }
});

describe('the search fails when', () => {
  test.for(Object.entries(smallCaseMutants))('%s', async ([, mutant]) => {
    const mutated = await buildMutant(mutant);
    expect(() => searchOrders(mutated, smallCases[mutant.smallCase], mutant.shows)).toThrow(`${mutant.shows}: `);
  });
});

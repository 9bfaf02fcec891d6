import { describe, expect, test } from 'vitest';
import { loadCode } from '../simulation/code.js';
import { explore, simulate } from '../simulation/simulate.js';
import { variants } from '../simulation/variants.js';

const code = await loadCode();

/** For each variant, how many schedules run, and how often things must happen in them for them to prove anything. */
const plans = {
  pools: [500, { handovers: 1000, pauses: 1000 }],
  'starting-over': [100, { leapsUndone: 20, startOvers: 20 }],
  closes: [100, { handovers: 500, pauses: 1000 }],
  'lost-writes': [100, { handovers: 50 }],
  adapter: [200, { handovers: 200 }],
  backfills: [250, { backfills: 70, backfillsRefused: 200, backfillsGivenBack: 20, backfilledIds: 200 }],
  reservations: [250, { reservations: 70, reservationsRefused: 100, reservedIds: 500 }],
  clears: [200, { clears: 10, clearsRefused: 200 }],
  'long-leases': [200, { longRenewals: 2000, outagesRidden: 100, handovers: 300 }],
  moves: [500, { moves: 1000, movesOfHalf: 200, movesInterrupted: 1000, reservations: 80, backfills: 80 }],
  'adapter-moves': [100, { moves: 100 }],
  'forgetful-moves': [100, { movesFromForgetful: 40, movesToForgetful: 20 }],
};

describe.each(Object.keys(variants))('schedules of %s', (variant) => {
  const [count, least] = plans[variant];

  test(`repeat no ID, lower no bound and end with every pool minting, in ${count} seeds`, () => {
    const totals = explore(code, variant, 0, count);
    for (const figure in least) expect(totals[figure], figure).toBeGreaterThan(least[figure]);
  }, 180_000);

  test('are decided by their seeds', () => {
    const traceOf = (seed) => {
      const lines = [];
      simulate(code, variant, seed, (line) => lines.push(line));
      return lines;
    };
    for (let seed = 0; seed < 3; seed++) expect(traceOf(seed)).toEqual(traceOf(seed));
    expect(traceOf(1)).not.toEqual(traceOf(2));
  });
});

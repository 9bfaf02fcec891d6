import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadBackfillCode, withBackfills } from '../simulation/backfill.js';
import { loadCode } from '../simulation/code.js';
import { loadMutant } from '../simulation/mutants.js';
import { explore, simulate } from '../simulation/simulate.js';

const code = await loadCode();
const backfillCode = await loadBackfillCode();

test('in 1,000 schedules, backfills beside live pools repeat no ID and strand no pool', () => {
  const variant = withBackfills(backfillCode);
  explore(code, 0, 1000, undefined, variant);
  // Jobs that all won, or all lost, would prove nothing.
  const { claimed, refused, ids } = variant.totals;
  expect(Math.min(claimed, refused)).toBeGreaterThan(300);
  expect(ids).toBeGreaterThan(2 * claimed);
}, 120_000);

const [span, claim] = ['lease/clients/span.js', 'lease/protocol/claim.js'];
const mutants = {
  'a bound before `from` is enough, whatever its tick': [
    span,
    'return isFree(',
    'return record?.boundMs < span.fromMs || isFree(',
  ],
  'a worker ID that is free now counts as unused': [span, 'return isFree(', 'return !record?.owner || isFree('],
  'the take covers only the start of the span': [span, 'take(chosen, span.toMs)', 'take(chosen, span.fromMs)'],
  "another's record counts as a win": [claim, 'record?.owner === owner', 'record?.boundMs >= boundMs'],
  'a failed job gives back more than it took': [claim, 'Math.max(floorMs, ', 'Math.max(0, '],
  'a job gives back the span that it won': [claim, 'releaseOf(batch, usedUntilMs)', 'releaseOf(batch)'],
  'rows move past `to`': ['backfill/minter.js', 'Math.min(timeMs + maxShiftMs, toMs)', 'timeMs + maxShiftMs'],
  "a crowded tick's counter starts anew": ['backfill/counters.js', 'used: this.number + 1', 'used: 0'],
};

describe('it finds a duplicate or an ID above its bound, at a seed that the real code passes, when', () => {
  test.for(Object.entries(mutants))('%s', async ([, edit]) => {
    const dir = mkdtempSync(join(tmpdir(), 'flakepool-mutant-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    await loadMutant({ edits: [edit] }, dir);
    const variant = withBackfills(await loadBackfillCode(pathToFileURL(join(dir, 'dist/'))));
    const isCaught = (seed) => {
      const { violations } = simulate(code, seed, undefined, variant);
      return violations.has('duplicate') || violations.has('uncovered');
    };
    const seed = Array.from({ length: 10_000 }).findIndex((_, seed) => isCaught(seed));
    expect(seed).not.toBe(-1);
    expect([...simulate(code, seed, undefined, withBackfills(backfillCode)).violations]).toEqual([]);
  });
});

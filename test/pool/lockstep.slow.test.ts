import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { Lockstep } from '../simulation/lockstep.js';
import { loadMutant } from '../simulation/mutants.js';
import { readerMutants } from '../simulation/reader-mutants.js';

const lockstep = new Lockstep();
afterAll(() => lockstep.close());

test('in 300 schedules, IDs are unique, increasing, fresh and covered, in whatever order threads resume', async () => {
  const totals = { ids: 0, fromCache: 0, overtakes: 0 };
  for (let seed = 0; seed < 300; seed++) {
    const { violations, ids, fromCache, overtakes } = await lockstep.run(seed);
    expect([...violations], `seed ${seed}`).toEqual([]);
    totals.ids += ids.length;
    totals.fromCache += fromCache;
    totals.overtakes += overtakes;
  }
  // Schedules without calls that trust the beat, or with only nested pauses, would prove nothing.
  expect(totals.ids).toBeGreaterThan(40_000);
  expect(totals.fromCache).toBeGreaterThan(500);
  expect(totals.overtakes).toBeGreaterThan(30_000);
}, 180_000);

test('a seed decides its whole schedule', async () => {
  const first = await lockstep.run(1);
  expect(await lockstep.run(2)).not.toEqual(first);
  expect(await lockstep.run(1)).toEqual(first);
});

describe('it fails, at a seed that the real code passes, when', () => {
  test.for(Object.entries(readerMutants))('%s', async ([, mutant]) => {
    const dir = mkdtempSync(join(tmpdir(), 'flakepool-mutant-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    await loadMutant(mutant, dir);
    const mutated = new Lockstep(pathToFileURL(join(dir, 'dist/')));
    onTestFinished(() => mutated.close());
    const { shows = 'duplicate' } = mutant;
    let seed = 0;
    while (seed < 1000 && !(await mutated.run(seed)).violations.has(shows)) seed++;
    expect(seed).toBeLessThan(1000);
    expect([...(await lockstep.run(seed)).violations]).toEqual([]);
  });
});

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadCode } from '../simulation/code.js';
import { loadMutant } from '../simulation/mutants.js';
import { loadReservationCode, withReservations } from '../simulation/reservation.js';
import { explore, simulate } from '../simulation/simulate.js';

const code = await loadCode();
const reservationCode = await loadReservationCode();

test('in 1,000 schedules, writers under reservations beside live pools repeat no ID and strand no pool', () => {
  const variant = withReservations(reservationCode);
  explore(code, 0, 1000, undefined, variant);
  // Claims that all won, or all lost, would prove nothing.
  const { reserved, refused, ids } = variant.totals;
  expect(Math.min(reserved, refused)).toBeGreaterThan(200);
  expect(ids).toBeGreaterThan(4 * reserved);
}, 120_000);

const [reservation, claim] = ['lease/clients/reservation.js', 'lease/protocol/claim.js'];
const mutants = {
  'it takes a worker ID in the tick of its bound': [
    'duplicate',
    reservation,
    '!isFree(record, timeline, nowMs)',
    'record?.boundMs > nowMs',
  ],
  'a loser gives back more than it took': ['uncovered', claim, 'record?.boundMs ?? 0', '0'],
  'another name counts as its own': ['unreserved', reservation, 'foreign.length > 0', 'false'],
  'the last renewal is not checked': ['unreserved', claim, /records\[index\]\?\.owner === owner && [^)]*/, 'true'],
};

describe('it fails, at a seed that the real code passes, when', () => {
  test.for(Object.entries(mutants))('%s', async ([, [shows, ...edit]]) => {
    const dir = mkdtempSync(join(tmpdir(), 'flakepool-mutant-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    await loadMutant({ edits: [edit] }, dir);
    const variant = withReservations(await loadReservationCode(pathToFileURL(join(dir, 'dist/'))));
    const isCaught = (seed) => simulate(code, seed, undefined, variant).violations.has(shows);
    const seed = Array.from({ length: 5000 }).findIndex((_, seed) => isCaught(seed));
    expect(seed).not.toBe(-1);
    expect([...simulate(code, seed, undefined, withReservations(reservationCode)).violations]).toEqual([]);
  });
});

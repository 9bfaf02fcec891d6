import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadCode } from '../simulation/code.js';
import { loadMutant, mutants } from '../simulation/mutants.js';
import { explore, simulate } from '../simulation/simulate.js';

const code = await loadCode();

function build(mutant) {
  const dir = mkdtempSync(join(tmpdir(), 'flakepool-mutant-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return loadMutant(mutant, dir);
}

test('in 2,000 schedules no tick of an identity is minted twice, and every pool mints again afterwards', () => {
  const { schedules, handovers, pauses } = explore(code, 0, 2000);
  // Schedules in which nothing changes hands would prove nothing.
  expect(handovers).toBeGreaterThan(2 * schedules);
  expect(pauses).toBeGreaterThan(2 * schedules);
}, 180_000);

test('a seed decides its whole schedule', () => {
  const traceOf = (seed) => {
    const lines = [];
    simulate(code, seed, (line) => lines.push(line));
    return lines;
  };
  for (let seed = 0; seed < 20; seed++) expect(traceOf(seed)).toEqual(traceOf(seed));
  expect(traceOf(1)).not.toEqual(traceOf(2));
});

describe('it fails, and names a seed that the real code passes, when', () => {
  test.for(Object.entries(mutants))('%s', async ([, mutant]) => {
    const mutated = await build(mutant);
    const { shows = 'duplicate' } = mutant;
    let message = 'It found nothing.';
    try {
      explore(mutated, 0, 10_000, shows);
    } catch (error) {
      message = error.message;
    }
    expect(message).toMatch(new RegExp(`^Seed \\d+: ${shows}: `));
    const seed = Number(/\d+/.exec(message));
    expect([...simulate(code, seed).violations]).toEqual([]);
  });
});

test('a mutant that no longer fits the code is refused', async () => {
  const stale = { edits: [['lease/protocol/records.js', 'no such text', '']] };
  await expect(async () => build(stale)).rejects.toThrow('in 0 places');
});

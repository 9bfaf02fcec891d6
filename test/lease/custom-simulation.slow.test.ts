import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { AdaptedStore, loadAdapter } from '../simulation/adapted-store.js';
import { builtDir, loadCode } from '../simulation/code.js';
import { loadMutant } from '../simulation/mutants.js';
import { explore } from '../simulation/simulate.js';

async function variantIn(dir) {
  const Adapter = await loadAdapter(dir);
  return { makeStore: (world) => new AdaptedStore(world, Adapter) };
}

test('on the adapter, 400 schedules repeat no tick, report no loss that was none, and end with all minting', async () => {
  const { schedules, handovers } = explore(await loadCode(), 0, 400, undefined, await variantIn(builtDir));
  expect(handovers).toBeGreaterThan(schedules);
}, 180_000);

test.for([
  ['a refused write counts as done', 'outcomes[index] !== true', "typeof outcomes[index] !== 'boolean'", 'duplicate'],
  ["a list's word is taken for the asker's own record", 'found.text === held?.text', 'true', 'uncovered'],
  [
    "a list's word is taken for a lost write",
    'showsLostWrite(found?.record, owner, held.record.boundMs, true)',
    'false',
    'hearsay',
  ],
  [
    'a refused write is not followed by a list',
    'this.#known.set(identity, this.#format.read(identity, text))',
    ';',
    'stall',
  ],
])('the simulation fails when %s', async ([, pattern, replacement, shows]) => {
  const dir = mkdtempSync(join(tmpdir(), 'flakepool-mutant-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const code = await loadMutant({ edits: [['lease/stores/compare-and-set/adapter.js', pattern, replacement]] }, dir);
  const variant = await variantIn(pathToFileURL(join(dir, 'dist/')));
  expect(() => explore(code, 0, 5000, shows, variant)).toThrow(new RegExp(`^Seed \\d+: ${shows}: `));
});

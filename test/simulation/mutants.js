// Faults to plant in a copy of the built modules, to show that the simulation would find them.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { claimMutants } from './claim-mutants.js';
import { builtDir, loadCode } from './code.js';
import { simulate } from './simulate.js';

const mostSeeds = 10_000;
const unused = /\.d\.ts$|\/dist\/(cli|files|server|sql|testing)$/;
const allotter = 'pool/memory/allotter.js';
const sealCheck = /if \(grant\.generation\(\) !== this\.#generation\)\s+break;/;

/**
 * Each has its edits, as [file, what to replace, with what], and must show as a duplicate unless `shows` says otherwise.
 * It runs in the `pools` schedules unless it names another `variant`. The rarest faults leave a tick `uncovered`
 * by the stored bound, or a bound `lowered`, many times before a rival happens to mint that tick too.
 */
const poolMutants = {
  'neither thread nor reader checks the bound': {
    edits: [
      [allotter, ' || !grant.covers(tick)', ''],
      ['pool/producer/producer.js', '!control.grant.covers(tick)', 'false'],
    ],
  },
  'take compares only the owner': {
    edits: [['lease/protocol/records.js', ' && record?.boundMs === found?.boundMs', '']],
  },
  'release ignores the owner': {
    edits: [['lease/protocol/records.js', 'record?.owner === request.owner ?', 'record ?']],
  },
  'renew ignores the owner': { edits: [['lease/protocol/records.js', 'record.owner === request.owner && ', '']] },
  'a late renewal lowers the bound': {
    edits: [['lease/protocol/records.js', ' && record.boundMs < request.boundMs', '']],
    shows: 'lowered',
  },
  'release goes below the bound it found': {
    edits: [['lease/protocol/claim.js', 'Math.max(floorMs, ', 'Math.max(0, ']],
    shows: 'lowered',
  },
  'release reads the last tick before it seals': {
    edits: [
      [
        'lease/clients/holder/holder.js',
        /(mint\.grant\.seal\(\);)(\s+const lastTick = mint\.highestTick\(\);)/,
        '$2 $1',
      ],
    ],
    variant: 'closes',
    shows: 'uncovered',
  },
  'the first tick is not above the bound': {
    edits: [
      ['lease/protocol/records.js', '< timeline.tickAt(timeMs)', '<= timeline.tickAt(timeMs)'],
      ['lease/clients/holder/holder.js', 'tickAt(floorMs) + 1', 'tickAt(floorMs)'],
    ],
  },
  'a take in parts keeps the latest bound': {
    edits: [['lease/protocol/claim.js', 'Math.min(this.boundMs, record.boundMs)', 'record.boundMs']],
    shows: 'alarm',
  },
  'the wait after a loss of writes is shorter than a tick': {
    edits: [['lease/protocol/records.js', ' + tickMs + ', ' + ']],
    variant: 'lost-writes',
  },
  'the position is stored instead of swapped': {
    edits: [
      [
        'pool/memory/slice.js',
        'Atomics.compareExchange(this.#position, 0, from, to) === from',
        '(Atomics.store(this.#position, 0, to), true)',
      ],
    ],
  },
  'the loser of a swap keeps its IDs': { edits: [[allotter, 'continue;', ';']] },
  'the seal is not checked': { edits: [[allotter, sealCheck, '']], variant: 'closes', shows: 'uncovered' },
  'the seal is checked before the swap': {
    edits: [
      [allotter, sealCheck, ''],
      [allotter, 'if (position > front)', 'if (grant.generation() !== this.#generation) break; $&'],
    ],
    variant: 'closes',
    shows: 'uncovered',
  },
  'the first tick is ignored': {
    edits: [
      [allotter, 'bitsOf(grant.firstTick())', 'bitsOf(0)'],
      [allotter, ' || tick < grant.firstTick()', ''],
    ],
  },
  'a clock that has jumped is not checked': {
    edits: [['lease/clients/holder/clock-watch.js', 'this.#offsetMs + smallestJumpMs', 'Infinity']],
    shows: 'future',
  },
  'ID time stays ahead after a jump': {
    edits: [['lease/clients/holder/clock-watch.js', '!this.#storeHasClock ||', 'true ||']],
    shows: 'stall',
  },
  'any rival is taken for a lost write': {
    edits: [['lease/protocol/lost-writes.js', ' && rivalTerms.takenAtMs <= heldUntilMs', '']],
    shows: 'alarm',
  },
  'a holder that lost its lease never takes another': {
    edits: [['lease/clients/holder/holder.js', /(warn\(leaseLost\(.*\s+return) false;/, '$1 true;']],
    shows: 'stall',
  },
};

export const mutants = { ...poolMutants, ...claimMutants };

/** Builds the mutant in the empty directory `dir`. Throws unless each edit finds exactly one place. */
export function loadMutant({ edits }, dir) {
  const copy = join(dir, 'dist/');
  cpSync(builtDir, copy, { recursive: true, filter: (path) => !unused.test(path) });
  writeFileSync(join(dir, 'package.json'), '{ "type": "module" }');
  for (const [file, pattern, replacement] of edits) {
    const source = readFileSync(join(copy, file), 'utf8');
    const count =
      pattern instanceof RegExp ? source.match(new RegExp(pattern, 'g'))?.length : source.split(pattern).length - 1;
    if (count !== 1)
      throw new Error(`dist/${file} has ${pattern} in ${count ?? 0} places, not one. Update the mutant.`);
    writeFileSync(join(copy, file), source.replace(pattern, replacement));
  }
  return loadCode(pathToFileURL(copy));
}

/** Gives the code of a mutant whose copy of the modules is gone again. */
export async function buildMutant(mutant) {
  const dir = mkdtempSync(join(tmpdir(), 'flakepool-mutant-'));
  try {
    return await loadMutant(mutant, dir);
  } finally {
    rmSync(dir, { recursive: true });
  }
}

/** A seed at which the mutant shows its violation. `knownSeed` comes first, and a change of the code may outdate it. */
export function findSeed(mutated, { variant = 'pools', shows = 'duplicate' }, knownSeed = 0) {
  const catches = (seed) => simulate(mutated, variant, seed).violations.has(shows);
  if (catches(knownSeed)) return knownSeed;
  for (let seed = 0; seed < mostSeeds; seed++) if (catches(seed)) return seed;
  return undefined;
}

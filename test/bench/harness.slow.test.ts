// One file, so that the harness is compiled once. Nothing here depends on how fast the machine is.
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { root, run } from '../support/process.js';
import { hasPostgres } from '../support/servers.js';

const compiled = await run(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'bench']);
if (compiled.code !== 0) throw new Error(compiled.stdout + compiled.stderr);
const load = (name) => import(join(root, `bench/dist/${name}.js`));
const { checkIds, epoch, faultsIn, leadOf } = await load('check');
const { Log } = await load('rate/log');
const { rateOf } = await load('rate/runner');
const { ratioOf } = await load('rate/race');
const { prepareOffer, idsPerRequest } = await load('open-loop');
const { withoutVerdict, withSection } = await load('report/page');
const { toMarkdown } = await load('report/table');
const { goal } = await load('suite');
const suiteNames = readdirSync(join(root, 'bench/suites')).map((file) => file.replace('.ts', ''));

const dir = mkdtempSync(join(tmpdir(), 'flakepool-bench-test-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const bench = (args, env) => run(process.execPath, ['bench/dist/main.js', ...args], { env, timeout: 170_000 });
const idsOf = (...values) => BigUint64Array.from(values, BigInt);
const idAt = (tick) => BigInt(tick) << 22n;

describe('the checker', () => {
  test.each([
    ['rising IDs', [idsOf(1, 2, 3)], 0, 0],
    ['a neighbouring repeat', [idsOf(1, 2, 2, 3)], 1, 0],
    ['a distant repeat', [idsOf(1, 2, 3, 1)], 1, 1],
    ['a swap', [idsOf(1, 3, 2)], 0, 1],
    ['readers that interleave', [idsOf(1, 3), idsOf(2, 4)], 0, 0],
    ['a repeat between readers', [idsOf(1, 3, 5), idsOf(2, 3, 4)], 1, 0],
    ['IDs that are one double', [idsOf(2n ** 60n, 2n ** 60n + 1n)], 0, 0],
  ])('counts %s', (_, readers, duplicates, outOfOrder) => {
    expect(checkIds(readers)).toMatchObject({ duplicates, outOfOrder });
  });

  test('finds the greatest lead over the clock', () => {
    expect(leadOf([idAt(10), `${idAt(27)}`, idAt(30)], [epoch + 15, epoch + 20, epoch + 29])).toBe(7);
  });

  test('faults a repeat, disorder, a lead beyond what is allowed, and an empty check', () => {
    const sound = { checked: 9, duplicates: 0, outOfOrder: 0, leadMs: 5 };
    expect(faultsIn(sound, 5)).toEqual([]);
    for (const change of [{ duplicates: 1 }, { outOfOrder: 1 }, { leadMs: 6 }, { checked: 0 }]) {
      expect(faultsIn({ ...sound, ...change }, 5)).toHaveLength(1);
    }
  });

  test('is given every ID of a slow row, and the ends of every batch of a fast one', () => {
    function checkOf(expectedIds) {
      const batch = new BigUint64Array(4);
      const log = new Log(batch, expectedIds);
      for (const ids of [idsOf(0, 1, 2, 3), idsOf(4, 5, 5, 7), idsOf(7, 9, 10, 11)]) {
        batch.set(ids);
        log.note();
      }
      return log.check();
    }
    expect(checkOf(12)).toMatchObject({ checked: 12, duplicates: 2 });
    expect(checkOf(12_000_000)).toMatchObject({ checked: 8, duplicates: 1 });
  });
});

describe('a rate over 100 ms', () => {
  const ceiling = 4_096_000;
  const shareOfCeiling = (ticksDrawn, spanMs, caughtUp) =>
    rateOf({ drawn: ticksDrawn * 4096, elapsedMs: 100, spanMs, caughtUp, ceiling }) / ceiling;

  test('gains nothing from ticks that were in stock', () => {
    expect(shareOfCeiling(150, 150, false)).toBe(1);
    expect(shareOfCeiling(120, 150, false)).toBe(0.8);
  });

  test('of a slow reader is charged the time that passed, and no more', () => {
    expect(shareOfCeiling(25, 150, false)).toBe(0.25);
    expect(shareOfCeiling(25, 25, true)).toBe(0.25);
  });
});

test('a ratio pairs the turns of each round, so a drift or one stall does not move it', () => {
  const turnsAt = (...rates) => ({ turns: rates.map((rate) => ({ rate })) });
  expect(ratioOf(turnsAt(1, 2, 0.1, 8, 16), turnsAt(2, 4, 8, 16, 32))).toBe(0.5);
});

test('a target is met only on its side of the bound', () => {
  const resultsOf = (bound) => [1, 2, 3, null].map((measured) => goal('', measured, bound, 2, String).cells.result);
  expect(resultsOf('≥')).toEqual(['MISSED', 'met', 'met', 'not measured']);
  expect(resultsOf('≤')).toEqual(['met', 'met', 'MISSED', 'not measured']);
});

test('a stall counts against every request that fell due during it', async () => {
  const ids = new BigUint64Array(idsPerRequest);
  let stallMs = 50;
  async function serve() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, stallMs);
    stallMs = 0;
    return ids;
  }
  const { answers } = await prepareOffer(serve, 1000 * idsPerRequest, 20)();
  expect(answers).toHaveLength(20);
  for (const [dueMs, { latencyMs }] of answers.entries()) expect(latencyMs).toBeGreaterThan(49 - dueMs);
});

describe('the page', () => {
  const markdown = toMarkdown([{ cells: { name: '$&', unused: '', rate: '1' } }]);

  test('keeps its prose and has its figures replaced', () => {
    expect(withSection('a\n<!-- bench:x -->old<!-- /bench:x -->\nb', 'x', markdown)).toBe(
      'a\n<!-- bench:x -->\n\n| name | rate |\n| ---- | ---: |\n| $&   |    1 |\n\n<!-- /bench:x -->\nb',
    );
    expect(() => withSection('a', 'x', markdown)).toThrow('<!-- bench:x -->');
  });

  test('shows no targets', () => {
    const line = goal('a', 1, '≥', 2, String, 'b');
    line.cells.other = '1 MISSED';
    expect(withoutVerdict(line).cells).toEqual({ '': 'a', from: 'b', measured: '1', other: '1' });
  });

  test('has a place for every suite', () => {
    const page = readFileSync(join(root, 'docs/benchmarks.md'), 'utf8');
    expect([...page.matchAll(/<!-- bench:(.*?) -->/g)].map(([, name]) => name).sort()).toEqual(suiteNames.sort());
  });
});

describe('the command', { timeout: 180_000 }, () => {
  test('measures every row, with no rate above its ceiling, and leaves nothing behind', async () => {
    const TMPDIR = join(dir, 'all');
    mkdirSync(TMPDIR);
    // Under root, PostgreSQL runs as another user, who must reach its files.
    chmodSync(dir, 0o755);
    const { code, stdout, stderr } = await bench(['--smoke', '--json'], { TMPDIR });
    expect(code, stderr).toBe(0);
    expect(readdirSync(TMPDIR)).toEqual([]);
    const { suites } = JSON.parse(stdout);
    expect(Object.keys(suites).sort()).toEqual(suiteNames.sort());
    const lines = Object.values(suites).flat();
    for (const { cells } of lines) expect(JSON.stringify(cells)).not.toMatch(/NaN|Infinity|∞|undefined/);
    const atCeiling = suites.bulk.filter(({ cells }) => cells[''].endsWith('the ceiling'));
    expect(atCeiling).toHaveLength(6);
    for (const { figures } of atCeiling) expect(figures.measured).toBeLessThanOrEqual(1);
    const inPostgres = suites.postgres.map(({ figures }) => (figures.measured ?? figures.indexBytes) > 0);
    expect(inPostgres).toEqual(Array(5).fill(hasPostgres));

    const { default: peers } = await load('suites/peers');
    expect(peers.chart(suites.peers).match(/<rect y="-13" width="\d+"/g)).toHaveLength(suites.peers.length);
    const { default: exhaustion } = await load('suites/exhaustion');
    expect(exhaustion.chart(suites.exhaustion).match(/<rect x="\d+" y="\d+" width="\d+"/g)).toHaveLength(3 * 4);
  });

  test('runs one row by name, also under a second node', async () => {
    const { code, stdout } = await bench(['base32', '--smoke', '--also', process.execPath]);
    expect(code).toBe(0);
    expect(stdout.split('\n').filter((line) => /^\| +\S/.test(line) && !line.includes('---'))).toEqual([
      expect.stringContaining(`Node ${process.versions.node} |`),
      expect.stringMatching(/base32.*×.*×.*×/),
    ]);
  });

  test('fails each kind of row in which flakepool repeats an ID', async () => {
    const NODE_OPTIONS = `--import ${new URL('plant-duplicates.js', import.meta.url)}`;
    const { code, stderr } = await bench(['ceiling-1', 'take-100', 'wait', '--smoke'], { NODE_OPTIONS });
    for (const row of ['"call":"fill"', '"call":"take"', '"policy":"wait"']) {
      expect(stderr).toMatch(new RegExp(`^FAILED .*${row}.* are duplicates$`, 'm'));
    }
    expect(code).toBe(1);
  });

  test('exits with 1 when a target is missed, and names it', async () => {
    const chatter = "data:text/javascript,if(process.argv[1].includes('never-closes'))console.log(1)";
    const { code, stderr } = await bench(['exit'], { NODE_OPTIONS: `--import=${chatter}` });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^MISSED manners: .*characters printed: 2, and/m)]);
  });

  test('says so if the commit to compare with is missing', async () => {
    const { code, stderr } = await bench(['load-1', '--smoke', '--beside', 'nowhere']);
    expect([code, stderr]).toEqual([1, expect.stringContaining('Commit nowhere is not in this checkout')]);
  });

  test('lists its suites', async () => {
    const { code, stdout } = await bench(['--help']);
    expect(code).toBe(0);
    for (const name of suiteNames) expect(stdout).toContain(`\n  ${name} `);
  });

  test.each([
    [['pears'], 'no suite or row "pears"'],
    [['--publish', '--quick'], 'whole suites at full length'],
    [['--publish', 'fill-17'], 'whole suites at full length'],
  ])('refuses %j', async (args, reason) => {
    expect(await bench(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(reason) });
  });
});

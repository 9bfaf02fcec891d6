// One file, so that the harness is compiled once. Nothing here depends on how fast the machine is.
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { root, run, runScript } from '../support/process.js';

const compiled = await run(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'bench']);
if (compiled.code !== 0) throw new Error(compiled.stdout + compiled.stderr);
const load = (name) => import(join(root, `bench/dist/${name}.js`));
const { checkIds, epoch, faultsIn, leadOf } = await load('check');
const { Log } = await load('rate/log');
const { rateOf } = await load('rate/rate');
const { prepareOffer, idsPerRequest } = await load('open-loop');
const { withSections } = await load('report/page');
const { toMarkdown } = await load('report/table');
const { suites } = await load('suites/index');

const dir = mkdtempSync(join(tmpdir(), 'flakepool-bench-test-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

// A run starts dozens of processes and uses no TLS. Parsing certificates would be most of the start of each.
const bench = (args, env) =>
  run(process.execPath, ['bench/dist/main.js', ...args], {
    env: { NODE_EXTRA_CA_CERTS: undefined, ...env },
    timeout: 170_000,
  });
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
    function keptOf(expectedIds) {
      const batch = new BigUint64Array(4);
      const log = new Log(batch, expectedIds);
      for (const first of [0, 4, 8]) {
        batch.set(idsOf(first, first + 1, first + 2, first + 3));
        log.note();
      }
      return Array.from(log.kept().ids, Number);
    }
    expect(keptOf(12)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
    expect(keptOf(12_000_000)).toEqual([0, 1, 2, 3, 4, 7, 8, 11]);
  });
});

describe('a rate over 100 ms', () => {
  function shareOfCeiling({ ticksDrawn, ticksSpanned, caughtUp }) {
    const ids = idsOf(idAt(1), idAt(ticksSpanned));
    const recording = {
      ids,
      lastIds: [],
      clocksMs: [],
      drawn: ticksDrawn * 4096,
      startedMs: 0,
      endedMs: 100,
      caughtUp,
    };
    const { rate, ceiling } = rateOf({ kind: 'pool', workerIds: 1, call: 'fill' }, [recording]);
    return rate / ceiling;
  }

  test('gains nothing from ticks that were in stock', () => {
    expect(shareOfCeiling({ ticksDrawn: 150, ticksSpanned: 150, caughtUp: false })).toBe(1);
    expect(shareOfCeiling({ ticksDrawn: 120, ticksSpanned: 150, caughtUp: false })).toBe(0.8);
  });

  test('of a slow reader is charged the time that passed, and no more', () => {
    expect(shareOfCeiling({ ticksDrawn: 25, ticksSpanned: 150, caughtUp: false })).toBe(0.25);
    expect(shareOfCeiling({ ticksDrawn: 25, ticksSpanned: 25, caughtUp: true })).toBe(0.25);
  });
});

test('a stall counts against every request that fell due during it', async () => {
  const ids = new BigUint64Array(idsPerRequest);
  let stallMs = 50;
  function serve() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, stallMs);
    stallMs = 0;
    return ids;
  }
  const { answers } = await prepareOffer(serve, 1000 * idsPerRequest, 20)();
  expect(answers).toHaveLength(20);
  for (const [dueMs, { latencyMs }] of answers.entries()) expect(latencyMs).toBeGreaterThan(49 - dueMs);
});

describe('the page', () => {
  const markdown = toMarkdown({ title: 'T', columns: ['name', 'rate'], rows: [['$&', '1']] });

  test('keeps its prose and has its figures replaced', () => {
    expect(withSections('a\n<!-- bench:x -->old<!-- /bench:x -->\nb', { x: markdown })).toBe(
      'a\n<!-- bench:x -->\n\n**T**\n\n| name | rate |\n| ---- | ---: |\n| $&   |    1 |\n\n<!-- /bench:x -->\nb',
    );
    expect(() => withSections('a', { x: markdown })).toThrow('<!-- bench:x -->');
  });

  test('has a place for the machine and for every suite', () => {
    const names = ['machine', ...suites.map(({ name }) => name)];
    const page = readFileSync(join(root, 'docs/benchmarks.md'), 'utf8');
    const filled = withSections(page, Object.fromEntries(names.map((name) => [name, markdown])));
    expect(filled.split(markdown)).toHaveLength(names.length + 1);
  });
});

describe.concurrent('the command', { timeout: 180_000 }, () => {
  /** Also checks that the run leaves nothing in its temporary directory. */
  async function smoke(names, ...flags) {
    const TMPDIR = join(dir, names[0]);
    mkdirSync(TMPDIR);
    const { code, stdout, stderr } = await bench([...names, '--smoke', '--charts', join(TMPDIR, 'charts'), ...flags], {
      TMPDIR,
    });
    expect(code, stderr).toBe(0);
    expect(readdirSync(TMPDIR)).toEqual(['charts']);
    const charts = readdirSync(join(TMPDIR, 'charts'));
    for (const name of charts) {
      expect(readFileSync(join(TMPDIR, 'charts', name), 'utf8')).not.toMatch(/NaN|Infinity|undefined/);
    }
    return { stdout, charts };
  }

  test('gives rates as JSON, all checked and none of them above its ceiling', async () => {
    const { stdout, charts } = await smoke(['peers', 'targets', 'scaling'], '--json');
    const { peers, targets, scaling } = JSON.parse(stdout).suites;
    const rows = [...peers.rows, ...targets.rows, ...scaling.sweeps.flatMap((sweep) => sweep.rows)];
    const ours = rows.filter(({ name }) => name.startsWith('flakepool'));
    expect(ours.length).toBeGreaterThan(10);
    for (const { rate, ceiling, check } of ours) {
      expect(rate).toBeLessThanOrEqual(ceiling);
      expect(check).toMatchObject({ duplicates: 0, outOfOrder: 0, leadMs: 0 });
    }
    for (const { rate, check } of peers.rows) expect(Math.min(rate, check.checked)).toBeGreaterThan(0);
    expect(targets.goals).toHaveLength(9);
    expect(charts).toEqual(['peers.svg', 'scaling.svg']);
  });

  test('gives the other suites as tables', async () => {
    const { stdout, charts } = await smoke(['exhaustion', 'server', 'manners']);
    expect(stdout).toMatch(/^borrow +0.5× .*^a constant .*^an idle pool: CPU .*(met|MISSED)$/ms);
    expect(stdout).not.toMatch(/NaN|Infinity|∞|undefined/);
    expect(charts).toEqual(['exhaustion.svg']);
  });

  const NODE_OPTIONS = `--import ${new URL('plant-duplicates.js', import.meta.url)}`;

  test('finds a duplicate in a timed row', async () => {
    const script = `
      import { Lab } from './bench/dist/lab.js';
      import { measure } from './bench/dist/rate/rows.js';
      const lab = new Lab('smoke');
      await measure(lab, { kind: 'pool', workerIds: 1, call: 'fill' }).finally(() => lab.close());
      console.log(lab.faults.join());`;
    expect((await runScript(script, { env: { NODE_OPTIONS } })).stdout).toMatch(/[1-9]\d* of \d+ IDs are duplicates/);
  });

  test('fails, and draws no chart, when flakepool repeats an ID', async () => {
    const { code, stderr } = await bench(['exhaustion', '--smoke', '--charts', join(dir, 'spoilt')], { NODE_OPTIONS });
    expect(stderr).toMatch(/^FAILED .* are duplicates$/m);
    expect(code).toBe(1);
    expect(readdirSync(dir)).not.toContain('spoilt');
  });

  test('lists its suites', async () => {
    const { code, stdout } = await bench(['--help']);
    expect(code).toBe(0);
    for (const { name } of suites) expect(stdout).toContain(`\n  ${name} `);
  });

  test.each([
    [['pears'], 'no suite "pears"'],
    [['--publish', '--quick'], 'one full run'],
  ])('refuses %j', async (args, reason) => {
    expect(await bench(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(reason) });
  });
});

// `npm run bench`. Figures go to standard output, and all else to standard error.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { availableParallelism, constants, loadavg } from 'node:os';
import { parseArgs } from 'node:util';
import { Lab } from './lab.js';
import { lastRelease } from './release.js';
import { machine, publish } from './report/page.js';
import { toMarkdown } from './report/table.js';
import type { Line, Row, Suite } from './suite.js';

const suites = new Map<string, Suite>();
// By their sources, since tsc leaves behind the output of a file that was removed.
for (const name of readdirSync(new URL('../suites', import.meta.url)).map((file) => file.replace('.ts', ''))) {
  suites.set(name, (await import(`./suites/${name}.js`)).default);
}

const usage = `Usage: npm run bench -- [NAME...] [options]

A NAME is a suite or one of its rows. With none, everything runs, in about thirteen minutes.

${[...suites].map(([name, { about, rows }]) => `  ${name.padEnd(12)}${about}\n${' '.repeat(16)}${Object.keys(rows).join(' ')}`).join('\n')}

Options
  --quick      time each row for a quarter as long: rougher figures
  --smoke      run each row for an instant, to test the harness: meaningless figures
  --also NODE  measure bulk, calls and manners under a second node program too, in a column of its own
  --beside REV compare with this commit, in place of the last release (${lastRelease})
  --json       print unrounded figures as JSON (use npm run --silent)
  --publish    write the suites that ran to docs/benchmarks.md
  -h, --help   print this

Exits with 1 if a target is missed, flakepool's IDs fail a check or a measurement cannot be made, and with 2 for
wrong usage. Targets do not count under --smoke or in the column of --also. A missed one does not stop --publish.`;

/** Throws only for wrong usage. */
function parseOptions() {
  const flag = { type: 'boolean' } as const;
  const { values, positionals: names } = parseArgs({
    allowPositionals: true,
    options: {
      quick: flag,
      smoke: flag,
      also: { type: 'string' },
      beside: { type: 'string', default: lastRelease },
      json: flag,
      publish: flag,
      help: { ...flag, short: 'h' },
    },
  });
  const rowNames = names.filter((name) => !suites.has(name));
  const unknown = rowNames.find((name) => ![...suites.values()].some(({ rows }) => Object.hasOwn(rows, name)));
  if (unknown !== undefined) throw new Error(`There is no suite or row "${unknown}".`);
  if (values.publish && (values.quick || values.smoke || rowNames.length > 0)) {
    throw new Error('The page shows whole suites at full length, so --publish takes no row, --quick or --smoke.');
  }
  return { ...values, names };
}

type Options = ReturnType<typeof parseOptions>;

async function run(lab: Lab, { names, also, json, smoke, publish: shouldPublish }: Options): Promise<number> {
  if (loadavg()[0] > availableParallelism() / 2)
    console.error('This machine is busy, so expect low and noisy figures.');
  const secondNode = also && `Node ${execFileSync(also, ['-p', 'process.versions.node'], { encoding: 'utf8' }).trim()}`;
  if (!json) console.log(`${machine()}\n`);

  const results = new Map<string, Line[]>();
  for (const [suiteName, { rows, dependsOnNode }] of suites) {
    const lines: Line[] = [];
    const startedMs = performance.now();
    for (const [name, row] of Object.entries(rows)) {
      if (names.length > 0 && !names.includes(name) && !names.includes(suiteName)) continue;
      const measured = await measure(lab, name, row, process.execPath);
      const again = secondNode && dependsOnNode ? await measure(lab, name, row, also) : [];
      for (const [index, { cells, figures }] of again.entries()) {
        const line = measured[index];
        if (!line) continue;
        line.cells[secondNode as string] = `${cells.measured}${cells.result === 'MISSED' ? ' MISSED' : ''}`;
        line.figures = { ...line.figures, also: figures };
      }
      lines.push(...measured);
    }
    if (lines.length === 0) continue;
    results.set(suiteName, lines);
    if (!json)
      console.log(`${suiteName} (${Math.ceil((performance.now() - startedMs) / 1000)} s)\n\n${toMarkdown(lines)}\n`);
  }

  const { faults } = lab;
  if (json) console.log(JSON.stringify({ machine: machine(), suites: Object.fromEntries(results), faults }, null, 2));
  const missed = smoke ? [] : [...results].flatMap(([suiteName, lines]) => missedIn(suiteName, lines));
  for (const miss of missed) console.error(`MISSED ${miss}`);
  for (const fault of faults) console.error(`FAILED ${fault}`);
  if (shouldPublish && faults.length === 0) publish(suites, results);
  return faults.length + missed.length > 0 ? 1 : 0;
}

function missedIn(suiteName: string, lines: readonly Line[]): string[] {
  const missed = lines.filter(({ cells }) => cells.result === 'MISSED');
  return missed.map(({ cells }) => `${suiteName}: ${cells['']}: ${cells.measured}, and the target is ${cells.target}`);
}

/** A row that cannot be measured fails the run, once the others have had their turn. */
async function measure(lab: Lab, name: string, row: Row, node: string): Promise<Line[]> {
  lab.node = node;
  try {
    return [await row(lab)].flat();
  } catch (error) {
    lab.faults.push(`${name}: ${(error as Error).message}`);
    return [];
  } finally {
    await lab.endProcesses();
  }
}

let options: Options;
try {
  options = parseOptions();
} catch (error) {
  console.error(`${(error as Error).message}\nSee npm run bench -- --help.`);
  process.exit(2);
}
for (const signal of ['SIGINT', 'SIGTERM'] as const)
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
const effort = options.smoke ? 'smoke' : options.quick ? 'quick' : 'full';
if (options.help) console.log(usage);
else process.exitCode = await run(new Lab(effort, options.beside), options);

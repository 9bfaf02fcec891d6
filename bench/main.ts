// `npm run bench`. Figures go to standard output, and all else to standard error.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Lab } from './lab.js';
import { type Options, parseOptions, usage } from './options.js';
import { describeMachine, machineText } from './report/machine.js';
import { withSections } from './report/page.js';
import { toMarkdown, toText } from './report/table.js';
import type { Findings } from './suites/suite.js';

type Results = ReadonlyMap<string, Findings>;

const docs = fileURLToPath(new URL('../../docs', import.meta.url));

/** Gives the exit code. */
async function runUnlessInterrupted(options: Options): Promise<number> {
  const lab = new Lab(options.effort);
  const interrupted = new Promise<number>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM'] as const)
      process.once(signal, () => resolve(128 + constants.signals[signal]));
  });
  try {
    return await Promise.race([run(lab, options), interrupted]);
  } finally {
    await lab.close();
  }
}

async function run(lab: Lab, { chosen, effort, json, charts, publish }: Options): Promise<number> {
  const machine = describeMachine();
  if (machine.loadAverage > machine.cores / 2) console.error('This machine is busy, so expect low and noisy figures.');
  if (!json) console.log(`${machineText(machine)}\n`);

  const results = new Map<string, Findings>();
  for (const [index, suite] of chosen.entries()) {
    if (process.stderr.isTTY) console.error(`Running ${suite.name} (${index + 1} of ${chosen.length})…\n`);
    const findings = await suite.run(lab);
    results.set(suite.name, findings);
    if (!json) for (const table of findings.tables) console.log(`${toText(table)}\n`);
  }

  const { faults } = lab;
  const suites = Object.fromEntries([...results].map(([name, { data }]) => [name, data]));
  if (json) console.log(JSON.stringify({ machine, effort, suites, faults }, null, 2));
  for (const fault of faults) console.error(`FAILED ${fault}`);
  if (faults.length > 0) return 1;
  if (charts !== undefined) writeCharts(charts, results);
  if (publish) writePage(machineText(machine), results);
  return 0;
}

function writeCharts(dir: string, results: Results): void {
  mkdirSync(dir, { recursive: true });
  for (const [name, { chart }] of results) if (chart) writeFileSync(join(dir, `${name}.svg`), chart);
}

function writePage(machine: string, results: Results): void {
  const path = join(docs, 'benchmarks.md');
  const sections = [...results].map(([name, { tables }]) => [name, tables.map(toMarkdown).join('\n\n')]);
  writeFileSync(path, withSections(readFileSync(path, 'utf8'), { machine, ...Object.fromEntries(sections) }));
  writeCharts(join(docs, 'charts'), results);
  console.error('Rewrote docs/benchmarks.md and docs/charts.');
}

let options: Options | undefined;
try {
  options = parseOptions(process.argv.slice(2));
  if (options.help) console.log(usage);
  else process.exitCode = await runUnlessInterrupted(options);
} catch (error) {
  console.error(`${(error as Error).message}${options ? '' : '\nSee npm run bench -- --help.'}`);
  process.exitCode = options ? 1 : 2;
}

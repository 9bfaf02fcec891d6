// The command line.
import { parseArgs } from 'node:util';
import type { Effort } from './lab.js';
import { suites } from './suites/index.js';

export const usage = `Usage: npm run bench -- [SUITE...] [options]

Suites (default: all, in about two minutes)
${suites.map(({ name, about }) => `  ${name.padEnd(14)}${about}`).join('\n')}

Options
  --quick       time each row for a quarter as long: rougher figures
  --smoke       run a few cases for an instant, to test the harness: meaningless figures
  --json        print unrounded figures as JSON (use npm run --silent)
  --charts DIR  write the SVG charts to DIR
  --publish     rewrite the figures in docs/benchmarks.md and docs/charts, from a full run
  -h, --help    print this

Exits with 1 if flakepool's IDs fail a check or a measurement cannot be made, and with 2 for wrong usage.
A missed target is reported, and does not fail the run.`;

export type Options = ReturnType<typeof parseOptions>;

/** Throws only for wrong usage. */
export function parseOptions(args: string[]) {
  const flag = { type: 'boolean', default: false } as const;
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      quick: flag,
      smoke: flag,
      json: flag,
      charts: { type: 'string' },
      publish: flag,
      help: { ...flag, short: 'h' },
    },
  });
  const names = suites.map(({ name }) => name);
  const unknown = positionals.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new Error(`There is no suite "${unknown}". Choose from ${names.join(', ')}.`);
  if (values.quick && values.smoke) throw new Error('Give --quick or --smoke, not both.');
  const effort: Effort = values.smoke ? 'smoke' : values.quick ? 'quick' : 'full';
  const chosen = suites.filter(({ name }) => positionals.length === 0 || positionals.includes(name));
  if (values.publish && (effort !== 'full' || chosen.length < suites.length)) {
    throw new Error('The page shows one full run, so --publish takes no suite, --quick or --smoke.');
  }
  return { ...values, effort, chosen };
}

import { invalidOption } from '../../checks.js';
import { verdictOn } from '../../files/ids/verdict.js';
import { print, tell } from '../../files/io/output.js';
import { idHelp, idSourceOf, inputAt } from '../file-flags.js';
import { parseFlags } from '../flags.js';

export const help = `Usage: flakepool verify [FILE...] [options]

Checks that no ID repeats, within a file or across files. Shows the count, the span of
time, the worker IDs and whether the IDs are in order. With no FILE, reads standard input.
The exit code is 1 if an ID repeats or cannot be read, or if the IDs have lost digits.

Options:
  --json               one JSON object, with IDs as strings
${idHelp}

Examples:
  flakepool verify ids.txt
  flakepool verify part-*.csv --column order_id
` as const;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseFlags('verify', args, help, Number.POSITIVE_INFINITY);
  if (positionals.indexOf('-') !== positionals.lastIndexOf('-')) {
    throw invalidOption('Standard input can be read only once, so give - only once.');
  }
  const inputs = positionals.length > 0 ? positionals.map(inputAt) : [inputAt()];
  const { facts, table, warnings } = await verdictOn(inputs, idSourceOf(values));
  if (!facts.ok) process.exitCode = 1;
  await print(`${values.json ? JSON.stringify(facts) : table}\n`);
  await tell(...warnings);
}

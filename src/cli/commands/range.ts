import { invalidOption } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { print } from '../../files/io/output.js';
import { isoOf } from '../../layout/time.js';
import { parseFlags } from '../flags.js';
import { layoutHelp, layoutOf, timeArgument } from '../layout-flags.js';

export const help = `Usage: flakepool range FROM TO [options]

Gives the lowest ID at FROM and the highest at TO, for: WHERE id BETWEEN min AND max
A time is ISO 8601 with a zone, or Unix ms. A date alone is that day's start in UTC.

Options:
  --json               one JSON object, with the IDs as strings
${layoutHelp}

Example:
  flakepool range 2024-03-01 2024-03-31T23:59:59.999Z
` as const;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseFlags('range', args, help, 2);
  if (positionals.length < 2) throw invalidOption('range needs two times, FROM and TO. See flakepool range --help.');
  const layout = layoutOf(values);
  const fromMs = timeArgument('FROM', positionals[0]);
  const toMs = timeArgument('TO', positionals[1]);
  const [from, to] = [isoOf(fromMs), isoOf(toMs)];
  if (fromMs > toMs) throw invalidOption(`FROM (${from}) is after TO (${to}). Give the earlier time first.`);
  const min = boundAt('FROM', layout.minIdAt, fromMs);
  const max = boundAt('TO', layout.maxIdAt, toMs);
  const text = values.json
    ? JSON.stringify({ min, max, from, to })
    : `min  ${min.padStart(max.length)}  ${from}\nmax  ${max}  ${to}`;
  await print(`${text}\n`);
}

function boundAt(name: string, idAt: (ms: number) => bigint, ms: number): string {
  try {
    return idAt(ms).toString();
  } catch (error) {
    // Here a time outside the layout is wrong usage.
    throw invalidOption(`${name}: ${messageOf(error)}`);
  }
}

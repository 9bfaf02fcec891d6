import { mkdirSync } from 'node:fs';
import { invalidOption } from '../../checks.js';
import { inFile } from '../../files/io/input.js';
import { writeFailure } from '../../files/io/output.js';
import { defaultColumn } from '../../files/reading/cells.js';
import { readOptionsOf, tableFlags, tableHelp } from '../../files/reading/options.js';
import { Job } from '../../files/stamping/job.js';
import { KeptIds, type Span } from '../../files/stamping/kept-ids.js';
import { backfillMinter, type Minter, maxShiftMs, noMinter, poolMinter } from '../../files/stamping/minters.js';
import { type Target, targetsOf } from '../../files/stamping/targets.js';
import { type TimeRules, timeFlags, timeRulesOf } from '../../files/stamping/times.js';
import { type FlagValues, parseFlags } from '../flags.js';
import { interruptible } from '../interrupt.js';
import { layoutOf } from '../layout-flags.js';
import { checkStoreIsNamed, fieldsOf, poolFlags, poolHelp, tell } from '../pool-flags.js';

export const help = `Usage: flakepool stamp [FILE...] [options]

Adds a first column of new IDs to CSV, or a first key to JSON Lines. Every other byte
stays as it was. With no FILE, reads standard input. Reads gzip too.

Options:
  -o, --output FILE    write to FILE, which appears only once it is whole;
                       a name in .gz is compressed
  --output-dir DIR     write each FILE to DIR, under its own name
  --column NAME        the new column's name (default ${defaultColumn})
  --fill               keep the IDs that the column has, and fill its blanks
${tableHelp}

Backfill options:
  --time-column NAME   give each ID the time that its row has in this column
  --time-format FORM   the times' form in strftime, such as '%d/%m/%Y %H:%M'
  --time-unit UNIT     the unit of Unix times: s, ms, us or ns
  --zone ZONE          the zone of times that name none, such as Europe/Oslo
  --utc                the same as --zone UTC
  --default-time TIME  the time of rows that have none
  --from TIME          the earliest time of a row; a pipe needs this and --to
  --to TIME            the latest time that an ID may have

${poolHelp}

Examples:
  flakepool stamp orders.csv -o stamped.csv
  flakepool stamp days/*.csv.gz --output-dir keyed --time-column created_at
`;

const flags = {
  output: { type: 'string', short: 'o' },
  'output-dir': { type: 'string' },
  column: { type: 'string' },
  fill: { type: 'boolean' },
  ...tableFlags,
  'time-column': { type: 'string' },
  ...timeFlags,
  ...poolFlags,
} as const;

type Values = FlagValues<typeof flags>;

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags('stamp', args, flags, Number.POSITIVE_INFINITY);
  const { column = defaultColumn, fill = false, 'time-column': timeColumn, 'output-dir': dir } = values;
  const targets = targetsOf(positionals, values.output, dir);
  const rules = await rulesOf(values, targets);
  const kept = rules && new KeptIds(rules.layout, fieldsOf(values.field ?? [], rules.layout));
  const options = { column, fill, timeColumn, kept, ...readOptionsOf(values) };
  if (targets[0].input.isTerminal) tell('reading rows from the keyboard, until Ctrl-D');
  if (dir !== undefined) makeDirectory(dir);

  await interruptible(async (signal) => {
    const jobs = targets.map((target) => new Job(target, options, rules, signal));
    const span = rules && (await spanOf(jobs, rules));
    let opening: Promise<Minter> | undefined;
    function minter(): Promise<Minter> {
      if (!kept) opening ??= poolMinter(values, signal);
      else opening ??= span ? backfillMinter(values, rules.layout, span, kept, signal) : Promise.resolve(noMinter);
      return opening;
    }
    try {
      await stampAll(jobs, minter);
    } finally {
      await (await opening?.catch(() => noMinter))?.close();
    }
  });
  return 0;
}

async function rulesOf(values: Values, targets: Target[]): Promise<TimeRules | undefined> {
  const backfills = values['time-column'] !== undefined;
  const needless = (backfills ? ['threads', 'on-exhausted'] : Object.keys(timeFlags)) as (keyof Values)[];
  const given = needless.find((flag) => values[flag] !== undefined);
  if (given) throw invalidOption(`--${given} has no meaning ${backfills ? 'with' : 'without'} --time-column.`);
  if (!backfills) return undefined;
  checkStoreIsNamed(values);
  const rules = await timeRulesOf(values, layoutOf(values));
  const pipe = targets.find(({ input }) => input.size === undefined)?.input;
  if (pipe && (rules.from === undefined || rules.to === undefined)) {
    throw invalidOption(
      `${pipe.name} can be read only once, so its span of time cannot be found first. Add --from and --to, or give a file's name.`,
    );
  }
  return rules;
}

function makeDirectory(dir: string): void {
  try {
    mkdirSync(dir, { recursive: true });
  } catch (error) {
    throw writeFailure(dir, error);
  }
}

/** One span for all the files, so that they share one backfill. It is undefined if no row needs an ID. */
async function spanOf(jobs: Job[], rules: TimeRules): Promise<Span | undefined> {
  let earliest = Number.POSITIVE_INFINITY;
  let latest = Number.NEGATIVE_INFINITY;
  let hasPipe = false;
  for (const job of jobs) {
    const { name, size } = job.target.input;
    hasPipe ||= size === undefined;
    if (size === undefined) continue;
    if (process.stderr.isTTY) tell(`checking the times in ${name}`);
    const { from, to } = await job.findSpan().catch((error) => {
      throw jobs.length > 1 ? inFile(name, error) : error;
    });
    earliest = Math.min(earliest, from);
    latest = Math.max(latest, to);
  }
  if (earliest > latest && !hasPipe) return undefined;
  // The last rows need room to move to later ticks, as any others do.
  return { from: rules.from ?? earliest, to: rules.to ?? Math.min(latest + maxShiftMs, Date.now()) };
}

async function stampAll(jobs: Job[], minter: () => Promise<Minter>): Promise<void> {
  const names = jobs.map(({ target }) => target.input.name);
  for (const [index, job] of jobs.entries()) {
    const where = jobs.length > 1 ? `${names[index]}: ` : '';
    try {
      for (const doubt of await job.stamp(minter)) tell(`warning: ${where}${doubt}`);
    } catch (error) {
      if (jobs.length === 1) throw error;
      // Apart from the error, which Ctrl-C leaves unsaid.
      tell(`done: ${names.slice(0, index).join(', ') || 'none'}`);
      tell(`not done: ${names.slice(index).join(', ')}`);
      throw inFile(names[index], error);
    }
  }
}

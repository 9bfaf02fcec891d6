import { mkdirSync } from 'node:fs';
import { checkChoice, invalidOption } from '../../checks.js';
import { type Output, writeFailure } from '../../files/io/output.js';
import { withOutput } from '../../files/io/output-file.js';
import { inFile } from '../../files/messages.js';
import { defaultColumn } from '../../files/reading/cells.js';
import { checkTimes, type Job, type Minter, stamp } from '../../files/stamping/job.js';
import type { Period } from '../../files/stamping/kept-ids.js';
import { type StampTarget, targetsOf } from '../../files/stamping/targets.js';
import type { TimeRules } from '../../files/stamping/times.js';
import { inputAt, shapeOptionsOf, tableHelp } from '../file-flags.js';
import { type FlagValues, flagsIn, parseFlags } from '../flags.js';
import { interruptible } from '../interrupt.js';
import { layoutOf, timeArgument } from '../layout-flags.js';
import { backfillMinter, maxShiftMs, poolMinter } from '../minters.js';
import { checkStoreIsNamed, fieldsOf, poolHelp, tell } from '../pool-flags.js';
import { withProgress } from '../progress.js';

const timeHelp = `  --time-column NAME   give each ID the time that its row has in this column
  --time-format FORM   the times' form in strftime, such as '%d/%m/%Y %H:%M'
  --time-unit UNIT     the unit of Unix times: s, ms, us or ns
  --zone ZONE          the zone of times that name none, such as Europe/Oslo
  --utc                the same as --zone UTC
  --default-time TIME  the time of rows that have none
  --clamp              give the epoch to rows whose time is before it
  --from TIME          the earliest time of a row; a pipe needs this and --to
  --to TIME            the latest time that an ID may have` as const;

export const help = `Usage: flakepool stamp [FILE...] [options]

Adds a first column of new IDs to CSV, or a first key to JSON Lines. Every other byte
stays as it was. With no FILE, reads standard input. Reads gzip too.

Options:
  -o, --output FILE    write to FILE, which appears only once it is whole;
                       a name in .gz is compressed
  --output-dir DIR     write each FILE to DIR, under its own name
  --column NAME        the new column's name (default ${defaultColumn})
  --fill               keep the IDs that the column has, and fill its blanks
  --all-rows           give an ID also to a row that looks like units or a total
${tableHelp}

Backfill options:
${timeHelp}

${poolHelp}

Examples:
  flakepool stamp orders.csv -o stamped.csv
  flakepool stamp days/*.csv.gz --output-dir keyed --time-column created_at
` as const;

type Values = FlagValues<typeof help>;

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags('stamp', args, help, Number.POSITIVE_INFINITY);
  const { column = defaultColumn, fill = false, 'time-column': timeColumn, 'output-dir': dir } = values;
  const targets = targetsOf(positionals.length > 0 ? positionals.map(inputAt) : [inputAt()], values.output, dir);
  const rules = rulesOf(values, targets);
  // Only times need the library of their formats, which is slow to load.
  const library = rules && (await import('../../files/stamping/times.js'));
  const use = rules && { layout: rules.layout, fields: fieldsOf(values.field ?? [], rules.layout), periods: new Map() };
  const options = { column, fill, timeColumn, use, allRows: values['all-rows'], ...shapeOptionsOf(values) };
  if (dir !== undefined) makeDirectory(dir);

  await interruptible(async (signal) => {
    let opening: Promise<Minter> | undefined;
    const minter = (): Promise<Minter> =>
      (opening ??= use && span ? backfillMinter(values, use, span) : poolMinter(values, signal));
    const jobs = targets.map((target) => ({
      ...target,
      ...options,
      signal,
      times: library && new library.TimeReader(rules),
    }));
    const span = rules && (await spanOf(jobs, rules));
    try {
      await stampAll(jobs, minter);
    } finally {
      await (await opening?.catch(() => undefined))?.close();
    }
  });
  return 0;
}

function rulesOf(values: Values, targets: StampTarget[]): TimeRules | undefined {
  const backfills = values['time-column'] !== undefined;
  const needless = (backfills ? ['threads', 'on-exhausted'] : Object.keys(flagsIn(timeHelp))) as (keyof Values)[];
  const given = needless.find((flag) => values[flag] !== undefined);
  if (given) throw invalidOption(`--${given} has no meaning ${backfills ? 'with' : 'without'} --time-column.`);
  if (!backfills) return undefined;
  checkStoreIsNamed(values);
  const pipe = targets.find(({ input }) => input.size === undefined)?.input;
  if (pipe && !(values.from && values.to)) {
    throw invalidOption(
      `${pipe.name} can be read only once, so its span of time cannot be found first. Add --from and --to, or give a file's name.`,
    );
  }
  return timeRulesOf(values);
}

export function timeRulesOf(values: Values): TimeRules {
  const { 'time-format': format, 'time-unit': unit, zone = values.utc ? 'UTC' : undefined, clamp } = values;
  if (values.utc && values.zone) throw invalidOption('--utc means --zone UTC, so give only one of them.');
  if (format && unit)
    throw invalidOption('--time-format is for dates and --time-unit for Unix times, so give only one.');
  const layout = layoutOf(values);
  const [from, to, defaultMs] = (['from', 'to', 'default-time'] as const).map((flag) =>
    values[flag] === undefined ? undefined : timeArgument(`--${flag}`, values[flag]),
  );
  // No ID is earlier than the epoch, and rows that are get a message of their own.
  const [first, last] = [from, to].map((ms) => (ms === undefined ? ms : Math.max(ms, layout.epoch)));
  const timeUnit = unit ? checkChoice('--time-unit', unit, ['s', 'ms', 'us', 'ns'] as const) : undefined;
  return { layout, from: first, to: last, format, unit: timeUnit, zone, defaultMs, clamp };
}

function makeDirectory(dir: string): void {
  try {
    mkdirSync(dir, { recursive: true });
  } catch (error) {
    throw writeFailure(dir, error);
  }
}

/** One span for all the files, so that they share one backfill. */
async function spanOf(jobs: Job[], { from, to }: TimeRules): Promise<Period> {
  const period = { from: Number.POSITIVE_INFINITY, to: Number.NEGATIVE_INFINITY };
  for (const job of jobs.filter(({ input }) => input.size !== undefined)) {
    const { name } = job.input;
    if (process.stderr.isTTY) tell(`checking the times in ${name}`);
    await checkTimes(job, period).catch((error) => {
      throw jobs.length > 1 ? inFile(name, error) : error;
    });
  }
  // The last rows need room to move to later ticks, as any others do.
  return { from: from ?? period.from, to: to ?? Math.min(period.to + maxShiftMs, Date.now()) };
}

async function stampAll(jobs: Job[], minter: () => Promise<Minter>): Promise<void> {
  const names = jobs.map(({ input }) => input.name);
  for (const [index, job] of jobs.entries()) {
    const where = jobs.length > 1 ? `${names[index]}: ` : '';
    try {
      const work = (output: Output) => withProgress(output, (report) => stamp(job, output, minter, report));
      const messages = await withOutput(job.path, job.signal, work, job.input.access);
      for (const message of messages) tell(message.replace(/^(warning: )?/, (kind) => kind + where));
    } catch (error) {
      if (jobs.length === 1) throw error;
      // Apart from the error, which Ctrl-C leaves unsaid.
      tell(`done: ${names.slice(0, index).join(', ') || 'none'}`);
      tell(`not done: ${names.slice(index).join(', ')}`);
      throw inFile(names[index], error);
    }
  }
}

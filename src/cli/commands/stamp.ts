import { mkdir } from 'node:fs/promises';
import { invalidOption } from '../../checks.js';
import { type Output, tell, writeFailure } from '../../files/io/output.js';
import { withOutput } from '../../files/io/output-file.js';
import { inFile } from '../../files/messages.js';
import { defaultColumn } from '../../files/reading/cells.js';
import { type Job, type Minter, stamp } from '../../files/stamping/job.js';
import { targetsOf } from '../../files/stamping/targets.js';
import { inputAt, shapeOptionsOf, tableHelp } from '../file-flags.js';
import { type FlagValues, flagsIn, parseFlags } from '../flags.js';
import { interruptible } from '../interrupt.js';
import { poolFromFlags, poolHelp } from '../pool-flags.js';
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

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseFlags('stamp', args, help, Number.POSITIVE_INFINITY);
  const { column = defaultColumn, fill, 'all-rows': allRows, 'time-column': timeColumn, 'output-dir': dir } = values;
  const targets = targetsOf(positionals.length > 0 ? positionals.map(inputAt) : [inputAt()], values.output, dir);
  const needless = timeColumn ? ['threads', 'on-exhausted'] : Object.keys(flagsIn(timeHelp));
  const given = needless.find((flag) => flag in values);
  if (given) throw invalidOption(`--${given} has no meaning ${timeColumn ? 'with' : 'without'} --time-column.`);
  const options = { column, fill, allRows, timeColumn, ...shapeOptionsOf(values) };
  if (dir) await mkdir(dir, { recursive: true }).catch((error) => Promise.reject(writeFailure(dir, error)));

  await interruptible(async (signal) => {
    const jobs = targets.map((target) => ({ ...target, ...options, signal }));
    // Only times need the library of their formats, which is slow to load.
    const open = timeColumn ? await (await import('../backfilling.js')).planBackfill(values, jobs) : poolMinter;
    let minter: Minter | undefined;
    await stampAll(jobs, async () => (minter ??= await open(values, signal))).finally(() => minter?.close());
  });
}

async function poolMinter(values: FlagValues<typeof poolHelp>, signal: AbortSignal): Promise<Minter> {
  // Rows come too slowly for threads to earn their cost.
  const pool = await poolFromFlags({ threads: '0', ...values }, signal);
  return { mint: (slots) => pool.take(slots.idCount, { signal }), close: pool.close };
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

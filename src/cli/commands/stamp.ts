import { setImmediate } from 'node:timers/promises';
import { orAbort } from '../../abort.js';
import { invalidOption } from '../../checks.js';
import { type FlagValues, headerLineFlag, parseFlags } from '../flags.js';
import { defaultColumn } from '../io/cells.js';
import { type Input, openInput } from '../io/input.js';
import type { Output } from '../io/output.js';
import { withOutput } from '../io/output-file.js';
import { withProgress } from '../io/progress.js';
import { TextReader } from '../io/text.js';
import { layoutOf, timeArgument } from '../layout-flags.js';
import { poolFlags, poolHelp, tell } from '../pool-flags.js';
import { backfillMinter, type Minter, maxShiftMs, poolMinter } from '../stamping/minters.js';
import { findSlots, type SlotOptions, type Slots, withIds } from '../stamping/slots.js';
import { type TimeRules, timeReader } from '../stamping/times.js';

export const help = `Usage: flakepool stamp [FILE] [options]

Adds a first column of new IDs to CSV, or a first key to JSON Lines. Every other byte
stays as it was. With no FILE, reads standard input.

Options:
  -o, --output FILE    write to FILE, which appears only once it is whole
  --column NAME        the new column's name (default ${defaultColumn})
  --header-line N      the line of the header, if it is not found; 0 for none
  --time-column NAME   backfill: give each ID the time that its row has in this column
  --from TIME          the earliest time of a row; a pipe needs this and --to
  --to TIME            the latest time that an ID may have
  --utc                read a time that has no zone as UTC

${poolHelp}

Examples:
  flakepool stamp orders.csv -o stamped.csv
  flakepool stamp old.csv -o stamped.csv --time-column created_at --among 1000-1023
`;

const flags = {
  output: { type: 'string', short: 'o' },
  column: { type: 'string' },
  'header-line': { type: 'string' },
  'time-column': { type: 'string' },
  from: { type: 'string' },
  to: { type: 'string' },
  utc: { type: 'boolean' },
  ...poolFlags,
} as const;

type Values = FlagValues<typeof flags>;

// Its unclosed quote makes a reader of CSV or JSON fail, where it would take the rows so far for all of them.
const failureMark = '"flakepool stamp failed here, so this output is incomplete\n';

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags('stamp', args, flags, 1);
  const { column = defaultColumn, 'time-column': timeColumn } = values;
  const options = { column, timeColumn, headerLine: headerLineFlag(values['header-line']) };
  const input = openInput(positionals[0]);
  const rules = timeRulesOf(values, input);
  if (input.isTerminal) tell('reading rows from the keyboard, until Ctrl-D');

  await withOutput(values.output, async (output, signal) => {
    const span = rules && (input.size === undefined ? rules : await scanTimes(input, options, rules, signal));
    await reading(input, async (reader) => {
      const slots = await orAbort(findSlots(reader, options), signal);
      const minter = await openMinter(values, span, signal);
      await writeStamped({ input, reader, slots, minter, output, signal }).finally(minter.close);
      for (const doubt of slots.doubts) tell(`warning: ${doubt}`);
    });
  });
  return 0;
}

function timeRulesOf(values: Values, input: Input): TimeRules | undefined {
  const backfills = values['time-column'] !== undefined;
  const needless = backfills ? (['threads', 'on-exhausted'] as const) : (['from', 'to', 'utc'] as const);
  const given = needless.find((flag) => values[flag] !== undefined);
  if (given) throw invalidOption(`--${given} has no meaning ${backfills ? 'with' : 'without'} --time-column.`);
  if (!backfills) return undefined;
  const from = values.from === undefined ? undefined : timeArgument('--from', values.from);
  const to = values.to === undefined ? undefined : timeArgument('--to', values.to);
  if (input.size === undefined && (from === undefined || to === undefined)) {
    throw invalidOption(
      `${input.name} can be read only once, so its span of time cannot be found first. Add --from and --to, or give a file's name.`,
    );
  }
  return { layout: layoutOf(values), utc: values.utc === true, from, to };
}

function reading<Result>(input: Input, work: (reader: TextReader) => Promise<Result>): Promise<Result> {
  const reader = new TextReader(input.read());
  return work(reader).finally(() => reader.close());
}

/** Checks every row, so that a bad one spends no worker ID, and fills in the ends of the span that were not given. */
function scanTimes(input: Input, options: SlotOptions, rules: TimeRules, signal: AbortSignal): Promise<TimeRules> {
  if (process.stderr.isTTY) tell(`checking the times in ${input.name}`);
  return reading(input, async (reader) => {
    const timeOf = timeReader(rules);
    let earliest = Number.POSITIVE_INFINITY;
    let latest = Number.NEGATIVE_INFINITY;
    for await (const { rows } of (await findSlots(reader, options)).batches) {
      await setImmediate(undefined, { signal });
      for (const ms of rows.map(timeOf)) {
        earliest = Math.min(earliest, ms);
        latest = Math.max(latest, ms);
      }
    }
    if (earliest > latest) return { ...rules, from: undefined, to: undefined };
    // The last rows need room to move to later ticks, as any others do.
    return { ...rules, from: rules.from ?? earliest, to: rules.to ?? Math.min(latest + maxShiftMs, Date.now()) };
  });
}

async function openMinter(values: Values, rules: TimeRules | undefined, signal: AbortSignal): Promise<Minter> {
  if (!rules) return poolMinter(values, signal);
  const { from, to } = rules;
  if (from !== undefined && to !== undefined) return backfillMinter(values, { ...rules, from, to }, signal);
  // A file with no rows has no span to take.
  return { idsFor: async () => [], close: async () => {} };
}

interface Job {
  input: Input;
  reader: TextReader;
  slots: Slots;
  minter: Minter;
  output: Output;
  signal: AbortSignal;
}

function writeStamped({ input, reader, slots, minter, output, signal }: Job): Promise<void> {
  const batches = slots.batches[Symbol.asyncIterator]();
  let { opening } = slots;
  let done = 0;
  let writing: Promise<void> | undefined;
  return withProgress(output, async (progress) => {
    try {
      for (; ; opening = '') {
        // Signals and network leases need the event loop, and input that is waiting may give it no turn.
        await setImmediate();
        const next = await orAbort(batches.next(), signal);
        if (next.done) break;
        const ids = await minter.idsFor(next.value.rows);
        const bytes = reader.bytesOf(opening + withIds(next.value, slots.before, ids));
        if (writing) await orAbort(writing, signal);
        if (bytes.length > 0) writing = output.write(bytes);
        // A failure is met at the next wait, and must not count as unhandled before then.
        writing?.catch(() => {});
        done += ids.length;
        progress?.update(done, input.size ? reader.bytesRead / input.size : undefined);
      }
      if (writing) await orAbort(writing, signal);
      if (done === 0) slots.doubts.push('The input has no rows.');
    } catch (error) {
      await writing?.then(() => output.write(reader.bytesOf(failureMark))).catch(() => {});
      throw error;
    }
    await orAbort(output.finish(), signal);
  });
}

// What `stamp --time-column` adds: the rules for the rows' times, and a backfill to mint by them.

import { openBackfill } from '../backfill/backfill.js';
import { checkChoice, invalidOption } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import { tell } from '../files/io/output.js';
import { InputError, inFile } from '../files/messages.js';
import { checkTimes, type Job, type Minter } from '../files/stamping/job.js';
import { checkUnused, type Period, type WorkerUse } from '../files/stamping/kept-ids.js';
import { TimeFormat } from '../files/stamping/time-formats.js';
import { TimeReader, type TimeRules } from '../files/stamping/times.js';
import { Zone } from '../files/stamping/zone.js';
import { storeKindOf } from '../lease/lease.js';
import type { help } from './commands/stamp.js';
import type { FlagValues } from './flags.js';
import { layoutOf, timeArgument } from './layout-flags.js';
import { fieldsOf, leaseFromFlags, namesStore, tellWarning, workerIdChoiceOf } from './pool-flags.js';

type BackfillValues = FlagValues<typeof help>;

const maxShiftMs = 1000;

/** Gives each job its reader of times, and checks the files. The result opens one backfill for them all. */
export async function planBackfill(values: BackfillValues, jobs: Job[]): Promise<() => Promise<Minter>> {
  // A backfill can repeat IDs that were minted years ago on another machine.
  if (!namesStore(values)) {
    throw invalidOption(
      '--time-column mints IDs of the past, which only the store of the live pools can keep apart from theirs. Set ' +
        "FLAKEPOOL_STORE or --store to that store's URL. If no other machine has ever minted these IDs, give " +
        '"--store host:".',
    );
  }
  const rules = timeRulesOf(values);
  const use = { layout: rules.layout, fields: fieldsOf(values.field ?? [], rules.layout), periods: new Map() };
  for (const job of jobs) {
    const { name, size } = job.input;
    job.use = use;
    job.times = new TimeReader(rules);
    if (size !== undefined) {
      if (process.stderr.isTTY) tell(`checking the times in ${name}`);
      await checkTimes(job).catch((error) => {
        throw jobs.length > 1 ? inFile(name, error) : error;
      });
    } else if (!values.from || !values.to) {
      throw invalidOption(
        `${name} can be read only once, so its span of time cannot be found first. Add --from and --to, or give a file's name.`,
      );
    }
  }
  // The last rows need room to move to later ticks, as any others do.
  const { found, from = found.from, to = Math.min(found.to + maxShiftMs, Date.now()) } = rules;
  return () => backfillMinter(values, use, { from, to });
}

export function timeRulesOf(values: BackfillValues): TimeRules {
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
  const readers = { format: format ? new TimeFormat(format) : undefined, zone: zone ? new Zone(zone) : undefined };
  const found = { from: Number.POSITIVE_INFINITY, to: Number.NEGATIVE_INFINITY };
  return { layout, from: first, to: last, ...readers, unit: timeUnit, defaultMs, clamp, found };
}

/** Its `close` gives the span back, unless `keep` came first. */
async function backfillMinter(values: BackfillValues, use: WorkerUse, span: Period): Promise<Minter> {
  if (!Number.isFinite(span.from + span.to))
    throw new InputError('The input changed while it was read. Run the command again.');
  const { layout, fields } = use;
  const lease = leaseFromFlags(values, workerIdChoiceOf(values, layout, 1));
  // As dates, because an early time as a number would be suspected of counting seconds.
  const [from, to] = [new Date(span.from), new Date(span.to)];
  const options = { workerIds: lease, from, to, layout, fields, maxShiftMs, onWarning: tellWarning };
  const { backfill, keep, giveBack } = await openBackfill(options);
  const { at, workerIds } = backfill;
  if (process.stderr.isTTY) tell(`worker IDs ${workerIds}, taken from ${storeKindOf(lease).description}`);

  const mint: Minter['mint'] = async (slots, times = new Float64Array()) => {
    // A pipe is read only once, so its kept IDs become known batch by batch.
    checkUnused(use, workerIds, span);
    const ids = new BigUint64Array(times.length);
    let index = 0;
    try {
      for (; index < times.length; index++) ids[index] = at(times[index]);
    } catch (error) {
      if (!(error instanceof FlakepoolError && error.code === 'ERR_SEQUENCE_EXHAUSTED')) throw error;
      const isAtEnd = values.to !== undefined && times[index] + maxShiftMs > span.to;
      const room = isAtEnd ? ', or set --to a second after the latest row' : '';
      const time = slots.times[index] || '--default-time';
      const problem = `Too many rows have a time near ${time}. Take more worker IDs with --lease-count${room}.`;
      throw new FlakepoolError(error.code, `line ${slots.lines[index]}: ${problem}`, { cause: error });
    }
    return ids;
  };

  return { mint, keep, close: giveBack };
}

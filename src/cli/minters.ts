// Where the IDs of stamped rows come from: a pool, or a backfill.
import { openBackfill } from '../backfill/backfill.js';
import { FlakepoolError } from '../errors.js';
import { InputError } from '../files/messages.js';
import type { Minter } from '../files/stamping/job.js';
import { checkUnused, type Period, type WorkerUse } from '../files/stamping/kept-ids.js';
import { storeKindOf } from '../lease/lease.js';
import type { FlagValues } from './flags.js';
import { leaseFromFlags, poolFromFlags, type poolHelp, tell, tellWarning, workerIdChoiceOf } from './pool-flags.js';

type PoolFlagValues = FlagValues<typeof poolHelp> & { to?: string };

export const maxShiftMs = 1000;

export async function poolMinter(values: PoolFlagValues, signal: AbortSignal): Promise<Minter> {
  // Rows come too slowly for threads to earn their cost.
  const pool = await poolFromFlags({ threads: '0', ...values }, signal);
  return { mint: (slots) => pool.take(slots.idCount, { signal }), close: pool.close };
}

/** Its `close` gives the span back, unless `keep` came first. */
export async function backfillMinter(values: PoolFlagValues, use: WorkerUse, span: Period): Promise<Minter> {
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
    // Each time, since a pipe has had no first reading.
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

// Where the IDs of stamped rows come from: a pool, or a backfill.
import { orAbort } from '../../abort.js';
import { FlakepoolError, messageOf } from '../../errors.js';
import { createBackfill } from '../../index.js';
import type { FlagValues } from '../flags.js';
import { fieldsOf, openLease, openPool, type poolFlags, tell, workerIdChoiceOf } from '../pool-flags.js';
import type { Slot } from './slots.js';
import { type TimeRules, timeReader } from './times.js';

type PoolFlagValues = FlagValues<typeof poolFlags> & { to?: string };

export interface Minter {
  idsFor(slots: Slot[]): Promise<string[]>;
  close(): Promise<void>;
}

export const maxShiftMs = 1000;

export async function poolMinter(values: PoolFlagValues, signal: AbortSignal): Promise<Minter> {
  const { pool, close } = await openPool(values, signal);
  return { idsFor: (slots) => pool.takeStrings(slots.length, { signal }), close };
}

/** The span is spent as soon as this resolves, so whatever can be checked should be checked before. */
export async function backfillMinter(
  values: PoolFlagValues,
  rules: TimeRules & { from: number; to: number },
  signal: AbortSignal,
): Promise<Minter> {
  const { layout, from, to } = rules;
  const fields = fieldsOf(values.field ?? [], layout);
  const store = await orAbort(openLease(values, workerIdChoiceOf(values, layout, 1)), signal);
  const onWarning = (warning: unknown) => tell(`warning: ${messageOf(warning)}`);
  const taking = createBackfill({ workerIds: store.lease, from, to, layout, fields, maxShiftMs, onWarning });
  const { at, workerIds } = await orAbort(taking, signal).finally(() => store.close());
  if (process.stderr.isTTY) tell(`worker IDs ${workerIds}, taken from ${store.description}`);
  const timeOf = timeReader(rules);

  function idFor(slot: Slot): string {
    const ms = timeOf(slot);
    try {
      return at(ms).toString();
    } catch (error) {
      if (!(error instanceof FlakepoolError && error.code === 'ERR_SEQUENCE_EXHAUSTED')) throw error;
      const room = values.to !== undefined && ms + maxShiftMs > to ? ', or set --to a second after the latest row' : '';
      const problem = `Too many rows have a time near ${slot.time}. Take more worker IDs with --lease-count${room}.`;
      throw new FlakepoolError(error.code, `line ${slot.line}: ${problem}`, { cause: error });
    }
  }

  return { idsFor: async (slots) => slots.map(idFor), close: async () => {} };
}

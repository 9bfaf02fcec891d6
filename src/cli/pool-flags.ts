// The flags of every command that mints.

import { orAbort } from '../abort.js';
import { checkChoice, invalidOption, show } from '../checks.js';
import type { FlakepoolError } from '../errors.js';
import { tell } from '../files/io/output.js';
import { getPool, type IdPool, type Layout, type Lease, type LeaseOptions, storeLease } from '../index.js';
import { checkWorkerIds, localTtlMs, longestTtlMs, networkTtlMs, shortestTtlMs, storeKindOf } from '../lease/lease.js';
import { WorkerIdSet } from '../lease/worker-ids.js';
import { type FlagValues, integerFlag } from './flags.js';
import { layoutHelp, layoutOf } from './layout-flags.js';

type PoolFlagValues = FlagValues<typeof poolHelp>;

const defaultLeaseCount = 8;

export const storeHelp = `  --store URL          redis://, postgres://, mysql://, mongodb://, kubernetes: or
                       host:DIR (default: FLAKEPOOL_STORE, which is the place for
                       a password, or on a developer's machine a directory)
  --namespace NAME     the set of leases to use within the store
  --ttl-ms N           how far ahead a lease is kept (default ${localTtlMs}, or ${networkTtlMs}
                       over a network)
  --durable            Redis keeps every write, so do not wait after it restarts` as const;

export const poolHelp = `Pool options:
  --lease-count N      how many free worker IDs to lease (default ${defaultLeaseCount}); more mint faster
  --among IDS          lease only among these, such as 0-63
  --worker-ids IDS     lease exactly these instead, such as 0-3,8
${storeHelp}
  --threads N          threads that mint, or 0 for none (default: they start
                       under load)
${layoutHelp}
  --field NAME=VALUE   a value for another of the layout's fields; repeatable
  --on-exhausted HOW   when a tick's IDs run out: wait (default), borrow or throw` as const;

/** Resolves once the pool can mint. If it fails or is aborted, nothing is left open. */
export async function poolFromFlags(
  values: PoolFlagValues,
  signal: AbortSignal,
  onWarning = tellWarning,
): Promise<IdPool> {
  const layout = layoutOf(values);
  const { threads, 'on-exhausted': onExhausted = 'wait' } = values;
  const leaseOptions = workerIdChoiceOf(values, layout);
  const options = {
    layout,
    fields: fieldsOf(values.field ?? [], layout),
    threads: threads === undefined ? undefined : integerFlag('--threads', threads, 0, leaseOptions.count),
    onExhausted: checkChoice('--on-exhausted', onExhausted, ['wait', 'borrow', 'throw'] as const),
    onWarning,
  };
  const workerIds = leaseFromFlags(values, leaseOptions);
  // Unlike `createPool`, this gives a pool that can be closed while it waits for its lease.
  const pool = getPool({ ...options, name: 'command line', workerIds });
  try {
    await orAbort(pool.ready(), signal);
  } catch (error) {
    // The first error is the one that explains.
    await pool.close().catch(() => {});
    throw error;
  }
  const { description, caution } = storeKindOf(workerIds);
  if (namesStore(values)) {
    if (process.stderr.isTTY) tell(`worker IDs ${WorkerIdSet.of(pool.workerIds)}, leased from ${description}`);
  } else if (!caution?.()) {
    // The pool's own warning says as much.
    tell(`these IDs are unique only among the users of ${description}; FLAKEPOOL_STORE names another store`);
  }
  return pool;
}

export function tellWarning({ message, code, reason }: FlakepoolError): void {
  tell(`warning: ${message} (${reason ? `${code}, ${reason}` : code})`);
}

type WorkerIdChoice = Pick<LeaseOptions, 'count' | 'among'>;

type StoreFlagValues = FlagValues<typeof storeHelp>;

export const namesStore = ({ store = process.env.FLAKEPOOL_STORE }: StoreFlagValues) => store !== undefined;

export function leaseFromFlags(values: StoreFlagValues, choice: WorkerIdChoice = {}): Lease {
  const { store: url, namespace, 'ttl-ms': ttl, durable } = values;
  const ttlMs = ttl === undefined ? undefined : integerFlag('--ttl-ms', ttl, shortestTtlMs, longestTtlMs);
  return storeLease({ ...choice, url, namespace, ttlMs, durable });
}

export function workerIdChoiceOf(
  values: PoolFlagValues,
  layout: Layout,
  defaultCount = defaultLeaseCount,
): WorkerIdChoice & { count: number } {
  const { 'worker-ids': exact, 'lease-count': count, among } = values;
  const inLayout = 2 ** (layout.bits.worker ?? 0);
  const countOf = (flag: string, list: string) => checkWorkerIds(flag, list, layout, Number.POSITIVE_INFINITY).size;
  if (exact !== undefined) {
    if (count === undefined && among === undefined) return { count: countOf('--worker-ids', exact), among: exact };
    throw invalidOption('--worker-ids names the exact worker IDs, so leave out --lease-count and --among.');
  }
  const most = among === undefined ? inLayout : countOf('--among', among);
  if (count === undefined) return { count: Math.min(defaultCount, most), among };
  return { count: integerFlag('--lease-count', count, 1, most), among };
}

export function fieldsOf(assignments: string[], layout: Layout): Record<string, number> {
  const names = Object.keys(layout.bits).filter((name) => !['timestamp', 'worker', 'sequence'].includes(name));
  const fields: Record<string, number> = {};
  for (const assignment of assignments) {
    const [, name = '', value = ''] = /^([^=]+)=(.*)$/.exec(assignment) ?? [];
    if (!names.includes(name) || name in fields) {
      const wanted =
        names.length > 0 ? `takes ${names.map((known) => `${known}=N`).join(', ')} once` : 'has no field to set';
      throw invalidOption(`--field ${show(assignment)} does not fit the layout, which ${wanted}.`);
    }
    fields[name] = integerFlag(`--field ${name}`, value, 0, 2 ** layout.bits[name] - 1);
  }
  const missing = names.find((name) => !(name in fields));
  if (missing) throw invalidOption(`The layout needs a value for ${missing}. Add --field ${missing}=N.`);
  return fields;
}

import { checkInteger, checkOptions, invalidOption, show } from '../checks.js';
import type { FlakepoolError } from '../errors.js';
import type { Layout } from '../layout/layout.js';
import { isLease, type Lease, type LeasePlan, mostWorkerIds, planLease } from '../lease/lease.js';
import { hostLease } from '../lease/stores/host.js';
import { type WorkerIdList, WorkerIdSet } from '../lease/worker-ids.js';
import { checkMintOptions, longestMs, type MintOptions, mintOptionNames } from '../sequence/options.js';
import { runLengthOf } from '../sequence/sequencer.js';
import type { Settings } from './memory/control.js';

export interface PoolOptions<Field extends string = string> extends MintOptions<Field> {
  /** A lease such as `hostLease({ count: 4 })`, or exact IDs (`[7]`, `'0-31'`), which mean a host lease of those. */
  workerIds: Lease | WorkerIdList;
  /** At most one for each worker ID. Default: 2. */
  threads?: number;
  /** How many IDs each thread's ring holds. Default: a few ticks' worth. */
  ringSize?: number;
  /** How long after the end of its tick an ID may be handed out. Default: 100. */
  maxAgeMs?: number;
  /** Told of clock steps, replaced threads and lease trouble. Default: `process.emitWarning`. */
  onWarning?: (warning: FlakepoolError) => void;
}

export const poolOptionNames = ['workerIds', ...mintOptionNames, 'threads', 'ringSize', 'maxAgeMs', 'onWarning'];

export interface PoolPlan {
  readonly layout: Layout;
  readonly lease: LeasePlan;
  readonly settings: Settings;
  readonly onWarning: (warning: FlakepoolError) => void;
}

const mostThreads = 64;
const largestRing = 2 ** 24;
// Larger rings measured no faster.
const largestDefaultRing = 2 ** 18;
const smallestDefaultRing = 2 ** 16;

export const emitWarning = (warning: FlakepoolError) => process.emitWarning(warning);

export function planPool(where: string, options: PoolOptions, known = poolOptionNames): PoolPlan {
  if (options === undefined) throw noWorkerIds();
  checkOptions(where, options, known);
  const { layout, ...mintSettings } = checkMintOptions(options);
  checkOrder(layout);
  const lease = planLease(leaseFrom(options.workerIds), layout);

  const { threads = Math.min(2, lease.count), maxAgeMs = 100, onWarning = emitWarning } = options;
  const advice = `Each thread needs a worker ID of its own, and the pool has ${lease.count}.`;
  checkInteger('threads', threads, 1, Math.min(lease.count, mostThreads), advice);
  const fourTicks = 4 * Math.ceil(lease.count / threads) * runLengthOf(layout);
  const { ringSize = Math.min(Math.max(fourTicks, smallestDefaultRing), largestDefaultRing) } = options;
  if (typeof onWarning !== 'function') throw invalidOption(`onWarning must be a function, not ${show(onWarning)}.`);

  const settings: Settings = {
    ...mintSettings,
    geometry: { epoch: layout.epoch, tickMs: layout.tickMs, bits: layout.bits },
    workerCount: lease.count,
    threads,
    ringSize: checkInteger('ringSize', ringSize, 1, largestRing),
    maxAgeMs: checkInteger('maxAgeMs', maxAgeMs, 10, longestMs),
  };
  return { layout, lease, settings, onWarning };
}

function checkOrder({ bits }: Layout): void {
  const names = Object.keys(bits);
  if (names[0] === 'timestamp' && names.at(-1) === 'sequence') return;
  throw invalidOption(
    `A pool needs timestamp highest and sequence lowest, and this layout is ${names.join(', ')}. Choose another layout; ` +
      'only createGenerator mints in any.',
  );
}

function leaseFrom(workerIds: unknown): Lease {
  if (isLease(workerIds)) return workerIds;
  if (workerIds === undefined) throw noWorkerIds();
  if (typeof workerIds === 'number') {
    throw invalidOption(
      `workerIds: ${workerIds} could be an ID or a count. Write [${workerIds}] for that one worker ID, or ` +
        `hostLease({ count: ${workerIds} }) for that many.`,
    );
  }
  if (typeof workerIds !== 'string' && !Array.isArray(workerIds)) throw noWorkerIds(`cannot be ${show(workerIds)}`);
  const { size } = WorkerIdSet.parse('workerIds', workerIds);
  if (size > mostWorkerIds) throw invalidOption(`workerIds lists ${size} IDs. List at most ${mostWorkerIds}.`);
  return hostLease({ among: workerIds, count: size });
}

function noWorkerIds(problem = 'is required'): FlakepoolError {
  return invalidOption(
    `workerIds ${problem}. Choose hostLease({ count: 4 }) for one machine, redisLease(client) or ` +
      "postgresLease(pgPool) for several, or IDs that no other machine uses, such as [7] or '0-31'.",
  );
}

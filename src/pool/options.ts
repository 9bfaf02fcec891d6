import { checkInteger, checkOptions, invalidOption } from '../checks.js';
import type { FlakepoolError } from '../errors.js';
import type { Layout } from '../layout/layout.js';
import { type Lease, type LeasePlan, planLease } from '../lease/lease.js';
import { checkLeasable, leaseFrom } from '../lease/lease-option.js';
import { storeLease } from '../lease/stores/url/store-lease.js';
import type { WorkerIdList } from '../lease/worker-ids.js';
import { checkMintOptions, longestMs, type MintOptions, mintOptionNames } from '../sequence/options.js';
import { runLengthOf } from '../sequence/sequencer.js';
import { checkOnWarning } from '../warnings.js';
import { addressSpaceLeft } from './address-space.js';
import type { Settings } from './memory/control.js';

export interface PoolOptions<Field extends string = string> extends MintOptions<Field> {
  /** A lease, or exact IDs (`[7]`, `'0-31'`). Default: `storeLease()`, which reads `FLAKEPOOL_STORE`. */
  workerIds?: Lease | WorkerIdList;
  /** How many start with the pool, at most one for each worker ID. 0: never any. Default: two, under load. */
  threads?: number;
  /** How many IDs each thread's ring holds. Default: a few ticks' worth. */
  ringSize?: number;
  /** How long after the end of its tick an ID may be handed out under load. 0 does without threads. Default: 100. */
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
const largestDefaultRing = 2 ** 19;
const smallestDefaultRing = 2 ** 16;
// Under a lower ceiling, plain stores cost little, and the address space that WebAssembly needs would buy nothing.
const lowestVectorCeilingPerMs = 2 ** 17;

export function planPool(where: string, options: PoolOptions, known = poolOptionNames): PoolPlan {
  checkOptions(where, options, known);
  const { layout, ...mintSettings } = checkMintOptions(options);
  checkLeasable(layout, 'A pool');
  const { workerIds = storeLease() } = options;
  const lease = planLease(leaseFrom(workerIds, layout, mintSettings.fields), layout);

  const maxAgeMs = checkMaxAge(options);
  const { threads = maxAgeMs === 0 ? 0 : undefined } = options;
  const advice = `Each thread needs a worker ID of its own, and the pool has ${lease.count}.`;
  if (threads !== undefined) checkInteger('threads', threads, 0, Math.min(lease.count, mostThreads), advice);
  const slices = Math.max(threads ?? Math.min(2, lease.count), 1);
  const fourTicks = 4 * Math.ceil(lease.count / slices) * runLengthOf(layout);
  const { ringSize = Math.min(Math.max(fourTicks, smallestDefaultRing), largestDefaultRing) } = options;
  const ceilingPerMs = (lease.count * runLengthOf(layout)) / layout.tickMs;
  const onWarning = checkOnWarning(options.onWarning);

  const settings: Settings = {
    ...mintSettings,
    geometry: { epoch: layout.epoch, tickMs: layout.tickMs, bits: layout.bits },
    workerCount: lease.count,
    ttlMs: lease.ttlMs,
    slices,
    threadsStart: threads === undefined ? 'under load' : threads === 0 ? 'never' : 'with the pool',
    ringSize: checkInteger('ringSize', ringSize, 1, largestRing),
    // Under a limit, vector memory could fit and leave no room for a thread, or for the application.
    vectors: ceilingPerMs >= lowestVectorCeilingPerMs && addressSpaceLeft() === Number.POSITIVE_INFINITY,
    maxAgeMs,
  };
  return { layout, lease, settings, onWarning };
}

function checkMaxAge({ maxAgeMs = 100, threads }: PoolOptions): number {
  if (maxAgeMs !== 0) return checkInteger('maxAgeMs', maxAgeMs, 10, longestMs, 'Or give 0, for the present tick only.');
  if (typeof threads !== 'number' || threads <= 0) return 0;
  throw invalidOption(
    `maxAgeMs: 0 cannot have threads: ${threads}, since threads mint IDs before they are wanted. Leave threads out, ` +
      'or raise maxAgeMs to 10 or more.',
  );
}

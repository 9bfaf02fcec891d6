import { checkOptions } from '../../checks.js';
import type { FlakepoolError } from '../../errors.js';
import { checkMintOptions, type MintOptions } from '../../sequence/options.js';
import { checkWorkerIds, isLease, type Lease, networkTtlMs, planLease } from '../lease.js';
import { checkLeasable } from '../lease-option.js';
import { checkReservationName, newReservationOwner } from '../protocol/reservation-owner.js';
import { runSteps } from '../protocol/steps.js';
import { wrongClient } from '../protocol/store-errors.js';
import type { WorkerIdList } from '../worker-ids.js';
import { ReservationClaim } from './reservation.js';
import { openForJob, termsOf } from './setup.js';

export interface ReserveOptions<Field extends string = string> extends Pick<MintOptions<Field>, 'layout' | 'fields'> {
  /** Who will use the worker IDs, in up to 64 bytes. */
  name: string;
  /** Told of a wait. Default: `process.emitWarning`. */
  onWarning?: (warning: FlakepoolError) => void;
}

export interface Reservation {
  /** In ascending order. */
  readonly workerIds: readonly number[];
  /** Those that this call reserved and that no pool, backfill or reservation of the namespace had used before. */
  readonly neverUsed: readonly number[];
}

/**
 * Keeps pools and backfills off worker IDs that something else mints with, until `flakepool leases clear`. It waits
 * until they are free, as a pool would, and reserves all or none. The lease's `among` and `count` play no part.
 */
export async function reserveWorkerIds<Field extends string>(
  lease: Lease,
  workerIds: WorkerIdList,
  options: ReserveOptions<Field>,
): Promise<Reservation> {
  if (!isLease(lease))
    throw wrongClient('reserveWorkerIds', 'a lease, such as storeLease() or redisLease(client)', lease);
  checkOptions('reserveWorkerIds', options, ['name', 'layout', 'fields', 'onWarning']);
  const name = checkReservationName('name', options.name);
  const { layout, ...minting } = checkMintOptions(options);
  checkLeasable(layout, 'A reservation');
  const among = checkWorkerIds('workerIds', workerIds, layout);
  const plan = planLease(lease, layout);
  const contact = openForJob(plan, layout, options.onWarning);
  const claim = new ReservationClaim({
    ...termsOf(plan, layout, minting),
    name,
    among,
    contact,
    holdMs: Math.max(plan.ttlMs, networkTtlMs),
    newOwner: (takenAtMs) => newReservationOwner(name, takenAtMs),
  });
  const neverUsed = await runSteps(claim.run()).finally(() => contact.store.close?.());
  return { workerIds: among.members(), neverUsed };
}

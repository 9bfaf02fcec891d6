// Frees worker IDs before their bounds have passed, and so ends reservations too.
//
// It is the one claim that may lower a bound that it found. A bound comes down to the present and no further: a
// backfill would take a lower one, or none, for a past that was never used.
import { hostname } from 'node:os';
import { FlakepoolError } from '../../errors.js';
import { isoOf } from '../../layout/time.js';
import { Claim, type FloorOf } from '../protocol/claim.js';
import { newOwner, parseOwner } from '../protocol/owner.js';
import { linkOf, parseReservationOwner, reservedFor } from '../protocol/reservation-owner.js';
import { describeLongLeases } from '../protocol/shortage.js';
import { type Candidate, describeSlots } from '../protocol/slots.js';
import type { Steps } from '../protocol/steps.js';
import type { StoreContact } from '../protocol/store-contact.js';
import { renewsWithinMs, shortWatchMs, watch } from './watch.js';

/** A token without terms and a bound further off than this is taken for a wrong clock, not for a long lease. */
const longestGuessedTtlMs = 120_000;

/** Clears the records as they were `found`, unless one changes within `watchMs`. Gives the latest bound that it leaves. */
export function* clear(
  contact: StoreContact,
  found: readonly Candidate[],
  watchMs: number,
  owner: string,
): Steps<number> {
  const { changed, last } = yield* watch(contact, found, watchMs, 1);
  if (changed.length > 0) throw inUse(changed, 'Nothing was cleared.');

  const { localMs, storeTimeMs = localMs } = last;
  const floorOf: FloorOf = (record) => {
    const reservation = parseReservationOwner(record?.owner);
    // What was minted under a reservation, or before it, may have gone by a clock that is ahead of the store's.
    return reservation ? Math.max(storeTimeMs, localMs, reservation.takenAtMs) : storeTimeMs;
  };
  const due = found.filter(({ record }) => record && record.boundMs > floorOf(record));
  const claim = new Claim(contact, owner, floorOf);
  // The take already lowers the bounds, so a crash before the release leaves the records free.
  const lost = yield* claim.take(due, storeTimeMs);
  yield* claim.release();
  if (lost.length > 0) throw inUse(lost, claim.won.length > 0 ? 'The others were cleared.' : 'Nothing was cleared.');
  return Math.max(storeTimeMs, ...claim.won.map(({ floorMs }) => floorMs));
}

/** Silence does not show that these are out of use, so only an operator who insists may clear them. */
export function checkClearable(found: readonly Candidate[]): void {
  const long = found.filter(({ record }) => parseOwner(record?.owner)?.terms?.mayBeLong);
  if (long.length > 0)
    throw new FlakepoolError('ERR_WORKER_IDS_TAKEN', `${describeLongLeases(long)} Nothing was cleared.`);
  const closed = found.filter(({ record }) => linkOf(record));
  if (closed.length > 0) throw inAnotherStore(closed);
}

/** For how long a record must stay as it is before it is cleared. `usualTtlMs` is for a token that states none. */
export function watchMsBeforeClearing({ workerId, record }: Candidate, nowMs: number, usualTtlMs: number): number {
  if (!record?.owner || reservedFor(record)) return 0;
  const holder = parseOwner(record.owner);
  const leftMs = record.boundMs - nowMs;
  const ttlMs = holder?.terms?.ttlMs ?? (leftMs <= longestGuessedTtlMs ? Math.max(usualTtlMs, leftMs) : undefined);
  if (ttlMs !== undefined && renewsWithinMs(ttlMs) <= shortWatchMs) return renewsWithinMs(ttlMs);
  // The next renewal may be far off. On this host, the holder's process can be looked for instead.
  if (holder && holder.host === parseOwner(newOwner())?.host) {
    if (holder.pid !== process.pid && isRunning(holder.pid)) throw stillRunning(workerId, holder.pid, record.boundMs);
    return renewsWithinMs(usualTtlMs);
  }
  return Math.min(renewsWithinMs(ttlMs ?? usualTtlMs), leftMs);
}

function isRunning(pid: number): boolean {
  try {
    // Signal 0 sends nothing.
    return process.kill(pid, 0);
  } catch (error) {
    return Object(error).code === 'EPERM';
  }
}

function inAnotherStore(closed: readonly Candidate[]): FlakepoolError {
  return new FlakepoolError(
    'ERR_WORKER_IDS_TAKEN',
    `A move has given worker IDs ${describeSlots(closed)} to another store, whose pools may be minting with them. ` +
      'Nothing was cleared. To use them here, move them back with flakepool leases move, or finish that move.',
  );
}

function stillRunning(workerId: number, pid: number, boundMs: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_WORKER_IDS_TAKEN',
    `Worker ID ${workerId} is leased until ${isoOf(boundMs)} to process ${pid}, which is running on this host ` +
      `(${hostname()}) and may be renewing it. Nothing was cleared. Stop that process, or if it is not the holder, ` +
      'clear from another host or container.',
  );
}

function inUse(candidates: readonly Candidate[], outcome: string): FlakepoolError {
  const owner = candidates[0].record?.owner;
  return new FlakepoolError(
    'ERR_WORKER_IDS_TAKEN',
    `The lease on worker IDs ${describeSlots(candidates)} is being renewed, or has just changed hands. ${outcome} ` +
      `${owner ? `Stop its holder, ${owner} (host_pid_token), then` : 'List the leases, then'} try again.`,
  );
}

// Why a pool is giving no IDs, as far as shared memory shows it to any thread.
import { FlakepoolError } from '../errors.js';
import { isoOf } from '../layout/time.js';
import type { Control } from './memory/control.js';

/** For a blocking call on the dispatcher's thread, when only the event loop could bring a lease. */
export function leaseNeedsEventLoop(control: Control): FlakepoolError {
  const advice =
    'A blocking call cannot wait for a network store: await pool.ready() first, or use nextAsync() or take().';
  return leaseExpired(control, advice);
}

/** For a wait for `tick` that has reached its limit. */
export function gaveUp(control: Control, tick: number, waitedMs: number): FlakepoolError {
  const waited = `The call waited ${waitedMs} ms`;
  if (!control.grant.covers(tick)) return noLease(control, `${waited} for a lease.`);
  return new FlakepoolError(
    'ERR_TIMEOUT',
    `${waited} without getting an ID. If other calls took them all, lease more worker IDs or raise timeoutMs.`,
  );
}

/** `situation` is a sentence that says how the want of a lease showed itself. */
export function noLease(control: Control, situation: string): FlakepoolError {
  const trouble = control.leaseError.read();
  const neverLeased = control.grant.generation() === 0;
  if (trouble && (neverLeased || trouble.outlook === 'lasting' || trouble.error.code === 'ERR_WORKER_IDS_TAKEN')) {
    return trouble.error;
  }
  if (!neverLeased) {
    const slowStore = trouble ? '' : 'the store takes longer than ttlMs to answer, or ';
    const advice = `If that fails too, check whether ${slowStore}the pool's own thread has ended or is blocked.`;
    return leaseExpired(control, `${situation} Call again later. ${advice}`);
  }
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `${situation} The lease store has not answered yet. If that lasts, check that it is up.`,
  );
}

function leaseExpired(control: Control, advice: string): FlakepoolError {
  const reason = control.leaseError.read()?.error.message;
  return new FlakepoolError('ERR_LEASE_EXPIRED', [describeLease(control), reason, advice].filter(Boolean).join(' '));
}

function describeLease(control: Control): string {
  const [boundMs, nowMs] = [control.grant.storedBoundMs(), control.nowMs()];
  if (!Number.isFinite(boundMs)) return 'The pool holds no lease.';
  if (boundMs < nowMs) return `The lease ended at ${isoOf(boundMs)}.`;
  if (boundMs === control.grant.boundMs()) return `Borrowing has reached the end of the lease, ${isoOf(boundMs)}.`;
  return `The clock has jumped ahead to ${isoOf(nowMs)}, or the machine slept, and the store must confirm the time.`;
}

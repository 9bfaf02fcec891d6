// Why a pool is giving no IDs, as far as shared memory shows it to any thread.
import { FlakepoolError } from '../errors.js';
import type { Trouble } from '../lease/holder-errors.js';
import { describeTime } from '../sequence/timeline.js';
import type { Control } from './memory/control.js';

export function poolClosed(): FlakepoolError {
  return new FlakepoolError('ERR_CLOSED', 'The pool is closed. Create another, or close this one later.');
}

/** For a blocking call on the dispatcher's thread, when only the event loop could bring a lease. */
export function leaseNeedsEventLoop(control: Control): FlakepoolError {
  const advice =
    'A blocking call cannot wait for a network store: await pool.ready() first, or use nextAsync() or take().';
  return noLease(control, advice);
}

/** Why no thread can start, if that is so. */
export function threadTrouble(control: Control): Trouble | undefined {
  return control.slices.every((slice) => slice.state() === 'failing') ? control.threadError.read() : undefined;
}

export function threadsNeedEventLoop(): FlakepoolError {
  return new FlakepoolError(
    'ERR_THREAD_START',
    "The pool's threads have died, and replacing them needs the event loop: await pool.ready(), then try again.",
  );
}

/** For a wait that has reached its limit. */
export function gaveUp(control: Control, nowTick: number, waitedMs: number): FlakepoolError {
  const waited = `The call waited ${waitedMs} ms`;
  if (!control.isLeased(nowTick)) {
    const trouble = control.leaseError.read()?.error;
    const neverLeased = control.grant.generation() === 0;
    if (trouble && (neverLeased || trouble.code === 'ERR_WORKER_IDS_TAKEN')) return trouble;
    if (!neverLeased) return noLease(control, `${waited}. Call again later, unless the pool's own thread has ended.`);
    return new FlakepoolError('ERR_LEASE_STORE', `${waited} for the lease store to answer. Check that it is up.`);
  }
  if (control.slices.every((slice) => slice.state() !== 'running')) {
    return new FlakepoolError(
      'ERR_THREAD_START',
      `${waited} for the pool's threads to start. If the machine is only slow, await pool.ready() first or raise ` +
        'timeoutMs; otherwise that call gives the reason.',
    );
  }
  return new FlakepoolError(
    'ERR_TIMEOUT',
    `${waited} without getting an ID. If other calls took them all, lease more worker IDs or raise timeoutMs. If ` +
      'the threads were killed during a blocking call, await pool.ready(), which lets them be replaced.',
  );
}

function noLease(control: Control, advice: string): FlakepoolError {
  const boundMs = control.grant.boundMs();
  const state = Number.isFinite(boundMs) ? `The lease ended at ${describeTime(boundMs)}.` : 'The pool holds no lease.';
  const reason = control.leaseError.read()?.error.message;
  return new FlakepoolError('ERR_LEASE_EXPIRED', [state, reason, advice].filter(Boolean).join(' '));
}

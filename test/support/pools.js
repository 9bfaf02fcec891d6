import { randomUUID } from 'node:crypto';
import { expect, onTestFinished } from 'vitest';
import { hostLease, layouts } from '../../dist/index.js';
import { openPool } from '../../dist/pool/pool.js';
import { scriptedClock } from './scripted-clock.js';

export const timeOf = (id) => layouts.snowflake.decode(id).timestamp;

/** A host lease that no other test competes for. */
export const ownLease = (options) => hostLease({ namespace: randomUUID(), ...options });

/** A ready pool that closes with the test. `warnings` collects what it warns of, and `threads` its live threads. */
export async function startPool(options = {}, clock = undefined) {
  const threads = watchThreads();
  const warnings = [];
  const pool = openPool(
    { workerIds: ownLease(), onWarning: (warning) => warnings.push(warning), ...options },
    clock?.cells,
  );
  onTestFinished(pool.close);
  await pool.ready();
  return { pool, warnings, threads };
}

export async function frozenPool(options) {
  const clock = scriptedClock();
  clock.freeze();
  return { clock, ...(await startPool(options, clock)) };
}

/** The threads that start during the test and have not exited. */
export function watchThreads(onStart = () => {}) {
  const threads = new Set();
  const listener = (thread) => {
    threads.add(thread);
    thread.once('exit', () => threads.delete(thread));
    onStart(thread);
  };
  process.on('worker', listener);
  onTestFinished(() => void process.off('worker', listener));
  return threads;
}

/** Matches a `FlakepoolError`. */
export const coded = (code, message = /./) =>
  expect.objectContaining({ name: 'FlakepoolError', code, message: expect.stringMatching(message) });

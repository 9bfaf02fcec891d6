// Pools on a scripted clock, and how to bring them to their first renewals without waiting for them.
import { setTimeout as sleep } from 'node:timers/promises';
import { openPool } from '../../dist/pool/pool.js';
import { eventually } from '../support/load.js';
import { scriptedClock } from '../support/scripted-clock.js';

export const minuteMs = 60_000;
export const dayMs = 86_400_000;

export async function scriptedPool(own, options, clock = scriptedClock(), open = openPool) {
  const warnings = [];
  const pool = own(open({ threads: 0, onWarning: (warning) => warnings.push(warning), ...options }, clock.cells));
  await pool.ready();
  const leftMs = () => pool.stats().leaseEndsAt - clock.now();
  /** Lets time go by, and waits for the renewal that is then overdue. */
  async function renewAfter(ms = 7600) {
    const before = pool.stats().leaseEndsAt;
    clock.pass(ms);
    await pool.ready();
    await eventually(() => pool.stats().leaseEndsAt > before);
    await sleep(5);
  }
  async function lengthen() {
    while (leftMs() < 5 * minuteMs) await renewAfter();
  }
  return { pool, clock, warnings, leftMs, renewAfter, lengthen };
}

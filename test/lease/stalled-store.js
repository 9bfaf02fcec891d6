// What pools do to a server that takes their requests and finishes none.
import { setTimeout as sleep } from 'node:timers/promises';
import { createPool } from '../../dist/index.js';
import { eventually } from '../support/load.js';

const pools = 3;
/** Over twice the longest that a store lets a call take, so whatever a call leaves behind has piled up. */
const stallMs = 12_000;

/**
 * Gives the most connections that the server had for each pool, once all have renewed again. The lease is short, so
 * that a pool asks again as often as one ever does.
 */
export async function mostConnectionsWhileStalled({ makeLease, stall, resume, count }) {
  const start = () =>
    createPool({ workerIds: makeLease({ ttlMs: 1500, count: 4 }), timeoutMs: 30_000, onWarning() {} });
  const running = await Promise.all(Array.from({ length: pools }, start));
  try {
    await stall();
    let most = 0;
    for (const endMs = Date.now() + stallMs; Date.now() < endMs; await sleep(200)) most = Math.max(most, await count());
    const hasLease = (pool) => pool.stats().leaseEndsAt > Date.now();
    if (running.some(hasLease)) throw new Error('The stall held up no renewal.');
    await resume();
    await eventually(() => running.every(hasLease));
    return most / pools;
  } finally {
    await Promise.all(running.map((pool) => pool.close()));
  }
}

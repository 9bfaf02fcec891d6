// When a lease is renewed.

/**
 * The one rule: a lease is due when a third of it has gone. `frontMs` is the later of the clock and the last tick
 * minted. The result is negative once it is due.
 */
export function renewalDueInMs(boundMs: number, frontMs: number, ttlMs: number): number {
  return boundMs - frontMs - (ttlMs * 2) / 3;
}

/** It has been due for so long that the holder's timer cannot be running, and a caller has to see to it. */
export function isRenewalOverdue(boundMs: number, frontMs: number, ttlMs: number): boolean {
  return renewalDueInMs(boundMs, frontMs, ttlMs) < -ttlMs / 6;
}

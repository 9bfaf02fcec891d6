// The minting that a holder governs, and when its lease is renewed.
//
// A lease has a stored bound, and a bound for minting that is never later. They differ only in a long lease, whose
// bound for minting stays `ttlMs` ahead of the clock, so that a clock which jumps cannot put a wrong time in an ID.
import type { Grant, SharedGrant } from './grant.js';

export interface Mint {
  readonly grant: SharedGrant;
  /** The later of `nowMs` and the last tick minted. */
  frontMs(nowMs: number): number;
  highestTick(): number;
  /** While the grant is sealed, forgets every tick that was minted. */
  startOver(): void;
  /** Wakes whatever waits for the grant. */
  alertAll(): void;
}

export function openGrant(mint: Mint, grant: Grant): void {
  // A worker ID may have moved to a slice whose position is lower, and the store may have forgotten its ticks.
  mint.grant.open({ ...grant, firstTick: Math.max(grant.firstTick, mint.highestTick() + 1) });
  mint.alertAll();
}

/** A renewal is due a third of `ttlMs` after the last, however long the lease. The result is negative once it is due. */
export function renewalDueInMs(renewedBoundMs: number, frontMs: number, ttlMs: number): number {
  return renewedBoundMs - frontMs - (ttlMs * 2) / 3;
}

/** A renewal has been due for so long that the holder's timer cannot be running, or the store is failing. */
export function isRenewalOverdue(renewedBoundMs: number, frontMs: number, ttlMs: number): boolean {
  return renewalDueInMs(renewedBoundMs, frontMs, ttlMs) < -ttlMs / 6;
}

// The minting that a holder governs, and when its lease is renewed.
//
// A lease has a stored bound, and a bound for minting that is never later. They differ only in a long lease, whose
// bound for minting stays `ttlMs` ahead of the clock, so that a clock which jumps cannot put a wrong time in an ID.

/** One take's right to mint. */
export interface Grant {
  readonly owner: string;
  /** In ascending order. */
  readonly workerIds: readonly number[];
  readonly firstTick: number;
  readonly boundMs: number;
}

export interface Mint {
  open(grant: Grant): void;
  /** Takes a renewal's bound for minting, and the bound that the store acknowledged. */
  extend(boundMs: number, storedBoundMs: number): void;
  /** Says how far the right time is ahead of monotonic time. While the clock agrees, readers use up a long lease. */
  trustClock(offsetMs: number): void;
  /** For how long the lease had lapsed when it was last extended, by anyone. Gives 0 the second time. */
  collectLapseMs(): number;
  /** The bound for minting. */
  boundMs(): number;
  storedBoundMs(): number;
  /** The bound for minting as the last renewal left it. */
  renewedBoundMs(): number;
  /** The later of `nowMs` and the last tick minted. */
  frontMs(nowMs: number): number;
  /** After this, no tick above `highestTick()` is published. */
  seal(): void;
  highestTick(): number;
  /** While sealed, forgets every tick that was minted. */
  startOver(): void;
}

/** A renewal is due a third of `ttlMs` after the last, however long the lease. The result is negative once it is due. */
export function renewalDueInMs(renewedBoundMs: number, frontMs: number, ttlMs: number): number {
  return renewedBoundMs - frontMs - (ttlMs * 2) / 3;
}

/** A renewal has been due for so long that the holder's timer cannot be running, or the store is failing. */
export function isRenewalOverdue(renewedBoundMs: number, frontMs: number, ttlMs: number): boolean {
  return renewalDueInMs(renewedBoundMs, frontMs, ttlMs) < -ttlMs / 6;
}

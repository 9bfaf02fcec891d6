// Keeps the pools and generators of one thread from minting with the same identity.
import { perThread } from '../per-thread.js';
import type { Clock } from './clock.js';
import { noTick, type Sequencer } from './sequencer.js';

interface RosterEntry {
  /** How many pools hold the identity, or are taking it. */
  pools: number;
  /** The last tick of any pool that held it. */
  poolTick: number;
  /** A generator has been made, or has minted, while no pool held the identity. */
  usedByGenerator: boolean;
  /** What the identity's generators share, once there is one. */
  generator?: { clock: Clock; sequencer: Sequencer };
}

export function blankEntry(): RosterEntry {
  return { pools: 0, poolTick: noTick, usedByGenerator: false };
}

/** The entries of one family of layouts. */
export class Roster {
  readonly #entries: Map<bigint, RosterEntry>;

  constructor(family: string) {
    this.#entries = perThread(`roster.${family}`, () => new Map());
  }

  entry(identity: bigint): RosterEntry {
    const entry = this.#entries.get(identity) ?? blankEntry();
    this.#entries.set(identity, entry);
    return entry;
  }

  hasGenerator(identity: bigint): boolean {
    return this.#entries.get(identity)?.usedByGenerator ?? false;
  }

  poolEnters(identity: bigint): void {
    this.entry(identity).pools++;
  }

  poolLeaves(identity: bigint, lastTick: number): void {
    const entry = this.entry(identity);
    entry.pools--;
    entry.poolTick = Math.max(entry.poolTick, lastTick);
  }
}

// Keeps the pools and generators of one thread from minting with the same identity.
import type { Geometry } from '../layout/geometry.js';
import { perThread } from '../per-thread.js';
import type { Clock } from './clock.js';
import { type FieldValues, familyOf, identitiesOf } from './identity.js';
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

type Roster = Map<bigint, RosterEntry>;

/** There is one for each family of layouts. */
export const rosterOf = (geometry: Geometry): Roster => perThread(`roster.${familyOf(geometry)}`, () => new Map());

export function entryIn(roster: Roster, identity: bigint): RosterEntry {
  const entry = roster.get(identity) ?? { pools: 0, poolTick: noTick, usedByGenerator: false };
  roster.set(identity, entry);
  return entry;
}

/** The roster as a pool or a backfill uses it, by worker ID. */
export function neighboursOf(geometry: Geometry, fields: FieldValues) {
  const [roster, identityOf] = [rosterOf(geometry), identitiesOf(geometry, fields)];
  return {
    uses: (workerId: number) => roster.get(identityOf(workerId))?.usedByGenerator ?? false,
    enter: (workerId: number) => void entryIn(roster, identityOf(workerId)).pools++,
    leave(workerId: number, lastTick: number): void {
      const entry = entryIn(roster, identityOf(workerId));
      entry.pools--;
      entry.poolTick = Math.max(entry.poolTick, lastTick);
    },
  };
}

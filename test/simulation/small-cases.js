// The cases of the exhaustive search, each with the depth and the number of faults that the tests go to.
import { backfill, move, pool, reservation, startMs, tickMs, ttlMs } from './claimants.js';

const released = { owner: null, boundMs: startMs - 2 * tickMs };
const closed = {
  owner: `reserved_${'e'.repeat(24)}1_in-another-store-${'e'.repeat(12)}`,
  boundMs: 253_402_300_799_999,
};
const oneStore = { records: [[released]], depth: 8, faults: 2 };
/** As a first run leaves two stores before it hands anything over. */
const twoStores = { records: [[released], [closed]], depth: 12, faults: 1 };

export const smallCases = {
  'two pools': { ...oneStore, claimants: [pool(), pool({ borrowedTicks: 3 })] },
  'a pool and a backfill': { ...oneStore, claimants: [pool(), backfill()], records: [[undefined]] },
  'a pool and a reservation': { ...oneStore, claimants: [reservation(), pool({ borrowedTicks: 1 })] },
  'two backfills, of which one is given back': { ...oneStore, claimants: [backfill({ givesBack: true }), backfill()] },
  'a backfill and a reservation': { ...oneStore, claimants: [reservation(), backfill()] },
  'two reservations': { ...oneStore, claimants: [reservation(), reservation()] },
  'a move and a pool on the old store': { ...twoStores, claimants: [pool({ borrowedTicks: 1 }), move()], depth: 11 },
  'a move and a pool on the new store': { ...twoStores, claimants: [pool({ store: 1 }), move()] },
  'a move and a backfill': { ...twoStores, claimants: [move(), backfill()] },
  'a move and a reservation': { ...twoStores, claimants: [reservation(), move()] },
  'two moves': { ...twoStores, claimants: [move(), move()] },
  'two moves in opposite directions': { ...twoStores, claimants: [move(), move({ from: 1 })] },
  // A pool that loses a race for one worker ID asks for the other under the same token. Only its own fast clock has
  // seen the other's lease end.
  'two pools and two worker IDs': {
    claimants: [pool({ aheadMs: 2 * ttlMs }), pool()],
    records: [[released, { owner: 'rival', boundMs: startMs + ttlMs + tickMs }]],
    depth: 8,
    faults: 1,
  },
};

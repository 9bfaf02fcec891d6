import type { Lab } from '../lab.js';
import * as peers from '../rate/peers.js';
import { duel, entrant, entrantsOf, race, ratioGoal } from '../rate/race.js';
import type { PoolCall } from '../rate/sources.js';
import type { Suite } from '../suite.js';

const pool = (call: PoolCall['call'], more?: Partial<PoolCall>) => entrant('pool', { call, workerIds: 32, ...more });
const peer = entrantsOf(peers);

// Small batches outrun the ceiling of 32 worker IDs.
const fill = (size: number) =>
  duel(
    `\`fill\` of ${size} / \`set(subarray)\``,
    pool('fill', { size, workerIds: 1024 }),
    entrant('subarray', size),
    0.25,
  );

// snowflake-uuid reaches the ceiling of its one worker ID, so no peer is faster without repeating IDs.
async function next(lab: Lab) {
  const best = peer('peer', { name: 'snowflake-uuid', workerIds: 1 });
  const [ours, read, theirs] = await race(lab, [pool('next'), entrant('read'), best]);
  return [
    ratioGoal('`next()` / an array read', ours, read, 0.5),
    ratioGoal('`next()` / snowflake-uuid', ours, theirs, 12),
  ];
}

async function nextString(lab: Lab) {
  const [ours, decimal, theirs] = await race(lab, [pool('nextString'), entrant('decimal'), peer('bestPeerAsText')]);
  return [
    ratioGoal('`nextString()` / `toString()`', ours, decimal, 1.2),
    ratioGoal('`nextString()` / snowflake-uuid as text', ours, theirs, 4),
  ];
}

export default {
  about: 'single IDs, small batches and text, each against the bare operation',
  dependsOnNode: true,
  rows: {
    next,
    'next-no-threads': duel(
      '`next()`, `threads: 0` / `Date.now()` and a read',
      pool('next', { threads: 0 }),
      entrant('clockAndRead'),
      0.7,
    ),
    'next-async': duel('`nextAsync()` / an awaited read', pool('nextAsync'), entrant('awaitedRead'), 0.7),
    'next-string': nextString,
    'take-strings': duel(
      '`takeStrings(1000)` / `toString()`',
      pool('takeStrings', { size: 1000 }),
      entrant('awaitedDecimals', 1000),
      1.2,
    ),
    'fill-17': fill(17),
    'fill-100': fill(100),
    'take-100': duel(
      '`take(100)` / an awaited new array',
      pool('take', { size: 100, workerIds: 1024 }),
      entrant('allocate', 100),
      0.7,
    ),
    base32: duel("`formatId(id, 'base32')` / `toString()`", entrant('formatId'), entrant('decimal'), 0.5),
    'layout-decode': duel('`layout.decode` / shifts and masks', entrant('decode'), entrant('shifts'), 0.7),
  },
} satisfies Suite;

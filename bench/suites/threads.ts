import type { Lab } from '../lab.js';
import { entrant, race, ratioOf } from '../rate/race.js';
import { percent, times, whole } from '../report/format.js';
import type { Suite } from '../suite.js';

const compare = (call: 'next' | 'fill', workerIds: number) => async (lab: Lab) => {
  const [threaded, alone] = await race(
    lab,
    [undefined, 0].map((threads) => entrant('pool', { call, workerIds, threads })),
  );
  const cells = {
    call: `\`${call}\``,
    'worker IDs': whole(workerIds),
    'rate with threads / without': times(ratioOf(threaded, alone)),
    'CPU with': percent(threaded.cpu, 0),
    'CPU without': percent(alone.cpu, 0),
  };
  return { cells, figures: { threaded, alone } };
};

export default {
  about: 'a default pool against one with threads: 0',
  rows: {
    'threads-next': compare('next', 32),
    'threads-ceiling': compare('fill', 32),
    'threads-fill': compare('fill', 1024),
  },
} satisfies Suite;

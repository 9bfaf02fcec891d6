import { readFileSync } from 'node:fs';
import type { Lab } from '../lab.js';
import * as peers from '../rate/peers.js';
import { type Entrant, entrant, entrantsOf, race } from '../rate/race.js';
import { type Bar, barChart } from '../report/chart.js';
import { millions, percent } from '../report/format.js';
import type { Suite } from '../suite.js';

const compare = (name: string, entrantWith: (workerIds: number) => Entrant) => async (lab: Lab) => {
  const [one] = await race(lab, [entrantWith(1)]);
  const [many] = await race(lab, [entrantWith(32)]);
  const cells = {
    '': name,
    'IDs/s, 1 worker ID': millions(one.rate),
    duplicates: percent(one.check ? one.check.duplicates / one.check.checked : 0),
    'IDs/s, 32 worker IDs': millions(many.rate),
    'duplicates there': many.check?.duplicates ? percent(many.check.duplicates / many.check.checked) : '',
  };
  return { cells, figures: { name, rate: many.rate, isOurs: name.startsWith('flakepool'), one, many } };
};

function peerRow(name: peers.PeerName) {
  const { version } = JSON.parse(
    readFileSync(new URL(`../../../node_modules/${name}/package.json`, import.meta.url), 'utf8'),
  );
  return [name, compare(`${name} ${version}`, (workerIds) => entrantsOf(peers)('peer', { name, workerIds }))];
}

export default {
  about: 'other libraries, one ID at a time',
  rows: {
    flakepool: compare('flakepool next()', (workerIds) => entrant('pool', { call: 'next', workerIds })),
    ...Object.fromEntries(peers.peerNames.map(peerRow)),
  },
  chart: (lines) =>
    barChart(
      'IDs a second, one at a time, with 32 worker IDs',
      lines.map(({ figures }) => figures as Bar),
    ),
} satisfies Suite;

import type { Lab } from '../lab.js';
import probe from '../probes/sizes.js';
import { ratioOf } from '../rate/race.js';
import { millions, none, times, whole } from '../report/format.js';
import { median } from '../statistics.js';
import type { Suite } from '../suite.js';

const sizes = [1, 4, 16, 17, 64, 100, 256, 1000, 4096, 16_384, 65_536, 262_144, 1_048_576];
/** Two runs of one size differ by up to this much on a shared machine. */
const noise = 0.15;

async function sweep(lab: Lab) {
  const plan = {
    warmUpMs: lab.scaled(150),
    longestWakingMs: lab.scaled(600),
    leadInMs: lab.scaled(15),
    turnMs: lab.scaled(60),
    turns: lab.scaled(9),
  };
  const results = await lab.probe(probe, { sizes, workerIds: 1024, plan });
  return results.map((result, index) => {
    const size = sizes[index];
    if (result.check) lab.judge(`fill of ${size}`, result.check);
    const rate = median(result.turns.map(({ rate }) => rate));
    const ratio = Math.min(...results.slice(0, index).map((smaller) => ratioOf(result, smaller)));
    const cells = {
      'batch size': whole(size),
      'IDs/s': millions(rate),
      'against the best smaller size': index === 0 ? none : times(ratio),
      result: ratio < 1 - noise ? 'SLOWER' : '',
    };
    return { cells, figures: { size, rate, ratio } };
  });
}

export default {
  about: 'whether any batch size is slower for each ID than a smaller one',
  rows: { sweep },
} satisfies Suite;

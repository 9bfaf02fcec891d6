import type { Lab } from '../lab.js';
import loadProbe from '../probes/load.js';
import turnsProbe from '../probes/turns.js';
import { ms, percent, times } from '../report/format.js';
import { goal, reading, type Suite } from '../suite.js';

/** The two builds run at the same time, so that both meet the same machine. The compiler is busy for four seconds. */
const steady = (idsPerSecond: number) => async (lab: Lab) => {
  const spec = { idsPerSecond, settleMs: lab.scaled(4000), timedMs: lab.scaled(8000) };
  const [ours, release] = await Promise.all(
    [loadProbe, lab.released(loadProbe)].map((probe) => lab.probe(probe, spec)),
  );
  const at = `${idsPerSecond / 1e6} M a second`;
  lab.judge(at, ours.check);
  const was = (figure: string) => `last release: ${figure}`;
  const cpuOf = (figure: 'cpu' | 'settlingCpu') => `${percent(ours[figure])} / ${percent(release[figure])}`;
  const settling = ours.settlingCpu / release.settlingCpu;
  return [
    goal(`${at}: median age`, ours.medianMs, '≤', 1, ms, was(ms(release.medianMs))),
    goal(`${at}: 99th percentile`, ours.p99Ms, '≤', 5, ms, was(ms(release.p99Ms))),
    goal(`${at}: IDs by ring`, ours.viaRings, '≥', 0.9, percent, was(percent(release.viaRings))),
    goal(`${at}: CPU / the last release`, ours.cpu / release.cpu, '≤', 1.25, times, cpuOf('cpu')),
    reading('the same, in the first four seconds', times(settling), { settling }, cpuOf('settlingCpu')),
  ];
};

/** Fewer IDs are drawn in a tick than there are shards, so only entering each tick at random reaches them all. */
async function spread(lab: Lab) {
  const spec = { idsPerSecond: 300_000, settleMs: lab.scaled(700), timedMs: lab.scaled(2000), shards: 512 };
  const { fullestShard, check } = await lab.probe(loadProbe, spec);
  lab.judge('spreading', check);
  return goal('0.3 M a second: the fullest shard of `id % 512` / the mean', fullestShard, '≤', 1.15, times);
}

async function turns(lab: Lab) {
  const lines = [];
  for (const threads of lab.cases([1, 0])) {
    const { longestMs, check } = await lab.probe(turnsProbe, { turnMs: 50, calls: lab.scaled(20), threads });
    lab.judge('one ID beside greedy readers', check);
    const what = `one ID beside three greedy readers, \`threads: ${threads}\`: longest wait`;
    lines.push(goal(what, longestMs, '≤', 250, ms));
  }
  return lines;
}

export default {
  about: 'a default pool of four worker IDs under steady load, beside the last release',
  rows: {
    'load-0.3': steady(300_000),
    'load-1': steady(1_000_000),
    'load-4': steady(4_000_000),
    'load-7': steady(7_000_000),
    spread,
    turns,
  },
} satisfies Suite;

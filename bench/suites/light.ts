import { join } from 'node:path';
import type { Lab } from '../lab.js';
import probe from '../probes/light.js';
import loadProbe from '../probes/load.js';
import surgeProbe from '../probes/surge.js';
import { megabytes, ms, percent, times, whole } from '../report/format.js';
import { median } from '../statistics.js';
import { goal, type Suite } from '../suite.js';

const libraries = ['flakepool', 'uuid'] as const;

/** The first start on a machine also creates the lease directory, which takes two more flushes of the disk. */
async function firstId(lab: Lab) {
  const dir = join(lab.dir, 'used-before');
  await lab.probe(probe, { library: 'flakepool', dir });
  const specs = [{ library: 'flakepool', dir }, { library: 'flakepool' }, { library: 'uuid' }] as const;
  const timesMs = specs.map((): number[] => []);
  for (let round = 0; round < lab.scaled(15); round++) {
    for (const [index, spec] of specs.entries()) timesMs[index].push((await lab.probe(probe, spec)).firstIdMs);
  }
  const [usual, first, theirs] = timesMs.map(median);
  return [
    goal('from import to the first ID / uuid', usual / theirs, '≤', 2, times, `${ms(usual)} / ${ms(theirs)}`),
    goal('the same, with a new lease directory', first / theirs, '≤', 2, times, `${ms(first)} / ${ms(theirs)}`),
  ];
}

/** All are nearly idle, so they run at the same time. */
const steady = (idsPerSecond: number) => async (lab: Lab) => {
  const load = { idsPerSecond, settleMs: lab.scaled(1000), timedMs: lab.scaled(5000) };
  const [release, ours, theirs] = await Promise.all([
    lab.probe(lab.released(probe), { library: 'flakepool', load }),
    ...libraries.map((library) => lab.probe(probe, { library, load })),
  ]);
  const at = `${whole(idsPerSecond)} IDs/s`;
  lab.judge(at, ours.check);
  return [
    goal(
      `${at}: CPU each second, less uuid's`,
      ours.cpuMs - theirs.cpuMs,
      '≤',
      5,
      ms,
      `${ms(ours.cpuMs)} - ${ms(theirs.cpuMs)}`,
    ),
    goal(
      `${at}: the same, less the last release's`,
      ours.cpuMs - release.cpuMs,
      '≤',
      0.5 + release.cpuMs / 20,
      ms,
      `${ms(ours.cpuMs)} - ${ms(release.cpuMs)}`,
    ),
    goal(
      `${at}: memory / uuid`,
      ours.bytes / theirs.bytes,
      '≤',
      1.2,
      times,
      `${megabytes(ours.bytes)} / ${megabytes(theirs.bytes)}`,
    ),
    goal(`${at}: threads started`, ours.threadsStarted, '≤', 0, whole, `${whole(ours.discarded)} IDs/s discarded`),
  ];
};

const surge = (call: 'next' | 'fill') => async (lab: Lab) => {
  const { firstShare, idle, secondShare, check } = await lab.probe(surgeProbe, { call, secondMs: lab.scaled(1000) });
  lab.judge(`a surge of ${call}`, check);
  return [
    goal(`a loop on \`${call}\`: IDs by ring after half a second`, firstShare, '≥', 0.9, percent),
    goal(
      'a second after it ends: CPU',
      idle.cpu,
      '≤',
      0.005,
      (share) => percent(share, 2),
      `${whole(idle.discarded)} IDs discarded`,
    ),
    goal('the loop again: IDs by ring after half a second', secondShare, '≥', 0.9, percent),
  ];
};

async function ages(lab: Lab) {
  const lines = [];
  for (const idsPerSecond of lab.cases([200, 10_000, 100_000])) {
    const spec = { idsPerSecond, settleMs: lab.scaled(200), timedMs: lab.scaled(1000) };
    const { check, ...figures } = await lab.probe(loadProbe, spec);
    lab.judge(`ages at ${idsPerSecond} a second`, check);
    const cells = {
      'IDs/s': whole(idsPerSecond),
      'median age': ms(figures.medianMs),
      oldest: ms(figures.oldestMs),
    };
    lines.push({ cells, figures: { idsPerSecond, ...figures } });
  }
  return lines;
}

export default {
  about: 'a default pool beside uuid v7, and as load comes and goes',
  rows: {
    ages,
    'first-id': firstId,
    'rate-2': steady(2),
    'rate-100': steady(100),
    'rate-10000': steady(10_000),
    'surge-next': surge('next'),
    'surge-fill': surge('fill'),
  },
} satisfies Suite;

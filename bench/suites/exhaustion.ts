import type { ExhaustionPolicy } from 'flakepool';
import type { Lab } from '../lab.js';
import probe from '../probes/exhaustion.js';
import { panelChart } from '../report/chart.js';
import { millions, ms, percent } from '../report/format.js';
import type { Line, Suite } from '../suite.js';

const maxBorrowMs = 1000;
const offers = [
  { load: 0.9, fullMs: 300 },
  { load: 2, fullMs: 300 },
  { load: 10, fullMs: 20 },
  { load: 10, fullMs: 200 },
];

const study = (policy: ExhaustionPolicy) => async (lab: Lab) => {
  const lines: Line[] = [];
  for (const { load, fullMs } of lab.cases(offers)) {
    for (const threads of [1, 0]) {
      const trial = { threads, policy, maxBorrowMs, load, durationMs: lab.scaled(fullMs), warmUpMs: lab.scaled(300) };
      const response = await lab.probe(probe, trial);
      // Under `throw` there may be no IDs at all.
      if (response.refused < 1) lab.judge(JSON.stringify(trial), response.check, policy === 'borrow' ? maxBorrowMs : 0);
      const cells = {
        policy,
        offered: `${load}× for ${ms(trial.durationMs)}`,
        threads: `${threads}`,
        'IDs/s': millions(response.delivered),
        latency: ms(response.latencyMs),
        refused: percent(response.refused),
        lead: ms(response.check.leadMs),
        CPU: percent(response.cpu, 0),
        'loop delay': ms(response.loopDelayMs),
      };
      lines.push({ cells, figures: { ...trial, ...response, leadMs: response.check.leadMs } });
    }
  }
  return lines;
};

function chart(lines: Line[]): string {
  const threaded = lines.filter(({ cells }) => cells.threads === '1');
  const offered = threaded.map(({ cells }) => cells.offered);
  const shown = threaded.toSorted((a, b) => offered.indexOf(a.cells.offered) - offered.indexOf(b.cells.offered));
  const valuesOf = (figure: string) => shown.map(({ figures }) => (figures as Record<string, number>)[figure]);
  return panelChart(
    'One worker ID, offered a multiple of its ceiling',
    shown.map(({ cells }) => ({ name: cells.policy, group: cells.policy === 'wait' ? cells.offered : undefined })),
    [
      { heading: 'IDs a second', show: millions, values: valuesOf('delivered') },
      { heading: 'Latency', show: ms, values: valuesOf('latencyMs') },
      { heading: 'Refused', show: percent, values: valuesOf('refused') },
      { heading: 'Lead', show: ms, values: valuesOf('leadMs') },
    ],
  );
}

export default {
  about: 'what each policy costs under and over the ceiling, with a thread and without',
  rows: { wait: study('wait'), borrow: study('borrow'), throw: study('throw') },
  chart,
  chartOnly: 'Rate, latency, refusals and lead under each policy, at four loads',
} satisfies Suite;

// What each answer to a spent sequence costs, below, at and far above the ceiling.
import type { ExhaustionPolicy } from 'flakepool';
import { exhaustionChart } from '../charts/exhaustion.js';
import { ceilingOf } from '../check.js';
import type { Lab } from '../lab.js';
import { idsPerRequest } from '../open-loop.js';
import type { Response, Trial } from '../probes/exhaustion.js';
import { count, millions, ms, percent, whole } from '../report/format.js';
import { type Table, tableOf } from '../report/table.js';
import { sum } from '../statistics.js';
import type { Suite } from './suite.js';

export interface ExhaustionRow extends Trial, Response {
  isBurst: boolean;
}

const policies: ExhaustionPolicy[] = ['wait', 'borrow', 'throw'];
const maxBorrowMs = 1000;
const steadyMs = 300;
const burstMs = 20;
const burstLoad = 10;
const offers = [...[0.5, 0.9, 1, 2, 10].map((load) => ({ load, isBurst: false })), { load: burstLoad, isBurst: true }];

export const exhaustion: Suite = {
  name: 'exhaustion',
  about: 'wait, borrow and throw, from half the ceiling to ten times it',
  async run(lab) {
    const pool = await study(lab, 'pool');
    const generator = await study(lab, 'generator');
    const floor = await runTrial(lab, 'nothing', 'wait', 0.5);
    const setting =
      `One worker ID, so the ceiling is ${millions(ceilingOf(1))} IDs/s. Each load lasts ${ms(lab.scaled(steadyMs))}; ` +
      `the burst is ${burstLoad}× for ${ms(lab.scaled(burstMs))}, then quiet. maxBorrowMs is ${whole(maxBorrowMs)}. With no ` +
      `generator behind it, at 0.5×, the harness itself shows a latency of ${ms(floor.latencyMs?.p50 ?? null)} at p50 ` +
      `and ${ms(floor.latencyMs?.p99 ?? null)} at p99, ${percent(floor.cpu, 0)} CPU, and a loop delay of ` +
      `${ms(floor.loopDelay.p99Ms)} at p99.`;
    return {
      data: { rows: [...pool, ...generator], floor },
      tables: [
        tableFor(`The pool: requests of take(${idsPerRequest})`, pool, setting),
        tableFor(
          `The classic generator: requests of fill() on ${whole(idsPerRequest)} IDs`,
          generator,
          'The same loads.',
        ),
      ],
      chart: exhaustionChart([...pool, ...generator].filter(({ isBurst }) => !isBurst)),
    };
  },
};

async function study(lab: Lab, minter: Trial['minter']): Promise<ExhaustionRow[]> {
  const rows = [];
  for (const policy of policies) {
    for (const { load, isBurst } of lab.cases(offers)) rows.push(await runTrial(lab, minter, policy, load, isBurst));
  }
  return rows;
}

async function runTrial(
  lab: Lab,
  minter: Trial['minter'],
  policy: ExhaustionPolicy,
  load: number,
  isBurst = false,
): Promise<ExhaustionRow> {
  const trial = { minter, policy, maxBorrowMs, load, durationMs: lab.scaled(isBurst ? burstMs : steadyMs) };
  const response = await lab.probe('exhaustion', trial);
  // Under `throw` there may be no IDs at all.
  if (response.check?.drawn) lab.judge(JSON.stringify(trial), response.check, policy === 'borrow' ? maxBorrowMs : 0);
  return { ...trial, isBurst, ...response };
}

function tableFor(title: string, rows: readonly ExhaustionRow[], setting: string): Table {
  const checked = sum(rows.map(({ check }) => check?.checked ?? 0));
  const duplicates = sum(rows.map(({ check }) => check?.duplicates ?? 0));
  return tableOf(
    title,
    rows,
    [
      ['policy', ({ policy }) => policy],
      ['offered', ({ load, isBurst }) => (isBurst ? 'burst' : `${load}×`)],
      ['IDs/s', ({ delivered }) => millions(delivered)],
      ['p50', ({ latencyMs }) => ms(latencyMs?.p50 ?? null)],
      ['p99', ({ latencyMs }) => ms(latencyMs?.p99 ?? null)],
      ['max', ({ latencyMs }) => ms(latencyMs?.max ?? null)],
      ['refused', ({ refused }) => percent(refused)],
      ['lead', ({ check }) => ms(check?.leadMs ?? null)],
      ['recovery', ({ recoveryMs }) => ms(recoveryMs)],
      ['CPU', ({ cpu }) => percent(cpu, 0)],
      ['loop p99', ({ loopDelay }) => ms(loopDelay.p99Ms)],
      ['loop max', ({ loopDelay }) => ms(loopDelay.maxMs)],
    ],
    `${setting} All ${count(checked)} IDs were checked: ${whole(duplicates)} duplicates.`,
  );
}

// What an ID costs a busy HTTP server.
import { checkColumns } from '../report/columns.js';
import { count, figure, ms, percent, plusMinus, whole } from '../report/format.js';
import { goal, goalTable } from '../report/goal.js';
import { tableOf } from '../report/table.js';
import type { Suite } from './suite.js';

const processes = 2;

export const server: Suite = {
  name: 'server',
  about: 'a Fastify route that mints an ID against one that does not, and a cluster',
  async run(lab) {
    const pairs = lab.cases([1, 2, 3, 4, 5, 6, 7, 8]).length;
    const timedMs = lab.scaled(500);
    const { mint, constant, pairRatios } = await lab.probe('route', { pairs, timedMs });
    const cluster = await lab.probe('cluster', { processes, durationMs: lab.scaled(1500) });
    if (mint.check) lab.judge('Fastify route', mint.check);
    lab.judge('Fastify cluster', cluster);

    const goals = [
      goal(
        'requests a second with an ID: share of those with a constant',
        mint.rate / constant.rate,
        '≥',
        0.95,
        percent,
      ),
      goal(
        `duplicates among all ${count(cluster.checked)} IDs of ${processes} processes`,
        cluster.duplicates,
        '≤',
        0,
        whole,
      ),
    ];
    const rounds =
      `Single pairs of rounds gave from ${percent(Math.min(...pairRatios))} to ${percent(Math.max(...pairRatios))}. ` +
      `Rounds for each route: ${pairs}, of ${ms(timedMs)} each.`;
    const routes = tableOf(
      'The two routes',
      [
        { name: 'pool.nextString()', ...mint },
        { name: 'a constant', ...constant },
      ],
      [
        ['', ({ name }) => name],
        ['requests/s', ({ rate }) => whole(rate)],
        ['spread', ({ spread }) => plusMinus(spread)],
        ['server CPU', ({ cpu }) => percent(cpu, 0)],
        ['CPU/request', ({ cpuMsPerRequest }) => `${figure(1000 * cpuMsPerRequest)} µs`],
        ...checkColumns,
      ],
      'Where server CPU is well under 100%, the client set the pace: compare CPU/request instead.',
    );
    return {
      data: { goals, mint, constant, pairRatios, cluster },
      tables: [goalTable('Fastify under autocannon', goals, rounds), routes],
    };
  },
};

// What an ID costs a busy HTTP server.
import { checkColumns } from '../report/columns.js';
import { count, percent, plusMinus, whole } from '../report/format.js';
import { goal, goalTable } from '../report/goal.js';
import { tableOf } from '../report/table.js';
import type { Suite } from './suite.js';

const processes = 2;
const roundSize = 512;

export const server: Suite = {
  name: 'server',
  about: 'a Fastify route that mints an ID against one that does not, and a cluster',
  async run(lab) {
    const pairs = lab.scaled(300);
    const { mint, constant, margin, cpu } = await lab.probe('route', { pairs, roundSize });
    const cluster = await lab.probe('cluster', { processes, requestsEach: lab.scaled(10_000) });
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
    const note =
      `The share is good to ${plusMinus(margin)} (two standard errors), from ${pairs} rounds of ${roundSize} requests ` +
      `for each route. The server used ${percent(cpu, 0)} of a core: well under 100% would mean that the client set the pace.`;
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
        ...checkColumns,
      ],
    );
    return {
      data: { goals, mint, constant, margin, cpu, cluster },
      tables: [goalTable('Fastify under autocannon', goals, note), routes],
    };
  },
};

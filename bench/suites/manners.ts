// What a pool costs the process around it.
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { type Lab, succeeds } from '../lab.js';
import { measureEach } from '../rate/rows.js';
import { count, megabytes, ms, percent, times, whole } from '../report/format.js';
import { goal, goalTable } from '../report/goal.js';
import { measureStart } from '../starts.js';
import { sum } from '../statistics.js';
import type { Suite } from './suite.js';

const takeLoops = [
  { workerIds: 4, size: 1 },
  { workerIds: 4, size: 1000 },
  { workerIds: 128, size: 1_000_000 },
];

export const manners: Suite = {
  name: 'manners',
  about: 'start, memory, idle CPU, event-loop delay, exit, and streaming to a slow consumer',
  async run(lab) {
    const start = await measureStart(lab, {});
    // Long enough to take in a renewal of the lease.
    const idleCpu = await lab.probe('idle', { settleMs: lab.scaled(400), timedMs: lab.scaled(2500) });
    const calls = lab.cases(['fill', 'next'] as const);
    const starved = await measureEach(
      lab,
      calls.map((call) => ({ kind: 'pool', workerIds: 1, call }) as const),
    );
    const loops = [];
    for (const loop of lab.cases(takeLoops)) {
      loops.push({ ...loop, ...(await lab.probe('take-loop', { ...loop, timedMs: lab.scaled(800) })) });
    }
    const exit = await timeExit(lab);
    const stream = (ids: number) => lab.probe('stream', { count: lab.scaled(ids), stallMs: lab.scaled(250) });
    const short = await stream(20_000_000);
    const long = await stream(200_000_000);
    for (const { size, check } of loops) lab.judge(`a loop on take(${size})`, check);
    for (const { check } of [short, long]) lab.judge('stream()', check);

    const goals = [
      goal('a default pool: from createPool to the first ID', start.startMs, '≤', 150, ms),
      goal('a default pool: memory of the whole process', start.bytes, '≤', 100e6, megabytes),
      goal('an idle pool: CPU', idleCpu, '≤', 0.01, (share) => percent(share, 2)),
      ...starved.map(({ subject, cpu }) =>
        goal(`${subject.call}() starved at 1 worker ID: CPU`, cpu, '≤', 0.25, percent),
      ),
      ...loops.map(({ workerIds, size, loopDelay }) =>
        goal(`a loop on take(${whole(size)}), ${workerIds} worker IDs: loop delay at p99`, loopDelay.p99Ms, '≤', 5, ms),
      ),
      goal('without close(): from the last statement to exit', exit.exitMs, '≤', 1500, ms),
      goal('without close(): characters printed', exit.printed, '≤', 0, whole),
      ...[short, long].map((run) =>
        goal(`streaming ${count(run.count)} IDs to a slow consumer: peak memory`, run.peakBytes, '≤', 150e6, megabytes),
      ),
      goal('the longer stream: peak memory against the shorter', long.peakBytes / short.peakBytes, '≤', 1.1, times),
    ];
    const checked = sum([...loops, short, long].map(({ check }) => check.checked));
    const note =
      `Importing the package takes ${ms(start.importMs)} more, and the process held ${megabytes(start.bareBytes)} ` +
      `before that. Of the IDs of the loops and streams, ${count(checked)} were checked.`;
    return {
      data: { goals, start, idleCpu, starved, loops, exit, streams: [short, long] },
      tables: [goalTable('Manners', goals, note)],
    };
  },
};

async function timeExit(lab: Lab): Promise<{ exitMs: number; printed: number }> {
  const program = fileURLToPath(new URL('../programs/never-closes.js', import.meta.url));
  const child = lab.start(process.execPath, [program], ['ignore', 'pipe', 'pipe', 'pipe']);
  const outputs = Promise.all(child.stdio.slice(1).map((output) => text(output as Readable)));
  await succeeds(child);
  const exitedMs = Date.now();
  const [stdout, stderr, lastStatementMs] = await outputs;
  return { exitMs: exitedMs - Number(lastStatementMs), printed: stdout.length + stderr.length };
}

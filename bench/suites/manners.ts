import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { type Lab, succeeds } from '../lab.js';
import streamProbe from '../probes/stream.js';
import surgeProbe from '../probes/surge.js';
import takeLoopProbe from '../probes/take-loop.js';
import { entrant, race } from '../rate/race.js';
import { megabytes, ms, percent, times, whole } from '../report/format.js';
import { goal, type Suite } from '../suite.js';

async function idle(lab: Lab) {
  const quiet = await lab.probe(surgeProbe, { call: 'none', secondMs: lab.scaled(1000) });
  // Its threads have started by the time that its memory is read.
  const busy = await lab.probe(surgeProbe, { call: 'fill', secondMs: lab.scaled(700) });
  return [
    goal('a default pool: from `createPool` to the first ID', quiet.startMs, '≤', 150, ms),
    goal('a default pool, idle: CPU', quiet.idle.cpu, '≤', 0.005, (share) => percent(share, 2)),
    goal('a default pool, busy: memory of the process', busy.bytes, '≤', 100e6, megabytes),
  ];
}

const starved = (call: 'next' | 'fill') => async (lab: Lab) => {
  const [{ cpu }] = await race(lab, [entrant('pool', { call, workerIds: 1 })]);
  return goal(`\`${call}\` held at the ceiling of 1 worker ID: CPU`, cpu, '≤', 0.25, percent);
};

const takeLoop = (size: number, workerIds: number) => async (lab: Lab) => {
  const { loopDelayMs, check } = await lab.probe(takeLoopProbe, { size, workerIds, timedMs: lab.scaled(800) });
  lab.judge(`a loop on take(${size})`, check);
  return goal(`a loop on \`take\` of ${whole(size)}, ${workerIds} worker IDs: loop delay`, loopDelayMs, '≤', 5, ms);
};

async function exit(lab: Lab) {
  const program = fileURLToPath(new URL('../programs/never-closes.js', import.meta.url));
  const child = lab.start(lab.node, [program], ['ignore', 'pipe', 'pipe', 'pipe']);
  const outputs = Promise.all(child.stdio.slice(1).map((output) => text(output as Readable)));
  await succeeds(child);
  const [stdout, stderr, lastStatementMs] = await outputs;
  return [
    goal('without `close()`: from the last statement to exit', Date.now() - Number(lastStatementMs), '≤', 1500, ms),
    goal('without `close()`: characters printed', stdout.length + stderr.length, '≤', 0, whole),
  ];
}

async function stream(lab: Lab) {
  const peaks = [];
  for (const count of [20_000_000, 200_000_000]) {
    const { peakBytes, check } = await lab.probe(streamProbe, { count: lab.scaled(count), stallMs: lab.scaled(250) });
    lab.judge('stream()', check);
    peaks.push(peakBytes);
  }
  return [
    goal('streaming 200 million IDs to a slow consumer: peak memory', peaks[1], '≤', 150e6, megabytes),
    goal('the same / a tenth as many', peaks[1] / peaks[0], '≤', 1.1, times),
  ];
}

export default {
  about: 'what a pool costs the process around it',
  dependsOnNode: true,
  rows: {
    idle,
    'starved-fill': starved('fill'),
    'starved-next': starved('next'),
    'loop-1': takeLoop(1, 4),
    'loop-1000': takeLoop(1000, 4),
    'loop-1000000': takeLoop(1_000_000, 128),
    exit,
    stream,
  },
} satisfies Suite;

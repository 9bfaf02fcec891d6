// The commands that read files, against the tools that would otherwise do the job.
import { spawnSync } from 'node:child_process';
import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { type Command, flakepool, timeCommands } from '../commands.js';
import { type Lab, succeeds } from '../lab.js';
import { millions, times } from '../report/format.js';
import { goal, type Suite } from '../suite.js';

const plainDecoder = fileURLToPath(new URL('../programs/decode-lines.js', import.meta.url));
const has = (program: string) => spawnSync(program, ['--version']).status === 0;

/** Rows of the suite share their files. */
function fileOf(lab: Lab, name: string, count: number, lineAt: (index: number) => string): string {
  const path = join(lab.dir, `${count}-${name}`);
  for (let from = existsSync(path) ? count : 0; from < count; from += 10_000) {
    const lines = Array.from({ length: Math.min(10_000, count - from) }, (_, index) => lineAt(from + index));
    appendFileSync(path, `${lines.join('\n')}\n`);
  }
  return path;
}

/** One row in ten has a quoted field. */
const ordersFile = (lab: Lab, count: number) =>
  fileOf(lab, 'orders.csv', count + 1, (index) =>
    index === 0
      ? 'customer,created_at,total,note'
      : `customer ${index},2024-03-${10 + (index % 19)}T03:04:05Z,${index % 997}.50,${index % 10 ? 'plain' : '"a, b"'}`,
  );

/** A hundred IDs to the millisecond. A `stride` that shares no factor with `count` shuffles them. */
const idsFile = (lab: Lab, count: number, stride = 1) =>
  fileOf(lab, `${stride}.txt`, count, (index) => {
    const rank = (index * stride) % count;
    return String(1741610183685046272n + BigInt(Math.floor(rank / 100) * 2 ** 22 + (rank % 100)));
  });
const shuffling = 6_180_341;

async function race(lab: Lab, what: string, target: number, count: number, commands: Command[], rounds = 3) {
  const rates = (await timeCommands(lab, commands, rounds)).map((ms) => (1000 * count) / ms);
  return goal(what, rates.length > 1 ? rates[0] / rates[1] : null, '≥', target, times, rates.map(millions).join(' / '));
}

async function peakBytes(lab: Lab, [node, ...args]: Command): Promise<number> {
  const report = `import { writeSync } from 'node:fs'; import { isMainThread } from 'node:worker_threads';
    if (isMainThread) process.on('exit', () => writeSync(3, String(process.resourceUsage().maxRSS)));`;
  const meter = `--import=data:text/javascript,${encodeURIComponent(report)}`;
  const child = lab.start(node, [meter, ...args], ['ignore', 'ignore', 'pipe', 'pipe']);
  const [kibibytes] = await Promise.all([text(child.stdio[3] as Readable), succeeds(child)]);
  return 1024 * Number(kibibytes);
}

const megabytes = (sizes: number[]) => sizes.map((bytes) => `${Math.round(bytes / 1e6)} MB`).join(' / ');

async function stamp(lab: Lab) {
  const count = lab.scaled(3_000_000);
  const file = ordersFile(lab, count);
  const miller: Command[] = has('mlr') ? [['mlr', '--csv', 'cat', '-n', file]] : [];
  const speed = await race(lab, "`stamp`, 3 million rows / Miller's `cat -n`", 1.5, count, [
    flakepool(lab, 'stamp', file),
    ...miller,
  ]);
  const stamped = join(lab.dir, 'stamped.csv');
  const large = await peakBytes(lab, flakepool(lab, 'stamp', file));
  const small = await peakBytes(lab, flakepool(lab, 'stamp', ordersFile(lab, Math.ceil(count / 3)), '-o', stamped));
  // It fails on a duplicate.
  await timeCommands(lab, [flakepool(lab, 'verify', stamped)], 1);
  return [
    speed,
    goal(
      '`stamp`, memory for 3 million rows / for 1 million',
      large / small,
      '≤',
      1.2,
      times,
      megabytes([large, small]),
    ),
  ];
}

const verify = (order: string, stride: number, rounds: number) => (lab: Lab) => {
  const count = lab.scaled(10_000_000);
  const file = idsFile(lab, count, stride);
  const sort: Command[] = has('sort') ? [['sh', '-c', 'LC_ALL=C sort "$0" | uniq -d', file]] : [];
  const what = `\`verify\`, 10 million IDs ${order} / \`sort\` and \`uniq -d\``;
  return race(lab, what, 1, count, [flakepool(lab, 'verify', file), ...sort], rounds);
};

async function verifyMemory(lab: Lab) {
  const count = lab.scaled(10_000_000);
  const full = await peakBytes(lab, flakepool(lab, 'verify', idsFile(lab, count, shuffling)));
  const empty = await peakBytes(lab, flakepool(lab, 'verify', idsFile(lab, 1)));
  const show = (bytes: number) => bytes.toFixed(1);
  return goal('`verify`, bytes for each ID', (full - empty) / count, '≤', 16, show, megabytes([full, empty]));
}

function decode(lab: Lab) {
  const count = lab.scaled(2_000_000);
  const file = idsFile(lab, count);
  const commands: Command[] = [flakepool(lab, 'decode', '--json', '--input', file), [lab.node, plainDecoder, file]];
  return race(lab, '`decode --json` / a script that joins strings', 3, count, commands);
}

export default {
  about: 'stamp, verify and decode on large files',
  rows: {
    stamp,
    verify: verify('in order', 1, 3),
    'verify-shuffled': verify('shuffled', shuffling, 1),
    'verify-memory': verifyMemory,
    'decode-json': decode,
  },
} satisfies Suite;

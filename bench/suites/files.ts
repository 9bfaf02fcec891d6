// The commands that read files, against the tools that would otherwise do the job.
import { spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { type Command, flakepool, timeCommands } from '../commands.js';
import { type Lab, succeeds } from '../lab.js';
import { millions, times } from '../report/format.js';
import { goal, reading, type Suite } from '../suite.js';

const plainDecoder = fileURLToPath(new URL('../programs/decode-lines.js', import.meta.url));
const duckdbNumberer = fileURLToPath(new URL('../programs/duckdb-number.js', import.meta.url));
const duckdbVerifier = fileURLToPath(new URL('../programs/duckdb-duplicates.js', import.meta.url));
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

const orderRows = 5_000_000;
const orderHeader = 'customer,created_at,total,note\n';

/** Their times are scattered over a year, and one note in five has a line break. */
const orderAt = (index: number) => ({
  customer: `c${index}`,
  created_at: new Date(1.7e12 + ((index * 7919) % orderRows) * 6000).toISOString().replace('.000', ''),
  total: `${index % 997}.50`,
  note: index % 5 ? 'plain text' : 'two\nlines, and more',
});

const ordersFile = (lab: Lab, count: number) =>
  fileOf(lab, 'orders.csv', count, (index) => {
    const { customer, created_at, total, note } = orderAt(index);
    return `${index ? '' : orderHeader}${customer},${created_at},${total},${index % 5 ? note : `"${note}"`}`;
  });

/** The same rows, `copies` times over, as members of one gzip file. */
function gzipOf(file: string, copies: number): string {
  const path = `${file}.${copies}.csv.gz`;
  const member = gzipSync(readFileSync(file).subarray(orderHeader.length), { level: 1 });
  writeFileSync(path, gzipSync(orderHeader));
  for (let copy = 0; copy < copies; copy++) appendFileSync(path, member);
  return path;
}

/** A hundred IDs to the millisecond. */
const idAt = (rank: number) => String(1741610183685046272n + BigInt(Math.floor(rank / 100) * 2 ** 22 + (rank % 100)));

/** A `stride` that shares no factor with `count` shuffles the IDs. */
const idsFile = (lab: Lab, count: number, stride = 1) =>
  fileOf(lab, `${stride}.txt`, count, (index) => idAt((index * stride) % count));
const shuffling = 6_180_341;

async function ratesOf(lab: Lab, count: number, commands: Command[], rounds: number): Promise<number[]> {
  return (await timeCommands(lab, commands, rounds)).map((ms) => (1000 * count) / ms);
}

/** `other` is missing where its program is. */
function ratio(what: string, target: number, own: number, other: number | undefined) {
  const rates = other === undefined ? [own] : [own, other];
  return goal(what, other === undefined ? null : own / other, '≥', target, times, rates.map(millions).join(' / '));
}

async function race(lab: Lab, what: string, target: number, count: number, commands: Command[], rounds = 3) {
  const [own, other] = await ratesOf(lab, count, commands, rounds);
  return ratio(what, target, own, other);
}

/** A race with no target. */
async function compare(lab: Lab, what: string, count: number, commands: Command[]) {
  const [own, other] = await ratesOf(lab, count, commands, 1);
  return reading(what, times(own / other), { measured: own / other }, [own, other].map(millions).join(' / '));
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
  const count = lab.scaled(orderRows);
  const file = ordersFile(lab, count);
  const commands: Command[] = [
    flakepool(lab, 'stamp', file),
    flakepool(lab, 'stamp', file, '--time-column', 'created_at'),
    [lab.node, duckdbNumberer, file],
  ];
  if (has('mlr')) commands.push(['mlr', '--csv', 'cat', '-n', file]);
  const [plain, timed, duckdb, miller] = await ratesOf(lab, count, commands, 3);
  return [
    ratio("`stamp`, 5 million rows / DuckDB's `COPY` with `row_number()`", 2, plain, duckdb),
    ratio("`stamp` / Miller's `cat -n`", 4, plain, miller),
    ratio("`stamp --time-column` / Miller's `cat -n`", 1, timed, miller),
  ];
}

const jsonLines = 3_000_000;

function stampJson(lab: Lab) {
  const count = lab.scaled(jsonLines);
  const file = fileOf(lab, 'orders.jsonl', count, (index) => JSON.stringify(orderAt(index)));
  const commands: Command[] = [flakepool(lab, 'stamp', file), [lab.node, duckdbNumberer, file]];
  return race(lab, '`stamp`, 3 million JSON Lines / DuckDB', 2, count, commands);
}

/** The same lines as `stamp` would leave them. */
function verifyJson(lab: Lab) {
  const count = lab.scaled(jsonLines);
  const file = fileOf(lab, 'keyed.jsonl', count, (index) => JSON.stringify({ id: idAt(index), ...orderAt(index) }));
  const commands: Command[] = [flakepool(lab, 'verify', file), [lab.node, duckdbVerifier, file]];
  return race(lab, "`verify`, 3 million JSON Lines / DuckDB's `GROUP BY`", 0.8, count, commands);
}

async function stampGzip(lab: Lab) {
  const count = lab.scaled(1_000_000);
  const file = gzipOf(ordersFile(lab, count), 1);
  const [own, other] = ['own', 'other'].map((name) => join(lab.dir, `${name}.csv.gz`));
  const commands: Command[] = [flakepool(lab, 'stamp', file, '-o', own), [lab.node, duckdbNumberer, file, other]];
  const line = await compare(lab, '`stamp`, 1 million rows from gzip to gzip / DuckDB', count, commands);
  // It fails on a duplicate.
  await timeCommands(lab, [flakepool(lab, 'verify', own)], 1);
  return line;
}

/** From gzip, which is the heavier way in, and spares the disk 2.5 GB. */
async function stampMemory(lab: Lab) {
  const file = gzipOf(ordersFile(lab, lab.scaled(1_000_000)), 50);
  const bytes = await peakBytes(lab, flakepool(lab, 'stamp', file));
  rmSync(file);
  return goal('`stamp`, memory for 50 million rows from gzip', bytes, '≤', 150e6, (size) => megabytes([size]));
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
    'stamp-jsonl': stampJson,
    'stamp-gzip': stampGzip,
    'stamp-memory': stampMemory,
    verify: verify('in order', 1, 3),
    'verify-shuffled': verify('shuffled', shuffling, 1),
    'verify-jsonl': verifyJson,
    'verify-memory': verifyMemory,
    'decode-json': decode,
  },
} satisfies Suite;

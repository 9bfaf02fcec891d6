import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { checkIds, leadOf } from '../check.js';
import { type Command, flakepool } from '../commands.js';
import type { Lab } from '../lab.js';
import probe, { openBackfill, unsortedTimes } from '../probes/backfill.js';
import { duel, entrant, entrantsOf } from '../rate/race.js';
import { singles } from '../rate/source.js';
import { megabytes, millions, times } from '../report/format.js';
import { median } from '../statistics.js';
import { goal, type Suite } from '../suite.js';

export const url = import.meta.url;
export const sources = {
  async at() {
    const { at } = await openBackfill();
    const nextTime = unsortedTimes();
    return singles(() => at(nextTime()));
  },
};

async function memory(lab: Lab) {
  const peaks = [];
  for (const rows of [50_000_000, 5_000_000]) {
    const { peakBytes, check } = await lab.probe(probe, { rows: lab.scaled(rows) });
    lab.judge('a backfill', check);
    peaks.push(peakBytes);
  }
  // Two runs of one program differ by a few per cent.
  const what = 'peak memory of a backfill: 50 million rows / 5 million';
  return goal(what, peaks[0] / peaks[1], '≤', 1.05, times, peaks.map(megabytes).join(' / '));
}

async function serve(lab: Lab, [program, ...args]: Command): Promise<URL> {
  const log = lab.start(program, args, ['ignore', 'ignore', 'pipe']).stderr as Readable;
  for await (const line of createInterface({ input: log })) {
    const address = /http:\S+/.exec(line);
    if (address) return new URL(address[0]);
  }
  throw new Error(`${args.join(' ')} ended before it listened.`);
}

const packedPath = (count: number) => `/ids?count=${count}&format=uint64le`;
const received = Buffer.alloc(2 ** 20);

/** IDs a second. It reads the socket into one buffer: Node's HTTP client would be slower than either server. */
async function downloadRate({ hostname, port }: URL, count: number): Promise<number> {
  const startedMs = performance.now();
  const socket = connect({ host: hostname, port: Number(port), onread: { buffer: received, callback: () => true } });
  socket.write(`GET ${packedPath(count)} HTTP/1.1\r\nHost: ${hostname}\r\nConnection: close\r\n\r\n`);
  await once(socket, 'close');
  if (socket.bytesRead < 8 * count) throw new Error(`Port ${port} sent ${socket.bytesRead} bytes for ${count} IDs.`);
  return (1000 * count) / (performance.now() - startedMs);
}

async function packedOverHttp(lab: Lab) {
  const [ours, constant] = await Promise.all([
    serve(lab, flakepool(lab, 'serve', '--port', '0', '--lease-count', '256')),
    serve(lab, [lab.node, fileURLToPath(new URL('../programs/constant-bytes.js', url))]),
  ]);
  const count = lab.scaled(50_000_000);
  const pairs = [];
  for (let round = 0; round <= lab.scaled(7); round++) {
    pairs.push([await downloadRate(ours, count), await downloadRate(constant, count)]);
  }
  const timed = pairs.slice(1);

  const ids = new BigUint64Array(await (await fetch(new URL(packedPath(lab.scaled(2e6)), ours))).arrayBuffer());
  lab.judge('packed IDs over HTTP', { ...checkIds([ids]), leadMs: leadOf(ids.subarray(-1), [Date.now()]) });
  const from = [0, 1].map((side) => millions(median(timed.map((pair) => pair[side])))).join(' / ');
  const what = 'packed IDs over HTTP, 256 worker IDs / `node:http` sending a constant buffer';
  return goal(what, median(timed.map((pair) => pair[0] / pair[1])), '≥', 0.5, times, from);
}

const at = entrantsOf({ url, sources })('at');

export default {
  about: 'IDs for old rows, and packed IDs over HTTP',
  rows: {
    'backfill-at': duel("a backfill's `at()`, unsorted rows / `bigint.toString()`", at, entrant('decimal'), 1 / 3),
    'backfill-memory': memory,
    'http-packed': packedOverHttp,
  },
} satisfies Suite;

// About the most that two cores can pass through a ring as large as a pool's. There is no pool and no ID: one thread
// copies the same small block in again and again, the other copies out, and both spin instead of sleeping.
import { isMainThread, Worker, workerData } from 'node:worker_threads';
import { batches } from './source.js';

const lotBytes = 8 * 65_536;
const lots = 8;
// Counts of lots, two cache lines apart.
const WRITTEN = 0;
const READ = 32;
/** Far longer than a lot takes, and far shorter than the other entrants' turns. */
const longestSpinMs = 1;

interface Shared {
  counts: Int32Array;
  ring: SharedArrayBuffer;
}

const lotsOf = (ring: SharedArrayBuffer) =>
  Array.from({ length: lots }, (_, index) => Buffer.from(ring, index * lotBytes, lotBytes));

function write({ counts, ring }: Shared): void {
  const block = Buffer.alloc(65_536, 1);
  const slots = lotsOf(ring);
  for (let written = 0; ; Atomics.store(counts, WRITTEN, ++written)) {
    const sleepAtMs = performance.now() + longestSpinMs;
    while (Atomics.load(counts, READ) === written - lots) {
      if (performance.now() > sleepAtMs) Atomics.wait(counts, READ, written - lots);
    }
    // Filling with a pattern of the same length is one memcpy. Filling shared memory with a number goes byte by byte.
    for (let at = 0; at < lotBytes; at += block.length) slots[written % lots].fill(block, at, at + block.length);
  }
}

export const url = import.meta.url;

export const sources = {
  bareRing() {
    const shared = { counts: new Int32Array(new SharedArrayBuffer(256)), ring: new SharedArrayBuffer(lots * lotBytes) };
    const slots = lotsOf(shared.ring);
    new Worker(new URL(url), { workerData: shared }).unref();
    let read = 0;
    return batches((ids) => {
      while (Atomics.load(shared.counts, WRITTEN) === read);
      Buffer.from(ids.buffer).fill(slots[read % lots]);
      Atomics.store(shared.counts, READ, ++read);
      Atomics.notify(shared.counts, READ);
    }, lotBytes / 8);
  },
};

if (!isMainThread) write(workerData);

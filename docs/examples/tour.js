// `npm start`: mints IDs on threads for a second, checks each one, and shows a few.
import { createPool, memoryLease } from 'flakepool';

// These IDs are thrown away, so the tour needs no store. For IDs that you keep, write storeLease({ count: 32 }).
const pool = await createPool({ workerIds: memoryLease({ among: '0-31', count: 32 }) });
const { layout, workerIds } = pool;
const ceiling = (workerIds.length * 2 ** layout.bits.sequence * 1000) / layout.tickMs;

const batch = new BigUint64Array(65_536);
const halves = new Int32Array(batch.buffer);
const samples = [];
let last = 0n;
let count = 0;

/** IDs that only increase cannot repeat. Comparing 32-bit halves is cheaper than comparing bigints. */
function check() {
  let increasing = batch[0] > last;
  for (let at = 2; at < halves.length; at += 2) {
    const follows = halves[at] === halves[at - 2] + 1 && halves[at] !== 0 && halves[at + 1] === halves[at - 1];
    if (!follows) increasing &&= batch[at / 2] > batch[at / 2 - 1];
  }
  last = batch[batch.length - 1];
  if (!increasing) throw new Error(`The IDs up to ${last} do not increase.`);
  if (layout.decode(last).timestamp > Date.now()) throw new Error(`${last} is ahead of the clock.`);
}

// A pool starts its threads once it has been busy for a moment.
const runningThreads = () => pool.stats().threads.filter(({ running }) => running).length;
for (const endMs = Date.now() + 5000; runningThreads() < 2 && Date.now() < endMs; check()) pool.fill(batch);
const threads = runningThreads();
const before = pool.stats();

// IDs that were minted before the stopwatch started do not count.
const startMs = Date.now() + 1;
const firstCounted = layout.minIdAt(startMs);
while (Date.now() < startMs + 1000) {
  pool.fill(batch);
  check();
  if (batch[0] < firstCounted) continue;
  count += batch.length;
  if (Date.now() >= startMs + 400 * samples.length) samples.push(batch[count % 65_521]);
}
const rate = (count * 1000) / (Date.now() + 1 - startMs);
const after = pool.stats();
const throughRings = (after.prefetched - before.prefetched) / (after.issued - before.issued);
await pool.close();

const millions = (value) => `${(value / 1e6).toFixed(1)} million`;
console.log(`${count.toLocaleString('en')} IDs from ${threads} threads and ${workerIds.length} worker IDs.`);
console.log('Checked: none repeated, all increasing, none ahead of the clock.');
console.log(`Rings    ${(100 * throughRings).toFixed(1)}% of the IDs were prefetched by the threads`);
console.log(`Rate     ${millions(rate)} a second, checks included`);
console.log(`Ceiling  ${millions(ceiling)} a second (${((100 * rate) / ceiling).toFixed(1)}% reached)\n`);
for (const id of samples) {
  const { timestamp, worker, sequence } = layout.decode(id);
  console.log(`${id}  ${new Date(timestamp).toISOString()}  worker ${worker}  sequence ${sequence}`);
}

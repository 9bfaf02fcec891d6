// A process that prints every ID that its pool can mint, a batch to a line, until it is killed.
import { setTimeout as sleep } from 'node:timers/promises';
import { defineLayout, getPool, storeLease } from '../../dist/index.js';

const { lease, layout } = JSON.parse(process.argv[2]);
const pool = getPool({
  workerIds: storeLease(lease),
  layout: defineLayout(layout),
  threads: 0,
  onWarning: ({ reason }) => console.error(reason),
});
for (;;) {
  const line = await pool.take(2 * lease.count).then(String, () => '');
  console.log(line);
  await sleep(line ? 0 : 100);
}

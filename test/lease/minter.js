// A process that prints every ID that its pool can mint, a batch to a line, until it is killed.
import { setTimeout as sleep } from 'node:timers/promises';
import * as flakepool from '../../dist/index.js';
import { openStore } from './any-store.js';

const { store, lease, layout } = JSON.parse(process.argv[2]);
const pool = flakepool.getPool({
  workerIds: openStore(store).lease(flakepool, lease),
  layout: flakepool.defineLayout(layout),
  threads: 0,
  onWarning() {},
});
for (;;) {
  const line = await pool.take(2 * lease.count).then(String, () => '');
  console.log(line);
  await sleep(line ? 0 : 100);
}

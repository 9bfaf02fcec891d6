// An application's own piscina workers, all reading one pool. This file is both the main program and the worker.
//
//   node docs/examples/piscina-workers.js
import { attachPool, createPool, storeLease } from 'flakepool';
import { Piscina } from 'piscina';

// Each thread attaches once. Getting IDs then sends no message to the main thread.
const reader = Piscina.isWorkerThread ? attachPool(Piscina.workerData.ids) : undefined;

export default function stampRows(count) {
  return Piscina.move(reader.fill(new BigUint64Array(count)).buffer);
}

if (!Piscina.isWorkerThread) {
  const pool = await createPool({ workerIds: storeLease({ count: 8 }) });
  const workers = new Piscina({
    filename: import.meta.url,
    workerData: { ids: pool.share() },
    minThreads: 3,
    maxThreads: 3,
  });
  const results = await Promise.all(Array.from({ length: 12 }, () => workers.run(50_000)));
  await workers.close();
  await pool.close();

  const ids = results.flatMap((buffer) => [...new BigUint64Array(buffer)]);
  console.log(`${results.length} tasks drew ${ids.length} IDs, of which ${new Set(ids).size} are distinct.`);
}

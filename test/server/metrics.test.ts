// What /metrics says of threads.
import { expect, test } from 'vitest';
import { hostLease } from '../../dist/index.js';
import { textOf } from '../docs/pages.js';
import { serveHere } from './in-process.js';

const serveWith = (threads) => serveHere({ pool: { workerIds: hostLease({ count: 3 }), threads } });
const metricsOf = async (service) => (await service.get('/metrics')).text();

test('with no threads, the worker IDs are still counted', async () => {
  const service = await serveWith(0);
  await service.ids(5);
  const samples = (await metricsOf(service)).match(/^flakepool_(worker_ids|thread_|ids_issued|ids_prefetched).*/gm);
  expect(samples).toEqual([
    'flakepool_ids_issued_total 5',
    'flakepool_ids_prefetched_total 0',
    'flakepool_worker_ids 3',
  ]);
});

test('a thread is seen to run under load, and its IDs are counted as prefetched', async () => {
  const service = await serveWith(1);
  const underLoad = async () => {
    await (await service.get('/ids?format=uint64le&count=1000000')).arrayBuffer();
    return metricsOf(service);
  };
  await expect
    .poll(underLoad, { timeout: 30_000, interval: 1 })
    .toMatch(/^flakepool_ids_prefetched_total [1-9].*^flakepool_thread_running\{thread="0"\} 1$/ms);
});

test('the manual lists every metric', async () => {
  const served = (await metricsOf(await serveWith(0))).match(/(?<=^# TYPE flakepool_)\w+/gm);
  expect(textOf('docs/operating.md').match(/(?<=^\| `)\w+(?=(\{thread\})?` \| `)/gm)).toEqual(served);
});

// What /metrics says of threads and warnings.
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { createPool, hostLease } from '../../dist/index.js';
import { textOf } from '../docs/pages.js';
import { freePort } from '../support/servers.js';
import { serveHere } from './in-process.js';
import { clientOf, newStateDir, spawnService } from './service.js';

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

test('a warning is logged with its code and reason, and counted beside the others at 0', async () => {
  const dir = newStateDir();
  const holder = await createPool({ workerIds: hostLease({ dir, among: [9], count: 1 }) });
  onTestFinished(() => holder.close());
  const port = await freePort();
  const { child, stop } = spawnService(['--port', String(port), '--worker-ids', '9'], { FLAKEPOOL_STATE_DIR: dir });
  onTestFinished(() => stop());
  const [line] = await once(child.stderr, 'data');
  expect(String(line)).toMatch(/^flakepool: warning: .* \(ERR_WORKER_IDS_TAKEN, waiting-for-worker-ids\)\n$/);
  await holder.close();
  const service = clientOf(port);
  await expect.poll(async () => (await service.get('/metrics')).status, { timeout: 30_000 }).toBe(200);
  const samples = (await metricsOf(service)).match(/^flakepool_warnings_total.*/gm);
  expect(samples).toContain('flakepool_warnings_total{code="ERR_WRITES_LOST",reason="writes-lost"} 0');
  expect(samples.filter((sample) => !sample.endsWith(' 0'))).toEqual([
    'flakepool_warnings_total{code="ERR_WORKER_IDS_TAKEN",reason="waiting-for-worker-ids"} 1',
  ]);
});

test('the manual lists every metric', async () => {
  const served = (await metricsOf(await serveWith(0))).match(/(?<=^# TYPE flakepool_)\w+/gm);
  const [section] = /^## Metrics$.*?^## /ms.exec(textOf('docs/operating.md'));
  expect(section.match(/(?<=^\| `)\w+(?=(\{[\w,]+\})?` \| `)/gm)).toEqual(served);
});

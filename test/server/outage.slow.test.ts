import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { postgresLease } from '../../dist/index.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { serveHere } from './in-process.js';
import { issuedWhenStalled, requestFor, startService } from './service.js';

const largest = requestFor('/ids?count=100000');
const patiently = { timeout: 30_000 };
const statusOf = (service, path) => async () => (await service.get(path)).status;

test.skipIf(!hasPostgres)('with its store silent it answers 503, recovers, and can be stopped', async () => {
  const database = await startPostgres();
  const connections = new pg.Pool({ connectionString: database.url });
  onTestFinished(async () => {
    database.resume();
    await connections.end();
    await database.cleanup();
  });
  const command = await startService(['--store', database.url]);
  // The pool's own calls would wait longer than the test may last.
  const service = await serveHere({
    pool: { workerIds: postgresLease(connections, { ttlMs: 1000 }), timeoutMs: 600_000, onWarning() {} },
  });
  const slow = await service.send(largest.repeat(64));
  await issuedWhenStalled(service);
  const [before] = await service.ids(1);

  database.pause();
  const stopped = command.stop();
  await expect.poll(statusOf(service, '/ids'), patiently).toBe(503);
  for (const path of ['/ids', '/ids?count=100000', '/ids?format=runs', '/healthz']) {
    const response = await service.get(path);
    expect([response.status, response.headers.get('retry-after')]).toEqual([503, '1']);
    expect(await response.json()).toMatchObject({ code: 'ERR_LEASE_EXPIRED' });
  }
  expect(await statusOf(service, '/metrics')()).toBe(200);
  // The answer that was under way is broken off, not ended as if it were whole. A reset drops unsent bytes, so the cut
  // can fall anywhere in it.
  const answers = (await slow.readAll()).split(/(?=HTTP\/1\.1 )/).map((text) => ({
    status: text.slice(9, 12),
    hasAllIds: text.match(/\d{19}/g)?.length === 100_000,
    endsJson: text.includes(']}'),
    endsChunks: text.endsWith('\r\n0\r\n\r\n'),
  }));
  expect(answers.pop()).toEqual({ status: '200', hasAllIds: false, endsJson: false, endsChunks: false });
  for (const answer of answers) {
    expect(answer).toEqual({ status: '200', hasAllIds: true, endsJson: true, endsChunks: true });
  }
  expect(await stopped).toMatchObject({ code: 0 });

  database.resume();
  await expect.poll(statusOf(service, '/healthz'), patiently).toBe(200);
  expect((await service.ids(1))[0]).toBeGreaterThan(before);
});

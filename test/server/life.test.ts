// Starting, stopping, and losing the lease.
import { readdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { createPool, hostLease, listLeases } from '../../dist/index.js';
import { cliPath, start } from '../support/process.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { freePort } from '../support/servers.js';
import { serveHere } from './in-process.js';
import { clientOf, issuedWhenStalled, newStateDir, requestFor, spawnService, startService } from './service.js';

const largest = requestFor('/ids?count=100000');
const patiently = { timeout: 30_000 };
const statusOf = (service, path) => async () => (await service.get(path)).status;

/** A lease that had been left to run out would be waited for, with a warning. */
async function expectReleased(dir) {
  const warnings = [];
  const workerIds = hostLease({ dir, among: [9], count: 1 });
  await (await createPool({ workerIds, onWarning: (warning) => warnings.push(warning) })).close();
  expect(warnings).toEqual([]);
}

test.each(['SIGTERM', 'SIGINT'])('%s finishes the answers in flight and releases the lease', async (signal) => {
  const dir = newStateDir();
  const service = await startService(['--worker-ids', '9'], { FLAKEPOOL_STATE_DIR: dir });
  const [idle, slow] = await Promise.all([service.send(''), service.send(largest.repeat(6))]);
  expect(await issuedWhenStalled(service)).toBeLessThan(600_000);
  service.child.kill(signal);
  expect(await idle.readAll()).toBe('');
  await expect(service.send('')).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  service.child.kill(signal);

  const text = await slow.readAll();
  expect(text.match(/\d{19}/g).length).toBe(600_000);
  expect(text.slice(-10)).toBe('"]}\r\n0\r\n\r\n');
  expect(text.match(/Connection: \S+/g).at(-1)).toBe('Connection: close');
  expect(await service.done).toMatchObject({
    code: 0,
    stdout: '',
    stderr: `flakepool: listening on ${service.url}\n`,
  });
  await expectReleased(dir);
});

test.concurrent('a client that never reads does not keep it from stopping', async () => {
  const dir = newStateDir();
  const service = await startService(['--worker-ids', '9'], { FLAKEPOOL_STATE_DIR: dir });
  const { socket } = await service.send(largest.repeat(64));
  await issuedWhenStalled(service);
  const stopMs = Date.now();
  expect(await service.stop()).toMatchObject({ code: 0 });
  // Well before the 30 s after which such a client is cut off anyway.
  expect(Date.now() - stopMs).toBeLessThan(20_000);
  socket.destroy();
  await expectReleased(dir);
});

test.concurrent('a port in use is one line, and takes no lease', async () => {
  const first = await startService();
  const dir = newStateDir();
  const second = await spawnService(['--port', String(first.port)], { FLAKEPOOL_STATE_DIR: dir }).done;
  await first.stop();
  const stderr = `flakepool: Cannot listen on ${first.url}: the port is in use. Choose another with --port.\n`;
  expect(second).toMatchObject({ code: 1, stderr });
  expect(readdirSync(dir)).toEqual([]);
});

test.concurrent.each([
  [['--port', '65536'], {}, '--port'],
  [['--port', '0', '--lease-count', '0'], {}, '--lease-count'],
  [['--port', '0', 'extra'], {}, 'extra'],
  [['--port', '0'], { FLAKEPOOL_TOKEN: '' }, 'FLAKEPOOL_TOKEN is empty'],
  [['--port', '0'], { FLAKEPOOL_TOKEN: 's3cret\n' }, 'line break'],
])('%j with %j is wrong usage', async (args, env, words) => {
  const { code, stderr } = await spawnService(args, env).done;
  expect([code, stderr]).toEqual([2, expect.stringMatching(new RegExp(`^flakepool: .*${words}.*\n$`))]);
  expect(stderr).not.toContain('s3cret');
});

test('clients that would use up its file descriptors are turned away, and it keeps its lease', async () => {
  const dir = newStateDir();
  const port = await freePort();
  const serve = [process.execPath, cliPath, 'serve', '--port', String(port), '--worker-ids', '9', '--ttl-ms', '1500'];
  const { child, done } = start('sh', ['-c', 'ulimit -n 128 && exec "$@"', 'sh', ...serve], {
    env: { FLAKEPOOL_STATE_DIR: dir },
  });
  onTestFinished(() => child.kill('SIGKILL'));
  const service = clientOf(port);
  await expect.poll(statusOf(service, '/healthz'), patiently).toBe(200);
  const clients = await Promise.all(Array.from({ length: 200 }, () => service.send('')));
  const floodedAtMs = Date.now();
  const boundMs = async () => (await listLeases(hostLease({ dir })))[0].boundMs;
  await expect.poll(boundMs, { timeout: 8000 }).toBeGreaterThan(floodedAtMs + 3000);
  for (const { socket } of clients) socket.destroy();
  await expect.poll(statusOf(service, '/ids'), patiently).toBe(200);
  child.kill();
  const { stderr } = await done;
  expect(stderr).toMatch(/64 connections are open.*ulimit -n/);
  expect(stderr).not.toContain('EMFILE');
});

test('while its worker IDs are taken it answers 503, and can be stopped; once they are free it mints', async () => {
  const dir = newStateDir();
  const rival = await createPool({ workerIds: hostLease({ dir, among: [9], count: 1 }) });
  const [kept, stopped] = await Promise.all(
    [0, 1].map(async () => {
      const port = await freePort();
      const service = spawnService(['--port', String(port), '--worker-ids', '9'], { FLAKEPOOL_STATE_DIR: dir });
      onTestFinished(() => service.stop('SIGKILL'));
      await expect.poll(statusOf(clientOf(port), '/healthz'), patiently).toBe(503);
      return { ...service, ...clientOf(port) };
    }),
  );
  expect([await statusOf(kept, '/ids')(), await statusOf(kept, '/decode/1')()]).toEqual([503, 200]);
  expect(await stopped.stop()).toMatchObject({ code: 0 });
  const last = rival.next();
  await rival.close();
  await expect.poll(statusOf(kept, '/healthz'), patiently).toBe(200);
  expect((await kept.ids(1))[0]).toBeGreaterThan(last);
});

test('a clock that steps far back gets 503 with its code, and /healthz tells no more', async () => {
  const clock = scriptedClock();
  const service = await serveHere({ clock, pool: { onWarning() {} } });
  await service.ids(1);
  clock.step(-60_000);
  await expect.poll(statusOf(service, '/ids'), patiently).toBe(503);
  const code = 'ERR_CLOCK_BACKWARDS';
  expect(await (await service.get('/ids')).json()).toEqual({ code, message: expect.stringMatching(/\d ms/) });
  expect(await (await service.get('/healthz')).json()).toEqual({ code, message: 'The service cannot mint now.' });
  clock.step(60_000);
  await expect.poll(statusOf(service, '/ids'), patiently).toBe(200);
});

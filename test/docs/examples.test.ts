import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createPool, hostLease, layouts } from '../../dist/index.js';
import { run, start } from '../support/process.js';

const newDir = () => mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'example-'));

test('fastify-cluster.js repeats no ID across its processes, and stops cleanly', async () => {
  const dir = newDir();
  const env = { PORT: '0', FLAKEPOOL_STATE_DIR: dir };
  const { child, done } = start(process.execPath, ['docs/examples/fastify-cluster.js'], { env });
  onTestFinished(() => void child.kill());
  let printed = '';
  child.stdout.on('data', (text) => {
    printed += text;
  });
  await expect.poll(() => printed.match(/http:\S+\n/g)?.length, { timeout: 30_000 }).toBe(2);
  const url = `${/http:\S+/.exec(printed)[0]}/orders`;

  const ids = [];
  const clients = Array.from({ length: 20 }, async () => {
    for (let request = 0; request < 25; request++) ids.push((await (await fetch(url, { method: 'POST' })).json()).id);
  });
  await Promise.all(clients);
  expect(new Set(ids.filter((id) => typeof id === 'string')).size).toBe(500);
  const among = [...new Set(ids.map((id) => layouts.snowflake.decode(id).worker))];
  expect(among.length).toBe(2);

  child.kill('SIGTERM');
  expect(await done).toMatchObject({ code: 0, stderr: '' });
  // Leases that had been left to run out would be waited for, with a warning.
  const warnings = [];
  const workerIds = hostLease({ dir, among, count: 2 });
  await (await createPool({ workerIds, onWarning: (warning) => warnings.push(warning) })).close();
  expect(warnings).toEqual([]);
});

test('piscina-workers.js draws distinct IDs on its threads', async () => {
  expect(await run(process.execPath, ['docs/examples/piscina-workers.js'])).toMatchObject({
    code: 0,
    stderr: '',
    stdout: '12 tasks drew 600000 IDs, of which 600000 are distinct.\n',
  });
});

test('tour.js mints on two threads, through the rings, even where a pool must name its store', async () => {
  const env = { FLAKEPOOL_STORE: undefined, FLAKEPOOL_STATE_DIR: '/dev/null', DYNO: 'web.1' };
  const { code, stdout, stderr } = await run(process.execPath, ['docs/examples/tour.js'], { env });
  expect([code, stderr]).toEqual([0, '']);
  expect(stdout).toMatch(/^[1-9][\d,]+ IDs from 2 threads and 32 worker IDs.\nChecked: /);
  // How many depends on how often a busy machine lets the threads run.
  expect(Number(/^Rings +([\d.]+)%/m.exec(stdout)[1])).toBeGreaterThan(0);
});

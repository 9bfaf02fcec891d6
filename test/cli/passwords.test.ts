// A store's URL that is put in the wrong place is refused without its password.
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as flakepool from '../../dist/index.js';
import { eventually } from '../support/load.js';
import { cliPath, runCli, start } from '../support/process.js';
import { failureOf, printed } from '../support/stores.js';

const url = 'postgres://app:SECRET@127.0.0.1:1/db';

describe.concurrent('on the command line', () => {
  test.each([
    ...['generate', 'serve', 'sql', 'leases', 'stamp', 'verify', 'decode', 'range', 'help'].map(
      (name) => `${name} URL`,
    ),
    'URL',
    'leases clear URL',
    'generate -n URL',
    'generate -n 1 --url=URL',
    'generate -n 1 --worker-ids URL',
    'generate -n 1 --layout URL',
    'generate -n 1 -o URL',
    'generate -n 1 --store host:URL',
  ])('%s', async (line) => {
    const { code, stdout, stderr } = await runCli(line.replace('URL', url).split(' '));
    expect([code > 0, stdout + stderr]).toEqual([true, expect.not.stringContaining('SECRET')]);
  });
});

test.each([
  url,
  'postgres://app:SECRET,SECRET/ SECRET@127.0.0.1:1/db',
  `postgres://app:${'SECRET'.repeat(20)}@127.0.0.1:1/db`,
  'postgres://127.0.0.1:1/db?password=SECRET',
  'redis://SECRET@127.0.0.1:1',
])('in code, %s', async (text) => {
  const { createBackfill, createPool, hostLease, listLeases, redisLease, storeLease } = flakepool;
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const misuse of [
    () => createPool(text),
    () => createPool({ workerIds: text }),
    () => createBackfill({ workerIds: text, from: 15e11, to: 15e11 }),
    () => hostLease(text),
    () => hostLease({ dir: text }),
    () => hostLease({ among: text }),
    () => storeLease(text),
    () => redisLease(text),
    () => listLeases(text),
    () => vi.stubEnv('FLAKEPOOL_STATE_DIR', text) && createPool(),
  ]) {
    const error = await failureOf((async () => misuse())());
    expect([error.code, printed(error)], String(misuse)).toEqual([
      'ERR_INVALID_OPTION',
      expect.not.stringContaining('SECRET'),
    ]);
  }
});

test.skipIf(!existsSync('/proc/self')).each([[['--store', url]], [[`--store=${url}`]]])(
  'a command that runs with %j keeps no password in the list of processes',
  async (flags) => {
    const { child, done } = start(process.execPath, [cliPath, 'serve', '--port', '0', ...flags]);
    const listed = () => readFileSync(`/proc/${child.pid}/cmdline`, 'utf8');
    await eventually(() => listed().startsWith('flakepool serve --port 0 --store'));
    expect(listed()).not.toContain('SECRET');
    child.kill('SIGKILL');
    await done;
  },
);

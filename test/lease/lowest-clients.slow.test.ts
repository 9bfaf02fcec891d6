// The lowest version of each client that the peer ranges allow.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { eventually } from '../support/load.js';
import { root, run, start } from '../support/process.js';
import { startRedisPair } from '../support/redis-faults.js';
import { hasPostgres, hasRedis, startPostgres } from '../support/servers.js';
import { ownerUntil } from '../support/stores.js';

const manifestOf = (dir) => JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'));
const { dependencies, peerDependencies } = manifestOf(root);

describe.concurrent.each([
  ['ioredis', hasRedis],
  ['redis', hasRedis],
  ['pg', hasPostgres],
])('the lowest %s', (peer, installed) => {
  const lowest = join(root, 'node_modules', `${peer}-lowest`);

  test('is the one that is tested', () => {
    expect(`>=${manifestOf(lowest).version.replace(/\.0$/, '')}`).toBe(peerDependencies[peer]);
  });

  test.skipIf(!installed)(
    'mints, recovers from a fault, and lets the command line exit',
    async ({ onTestFinished }) => {
      const own = ownerUntil(onTestFinished);
      const dir = mkdtempSync(join(tmpdir(), 'flakepool-lowest-'));
      own({ cleanup: () => rmSync(dir, { recursive: true }) });
      for (const entry of ['dist', 'package.json']) cpSync(join(root, entry), join(dir, entry), { recursive: true });
      mkdirSync(join(dir, 'node_modules/@exodus'), { recursive: true });
      for (const name of Object.keys(dependencies))
        symlinkSync(join(root, 'node_modules', name), join(dir, 'node_modules', name));
      symlinkSync(lowest, join(dir, 'node_modules', peer));

      const isRedis = peer !== 'pg';
      const server = own(await (isRedis ? startRedisPair() : startPostgres()));
      const store = ['--store', isRedis ? `${server.url}/1` : server.url];
      const cli = join(dir, 'dist/cli/main.js');
      const pool = [...store, '--worker-ids', '9', '--ttl-ms', '300', ...(isRedis ? ['--durable'] : [])];
      expect(await run(process.execPath, [cli, 'generate', '-n', '1', ...pool])).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/^\d+\n$/),
      });

      const boundMs = async () =>
        JSON.parse((await run(process.execPath, [cli, 'leases', '--json', ...store])).stdout)[0].boundMs;
      const releasedMs = await boundMs();
      const { child, done } = start(process.execPath, [cli, 'serve', '--port', '0', ...pool]);
      own({ close: () => child.kill('SIGKILL') });
      await eventually(async () => (await boundMs()) > releasedMs);
      await (isRedis ? server.failOver() : server.restart());
      const laterMs = Date.now() + 300;
      await eventually(async () => (await boundMs()) > laterMs);
      child.kill('SIGTERM');
      expect(await done).toMatchObject({ code: 0 });
      if (isRedis) expect(await server.cli('info', 'keyspace')).toMatch(/^# Keyspace\s+db1:keys=1,\S+$/);
    },
  );
});

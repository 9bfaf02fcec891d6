import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { hasMariadb, hasMongo, startMariadb, startMongo } from '../support/database-servers.js';
import { eventually } from '../support/load.js';
import { root, runScript, start } from '../support/process.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { ownerUntil } from '../support/stores.js';

const ownForAll = ownerUntil(afterAll);
const { dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** A copy of the built package that can find only these packages. */
function installedWith(...packages) {
  const dir = mkdtempSync(join(tmpdir(), 'flakepool-peers-'));
  ownForAll({ cleanup: () => rmSync(dir, { recursive: true }) });
  for (const entry of ['dist', 'package.json']) cpSync(join(root, entry), join(dir, entry), { recursive: true });
  mkdirSync(join(dir, 'node_modules/@exodus'), { recursive: true });
  for (const name of [...Object.keys(dependencies), ...packages])
    symlinkSync(join(root, 'node_modules', name), join(dir, 'node_modules', name));
  return dir;
}

test('a missing package is named', async () => {
  const { stdout } = await runScript(
    `import { createPool, storeLease } from 'flakepool';
    for (const scheme of ['redis', 'postgres', 'mysql', 'mongodb']) {
      await createPool({ workerIds: storeLease({ url: scheme + '://127.0.0.1:1/0' }) }).catch((error) => console.log(error.code, error.message));
    }`,
    { cwd: installedWith() },
  );
  expect(stdout).toMatch(
    /^ERR_LEASE_STORE .*ioredis or redis.*npm install ioredis\nERR_LEASE_STORE .*npm install pg\n.*npm install mysql2\n.*npm install mongodb\n$/,
  );
});

for (const { peer, installed, startServer, patienceMs = 300 } of [
  { peer: 'ioredis', installed: hasRedis, startServer: () => startRedis({ password: 'p@ss/w:rd' }) },
  { peer: 'redis', installed: hasRedis, startServer: () => startRedis({ password: 'p@ss/w:rd' }) },
  { peer: 'pg', installed: hasPostgres, startServer: startPostgres },
  { peer: 'mysql2', installed: hasMariadb, startServer: startMariadb },
  { peer: 'mongodb', installed: hasMongo, startServer: startMongo, patienceMs: 2000 },
]) {
  // Each peer has its own server and mostly waits, so the peers run at once, and the tests of each in turn.
  describe.skipIf(!installed)(`with only ${peer}`, { concurrent: true }, () => {
    const inTurn = { concurrent: false };
    const own = ownerUntil(afterEach);
    const cwd = installedWith(peer);
    let server;
    beforeAll(async () => {
      server = ownForAll(await startServer());
    });
    afterEach(async () => {
      // Redis must seem to have only just started.
      if (peer.includes('redis')) await server.stop();
      server.resume();
      await server.start();
    });

    /** A process that prints `up` or the failure whenever that changes, and closes the store on SIGTERM. */
    function watch(url) {
      const source = `
        import { setTimeout as sleep } from 'node:timers/promises';
        import { storeLease } from './dist/index.js';
        import { storeKindOf } from './dist/lease/lease.js';
        const store = storeKindOf(storeLease({ url: ${JSON.stringify(url)} })).open({ namespace: 'n', family: 'f', quarantineMs: 0 });
        const { close } = store;
        let closed, last;
        process.on('SIGTERM', () => (closed = Promise.all([close(), close()]).then(() => console.log('closed'))));
        for (; !closed; await sleep(20)) {
          const asking = store.send({ op: 'read', identities: ['1'] }).then(() => 'up', (error) => error.message);
          const state = await Promise.race([asking, sleep(${patienceMs}, 'no answer')]);
          if (state !== last && !closed) console.log((last = state));
        }`;
      const { child, done } = start(process.execPath, ['--input-type=module', '-e', source], { cwd });
      own({ close: () => child.kill('SIGKILL') });
      let output = '';
      child.stdout.on('data', (text) => {
        output += text;
      });
      return {
        async says(pattern) {
          await eventually(() => pattern.test(output));
          output = output.slice(output.search(pattern) + 1);
        },
        async exitsQuietly() {
          child.kill('SIGTERM');
          const result = await done;
          expect(result).toMatchObject({ code: 0, stderr: '', stdout: expect.stringMatching(/closed\n$/) });
          return result.stdout;
        },
      };
    }

    test('it waits for the server, comes back after a crash, and closes though the server hangs', inTurn, async () => {
      await server.stop();
      const watcher = watch(server.url);
      for (const [signal, change] of [
        [/ECONNREFUSED/, 'start'],
        [/^up$/m, 'stop'],
        [/ECONNREFUSED/, 'start'],
        [/^up$/m, 'pause'],
      ]) {
        await watcher.says(signal);
        await server[change]();
      }
      await watcher.says(/no answer|timed out/);
      await watcher.exitsQuietly();
    });

    test('it closes while a server that hangs is still to greet it', inTurn, async () => {
      server.pause();
      const watcher = watch(server.url);
      await watcher.says(/no answer|timed out/);
      await watcher.exitsQuietly();
    });

    test('the command line reaches the store while its output is a pipe', inTurn, async () => {
      const { url } = server;
      const cli = [join(cwd, 'dist/cli/main.js'), 'generate', '-n', '1', '--worker-ids', '9', '--store', url];
      const { child, done } = start(process.execPath, cli);
      // Redis has only just started, so its answer is enough: the wait would be long.
      child.stderr.once('data', () => child.kill());
      const { stdout, stderr } = await done;
      expect(stdout + stderr).toMatch(peer.includes('redis') ? /Redis has just started/ : /^\d+\n$/);
    });

    if (!peer.includes('redis')) {
      test('serve holds a lease that leases shows', inTurn, async () => {
        const cli = (...args) =>
          start(process.execPath, [join(cwd, 'dist/cli/main.js'), ...args, '--store', server.url]);
        const serve = cli('serve', '--port', '0', '--worker-ids', '11');
        own({ close: () => serve.child.kill('SIGKILL') });
        await eventually(async () => (await cli('leases').done).stdout.includes(`${serve.child.pid}`));
        serve.child.kill('SIGTERM');
        expect(await serve.done).toMatchObject({ code: 0 });
      });
    }

    // The server is gone before the program ends, and the pool goes on trying to renew.
    test.each(['stop', 'pause'])('a program ends by itself after its server has had to %s', inTurn, async (fault) => {
      const url = peer.includes('redis') ? `${server.url}?durable=true` : server.url;
      const source = `import { createPool } from 'flakepool';
        await createPool({ onWarning() {} });
        console.log('ready');
        setTimeout(() => {}, 5500);`;
      const env = { FLAKEPOOL_STORE: url };
      const { child, done } = start(process.execPath, ['--input-type=module', '-e', source], { cwd, env });
      child.stdout.once('data', () => server[fault]());
      expect(await done).toMatchObject({ code: 0, stdout: 'ready\n', stderr: '' });
    });

    test('a wrong password is reported and not shown', inTurn, async () => {
      const watcher = watch(Object.assign(new URL(server.url), { username: 'app', password: 'hunter2' }).href);
      await watcher.says(/user( and|,) password/);
      expect(await watcher.exitsQuietly()).not.toContain('hunter2');
    });
  });
}

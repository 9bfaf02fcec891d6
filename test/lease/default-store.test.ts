// Where leases live when nobody says, and where a process must say.
import { existsSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cliPath, root, run, runCli, runScript } from '../support/process.js';
import { repeatsIn } from '../support/runs.js';

const newDir = () => mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'own-'));
const docker = { marks: ['/.dockerenv'] };
const production = { NODE_ENV: 'production' };

/** For a process with a home of its own, which knows nothing of the machine that runs the tests. */
function inside(surroundings, env = {}) {
  const blank = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  const NODE_OPTIONS = `--require ${JSON.stringify(join(root, 'test/support/surroundings.cjs'))}`;
  return { env: { ...blank, HOME: newDir(), NODE_OPTIONS, SURROUNDINGS: JSON.stringify(surroundings), ...env } };
}

const leases = {
  storeLease: ['undefined', 'storeLease()', "storeLease({ among: '0-7' })"],
  hostLease: ['hostLease()', "hostLease({ among: '8-15' })", '[16]'],
};

/** What each of `leases` meets, and the IDs. Making a pool must never throw. */
async function outcomesIn(options) {
  const { stdout, stderr } = await runScript(
    `import { getPool, hostLease, storeLease } from 'flakepool';
    const [outcomes, ids] = [[], []];
    for (const workerIds of [${Object.values(leases).flat()}]) {
      let outcome = 'works';
      const pool = getPool({ workerIds, onWarning: ({ reason }) => (outcome = reason === 'host-not-shared' ? 'warns' : outcome) });
      await pool.take(2000).then(
        (taken) => ids.push(...Array.from(taken, String)),
        ({ code, message }) => (outcome = code === 'ERR_INVALID_OPTION' && /FLAKEPOOL_STORE/.test(message) ? 'refused' : message),
      );
      await pool.close();
      outcomes.push(outcome);
    }
    console.log(JSON.stringify({ outcomes, ids }));`,
    options,
  );
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

describe.concurrent('with no store named', () => {
  const platforms = ['KUBERNETES_SERVICE_HOST', 'VERCEL', 'AWS_LAMBDA_FUNCTION_NAME', 'K_SERVICE', 'DYNO', 'RENDER'];
  test.each([
    ...platforms.map((name) => [{}, { [name]: '127.0.0.1' }, 'refused', 'refused']),
    [{}, { FLY_APP_NAME: 'shop', FLAKEPOOL_STATE_DIR: newDir() }, 'refused', 'refused'],
    [docker, production, 'refused', 'refused'],
    [{ marks: ['/run/.containerenv'] }, production, 'refused', 'refused'],
    [{ mounts: '1 2 8:1 /x /etc/hostname rw' }, production, 'refused', 'refused'],
    [{ ...docker, program: '/usr/local/bin/node', command: 'next-server' }, {}, 'refused', 'refused'],
    [{ command: 'npm start' }, { FLAKEPOOL_STATE_DIR: newDir() }, 'refused', 'refused'],
    [{ ...docker, program: '/bin/bash' }, {}, 'warns', 'warns'],
    [docker, { FLAKEPOOL_STATE_DIR: newDir() }, 'works', 'works'],
    [{}, production, 'refused', 'works'],
    [{}, {}, 'works', 'works'],
  ])('in %j with %j, storeLease: %s, hostLease: %s', async (surroundings, env, ofStore, ofHost) => {
    const { outcomes } = await outcomesIn(inside(surroundings, env));
    expect(outcomes).toEqual([...leases.storeLease.map(() => ofStore), ...leases.hostLease.map(() => ofHost)]);

    const { code, stderr } = await runCli(['generate', '-n', '1', '--worker-ids', '3'], inside(surroundings, env));
    const line =
      ofStore === 'refused' ? /^.*must say where its leases live.*\n$/ : /^.*unique only among the users of.*\n$/;
    expect([code, stderr]).toEqual([ofStore === 'refused' ? 2 : 0, expect.stringMatching(line)]);
  });

  test('every way to start a refused pool is refused, and leaves nothing on disk', async () => {
    const options = inside({}, production);
    const { stdout } = await runScript(
      `import { createPool, getPool } from 'flakepool';
      const pool = getPool();
      const codes = [pool.health().code];
      for (const call of [pool.next, pool.share, () => pool.workerIds]) try { call() } catch ({ code }) { codes.push(code) }
      for (const call of [pool.nextAsync, pool.ready, createPool]) await call().catch(({ code }) => codes.push(code));
      console.log(codes.join());`,
      options,
    );
    expect(stdout).toBe(`${Array(7).fill('ERR_INVALID_OPTION')}\n`);
    expect(existsSync(join(options.env.HOME, '.local'))).toBe(false);
  });

  test('stamp says whose IDs it avoids, and backfills only with a store, which keeps it off a live worker ID', async () => {
    const options = inside({});
    const { stdout: live } = await runCli(['generate', '-n', '1000', '--worker-ids', '1023'], options);
    const { stdout: time } = await runCli(['decode', live.split('\n')[0], '--json'], options);
    const file = join(newDir(), 'rows.csv');
    writeFileSync(file, `name,at\n${`a,${/\d{4}-[\d-]+T[\d:.]+Z/.exec(time)[0]}\n`.repeat(1000)}`);
    const stamp = (...flags) => runCli(['stamp', file, ...flags], options);
    expect((await stamp()).stderr).toMatch(/^.*unique only among the users of.*\n$/);

    const backfill = ['--time-column', 'at', '--among', '1022-1023'];
    expect(await stamp(...backfill)).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(/--store host:/),
    });
    const { stdout, stderr } = await stamp(...backfill, '--store', 'host:');
    const ids = `${live}${stdout}`.match(/^\d+/gm);
    expect([stderr, ids.length, repeatsIn(ids)]).toEqual(['', 2000, 0]);
  });
});

describe.concurrent('FLAKEPOOL_STORE', () => {
  test.each(['host:DIR', 'host:'])('as %s lets replicas that share it mint, with every kind of lease', async (url) => {
    const dir = newDir();
    const named =
      url === 'host:' ? { FLAKEPOOL_STORE: url, FLAKEPOOL_STATE_DIR: dir } : { FLAKEPOOL_STORE: `host:${dir}` };
    const replica = () => inside(docker, { ...production, DYNO: 'web.1', ...named });
    const results = await Promise.all([replica(), replica()].map(outcomesIn));
    expect(results.flatMap(({ outcomes }) => outcomes)).toEqual(Array(12).fill('works'));
    expect(repeatsIn(results.flatMap(({ ids }) => ids))).toBe(0);
    expect(existsSync(join(dir, 'ns-epoch1288834974657-tick1-time22-seq12at0/16.used'))).toBe(true);
    expect(await runCli(['generate', '-n', '1'], replica())).toMatchObject({ code: 0, stderr: '' });
  });

  test('as another directory does not leave exact worker IDs behind in the default one, until they are moved', async () => {
    const [usual, other] = [newDir(), newDir()];
    symlinkSync(usual, join(other, 'link'));
    const settings = (url) => inside({}, { FLAKEPOOL_STATE_DIR: usual, FLAKEPOOL_STORE: url });
    async function backfill(workerId, url) {
      const source = `import { createBackfill } from 'flakepool';
        const backfill = createBackfill({ workerIds: [${workerId}], from: 15e11, to: 15e11 });
        console.log(await backfill.then(({ at }) => String(at(15e11)), ({ message }) => message));`;
      return (await runScript(source, settings(url))).stdout;
    }
    expect(await backfill(900, 'host:')).toMatch(/^\d+\n$/);
    expect(await backfill(900, `host:${other}/link`)).toContain('to be unused from');
    const [, command] = /900 have been used.*run: (.*) \(with/.exec(await backfill(900, `host:${other}`));
    const move = ['-c', command.replace('flakepool', `${process.execPath} ${cliPath}`)];
    expect(await run('/bin/sh', move, settings(`host:${other}`))).toMatchObject({ code: 0 });
    expect(await backfill(900, `host:${other}`)).toContain('to be unused from');
    expect(await backfill(901, `host:${other}`)).toMatch(/^\d+\n$/);
  });

  test('is not needed by a hostLease that names its directory', async () => {
    const source = `import { createPool, hostLease } from 'flakepool';
      await createPool({ workerIds: hostLease({ dir: process.env.HOME }) });`;
    expect(await runScript(source, inside(docker, { DYNO: 'web.1' }))).toMatchObject({ code: 0, stderr: '' });
  });

  test.each([
    ['', '', /FLAKEPOOL_STORE is empty/],
    ['placeholder', '', /The store URL/],
    ['kubernetes:', '', /needs a pod/],
    [undefined, "process.env.FLAKEPOOL_STORE = 'redis://127.0.0.1:1'", /only after this lease was made/],
  ])('as %j %s fails a pool when it starts, and never falls back to a directory', async (url, later, message) => {
    const { stdout } = await runScript(
      `import { getPool } from 'flakepool';
      const pools = [getPool(), getPool({ name: 'exact', workerIds: [1] })];
      ${later};
      console.log(JSON.stringify(pools.map((pool) => pool.health())));`,
      inside({}, { FLAKEPOOL_STORE: url }),
    );
    const health = { ok: false, code: 'ERR_INVALID_OPTION', message: expect.stringMatching(message) };
    expect(JSON.parse(stdout)).toEqual([health, health]);
  });
});

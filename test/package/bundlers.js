// `npm run test:bundlers [-- NAME...]`: the packed package under bundlers and runtimes that are too slow to install for
// `npm test`. Each gets a project of its own in a temporary directory, from the npm registry.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { root, run, start } from '../support/process.js';
import { assertThreadsServed, assertWarnedOnce, resultOf, settingsFor } from './bundling.js';

const dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'flakepool-bundlers-')));
after(() => fs.rmSync(dir, { recursive: true, force: true }));

const env = {
  FLAKEPOOL_STORE: 'host:',
  // Not the settings of the npm that is running this.
  ...Object.fromEntries(Object.keys(process.env).flatMap((name) => (/^npm_/.test(name) ? [[name, undefined]] : []))),
  FLAKEPOOL_STATE_DIR: join(dir, 'state'),
  NO_COLOR: '1',
  DO_NOT_TRACK: '1',
  NEXT_TELEMETRY_DISABLED: '1',
  YARN_ENABLE_TELEMETRY: '0',
  YARN_ENABLE_IMMUTABLE_INSTALLS: '0',
  YARN_GLOBAL_FOLDER: join(dir, 'yarn'),
  DENO_NO_UPDATE_CHECK: '1',
  DENO_DIR: join(dir, 'deno'),
};

const shell = (cwd, command) => run('sh', ['-c', command], { cwd, env, timeout: 600_000 });

async function succeed(cwd, command) {
  const { code, stdout, stderr } = await shell(cwd, command);
  assert.equal(code, 0, `${command}\n${stdout}${stderr}`);
  return stdout + stderr;
}

const build = async (cwd, command) => assert.doesNotMatch(await succeed(cwd, command), /warning|⚠|error/i);
const surge = async (cwd, command) => resultOf(await shell(cwd, command));

/** `command` runs consumer/portable.mjs. */
async function assertPortableWorks(cwd, command) {
  assert.deepEqual(resultOf(await shell(cwd, command)), { distinct: 20_000, text: 'usr_27kr3hyfmjfb3yv2a991s277z4' });
}

await succeed(root, `npm pack --pack-destination "${dir}"`);
const tarball = join(
  dir,
  fs.readdirSync(dir).find((name) => name.endsWith('.tgz')),
);

function write(cwd, path, text) {
  fs.mkdirSync(dirname(join(cwd, path)), { recursive: true });
  fs.writeFileSync(join(cwd, path), text);
}

function newProject() {
  const cwd = fs.mkdtempSync(join(dir, 'project-'));
  for (const name of ['app.mjs', 'portable.mjs', 'surge.cjs'])
    fs.cpSync(join(root, 'test/package/consumer', name), join(cwd, name));
  write(cwd, 'package.json', '{ "private": true }');
  return cwd;
}

/** Runs `use` on a copy of `output`, while the project that made it is out of reach. */
async function deployed(cwd, output, use) {
  const elsewhere = fs.mkdtempSync(join(dir, 'deployed-'));
  fs.cpSync(join(cwd, output), elsewhere, { recursive: true, verbatimSymlinks: true });
  fs.renameSync(cwd, `${cwd}-away`);
  return use(elsewhere).finally(() => fs.renameSync(`${cwd}-away`, cwd));
}

function check(name, packages, body) {
  const names = process.argv.slice(2);
  test(name, { skip: names.length > 0 && !names.includes(name) }, async (t) => {
    const cwd = newProject();
    await succeed(cwd, `npm install --no-audit --no-fund "${tarball}" ${packages.join(' ')}`);
    t.diagnostic((await succeed(cwd, 'npm ls')).split('\n').slice(1).join(' '));
    await body(cwd, t);
  });
}

check('ncc', ['@vercel/ncc'], async (cwd, t) => {
  await t.test('with no settings', async () => {
    await build(cwd, 'npx ncc build app.mjs --out plain');
    assertWarnedOnce(await deployed(cwd, 'plain', (there) => surge(there, 'node index.mjs')));
  });
  await t.test("with the manual's", async () => {
    await build(cwd, settingsFor('ncc'));
    assertThreadsServed(await surge(cwd, 'node out/index.mjs'));
  });
});

check('webpack', ['webpack', 'webpack-cli'], async (cwd, t) => {
  await t.test('with no settings', async () => {
    await build(cwd, 'npx webpack ./app.mjs --target node --mode production');
    assertThreadsServed(await surge(cwd, 'node dist/main.js'));
    assertWarnedOnce(await deployed(cwd, 'dist', (there) => surge(there, 'node main.js')));
  });
  await t.test('flakepool/generator, for the web', async () => {
    await build(cwd, 'npx webpack ./portable.mjs --target web --mode production --output-path web');
    await assertPortableWorks(cwd, 'node web/main.js');
  });
  await t.test("with the manual's", async () => {
    write(cwd, 'webpack.config.mjs', settingsFor('webpack'));
    await build(cwd, 'npx webpack --mode production');
    assertThreadsServed(await deployed(cwd, '.', (there) => surge(there, 'node dist/main.js')));
  });
});

/** Starts a Next.js server, and gives its route's answer. */
async function askNext(cwd, ...args) {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await once(listener.close(), 'close');
  const { child, done } = start(process.execPath, args, { cwd, env: { ...env, PORT: port, HOSTNAME: '127.0.0.1' } });
  try {
    while (child.exitCode === null && child.signalCode === null) {
      const response = await fetch(`http://127.0.0.1:${port}/surge`).catch(() => sleep(200));
      if (response?.ok) return await response.json();
      if (response) break;
    }
  } finally {
    child.kill();
    await done;
  }
  assert.fail(`Next.js gave no answer. ${(await done).stderr}`);
}

function writeRoute(cwd) {
  const route = `import { getPool, hostLease } from 'flakepool';
    import surge from '../../surge.cjs';
    export const GET = async () => Response.json(await surge({ getPool, hostLease }));`;
  write(cwd, 'app/surge/route.js', route);
  write(cwd, 'manual.mjs', settingsFor('Next.js'));
}

async function buildNext(cwd, config, bundler) {
  write(cwd, 'next.config.mjs', `import manual from './manual.mjs';\nexport default ${config};`);
  await build(cwd, `npx next build ${bundler}`);
}

const askStandalone = (cwd) => deployed(cwd, '.next/standalone', (there) => askNext(there, 'server.js'));

check('next', ['next', 'react', 'react-dom'], async (cwd, t) => {
  writeRoute(cwd);
  const inPlace = () => askNext(cwd, 'node_modules/next/dist/bin/next', 'start', '--hostname', '127.0.0.1');
  // In place, the bundle may find the installed package by itself.
  const assertEither = (result) => (result.prefetched > 0 ? assertThreadsServed : assertWarnedOnce)(result);
  const cases = [
    ['{}', inPlace, assertEither],
    ["{ output: 'standalone' }", askStandalone, assertWarnedOnce],
    ['manual', inPlace, assertThreadsServed],
    ["{ ...manual, output: 'standalone' }", askStandalone, assertThreadsServed],
  ];
  for (const bundler of ['--turbopack', '--webpack']) {
    for (const [config, ask, assertResult] of cases) {
      await t.test(`${bundler} with ${config}`, async () => {
        await buildNext(cwd, config, bundler);
        assertResult(await ask(cwd));
      });
    }
  }
});

check('next-pnpm', ['pnpm@10'], async (tools) => {
  const cwd = newProject();
  const pnpm = `"${join(tools, 'node_modules/.bin/pnpm')}" --store-dir "${join(dir, 'pnpm')}"`;
  await succeed(cwd, `${pnpm} add "${tarball}" next react react-dom`);
  writeRoute(cwd);
  await buildNext(cwd, "{ ...manual, output: 'standalone' }", '--turbopack');
  assertThreadsServed(await askStandalone(cwd));
});

check('yarn', ['@yarnpkg/cli-dist'], async (tools) => {
  const cwd = newProject();
  const yarn = `node "${join(tools, 'node_modules/@yarnpkg/cli-dist/bin/yarn.js')}"`;
  write(cwd, 'yarn.lock', '');
  write(cwd, '.yarnrc.yml', `nodeLinker: pnp\nnpmRegistryServer: ${await succeed(cwd, 'npm config get registry')}`);
  await succeed(cwd, `${yarn} add "flakepool@file:${tarball}"`);
  assert.ok(!fs.existsSync(join(cwd, 'node_modules')));
  assertThreadsServed(await surge(cwd, `${yarn} node app.mjs`));
});

check('bun', ['bun'], async (cwd) => {
  assertThreadsServed(await surge(cwd, 'npx bun app.mjs'));
  await assertPortableWorks(cwd, 'npx bun portable.mjs');
});

check('deno', ['deno'], async (cwd) => {
  assertThreadsServed(await surge(cwd, `npx ${settingsFor("Yarn Plug'n'Play, Bun and Deno")}`));
  await assertPortableWorks(cwd, 'npx deno run portable.mjs');
});

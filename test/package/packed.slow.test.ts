import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { root, run } from '../support/process.js';
import { assertThreadsServed, assertWarnedOnce, resultOf, settingsFor } from './bundling.js';
import { packAndInstall, staleFile } from './install.js';

let installed: Awaited<ReturnType<typeof packAndInstall>>;
beforeAll(async () => {
  installed = await packAndInstall();
});
afterAll(() => installed && rmSync(installed.dir, { recursive: true, force: true }));

const tool = (name) => join(root, 'node_modules/.bin', name);

/** Runs a program in the consumer's directory, with a state directory of its own. */
async function inApp(command, args) {
  const scratch = mkdtempSync(join(installed.dir, 'run-'));
  const stateDir = join(scratch, 'state');
  const startMs = Date.now();
  const env = { ...installed.env, FLAKEPOOL_STATE_DIR: stateDir, TMPDIR: scratch, NO_COLOR: '1' };
  return { ...(await run(command, args, { cwd: installed.app, env })), scratch, stateDir, startMs };
}
const node = (...args) => inApp(process.execPath, args);

function expectGoodIds({ distinct, times }, startMs) {
  expect(distinct).toBe(70_035);
  for (const time of times) {
    expect(time).toBeGreaterThanOrEqual(startMs);
    expect(time).toBeLessThanOrEqual(Date.now());
  }
}

function expectExercised(result) {
  expect(result).toMatchObject({ code: 0, stderr: '' });
  expectGoodIds(JSON.parse(result.stdout), result.startMs);
}

test('the pack holds the build, the manual and nothing stale', () => {
  const home = join(installed.app, 'node_modules/flakepool');
  const always = ['CHANGELOG.md', 'LICENSE', 'README.md', 'package.json'];
  expect(readdirSync(home).filter((name) => !always.includes(name))).toEqual(['dist', 'docs']);
  expect(existsSync(join(home, staleFile))).toBe(false);
  const scripts = readdirSync(join(home, 'dist'), { recursive: true }).filter((path) => /\.c?js$/.test(path));
  expect(scripts.filter((path) => !/^(bundle|cjs)\/[^/]+$/.test(path))).toEqual([]);
  expect(statSync(join(installed.dir, 'source/dist/bundle/cli.js')).mode & 0o111).toBe(0o111);
});

test.each([
  ['publint', ['--strict']],
  ['attw', ['--no-definitely-typed']],
])('%s finds no fault', async (name, flags) => {
  expect(await inApp(tool(name), [installed.tarball, ...flags])).toMatchObject({ code: 0 });
});

describe('loading', () => {
  test.each([
    ['import', ['import.mjs']],
    ['require()', ['require.cjs']],
    ['require() where it cannot load ES modules', ['--no-experimental-require-module', 'require.cjs']],
    ['a worker thread', ['in-thread.mjs']],
    ['--input-type=module -e', ['--input-type=module', '-e', "import './import.mjs'"]],
  ])('by %s', async (_way, args) => expectExercised(await node(...args)));

  test('import and require() give Node one copy, and the CommonJS copy has the same exports', async () => {
    const compare = `import('flakepool').then((esm) => {
      const cjs = require('flakepool');
      console.log(esm.getPool === cjs.getPool, String(Object.keys(esm)) === String(Object.keys(cjs).sort()));
    })`;
    expect((await node('-e', compare)).stdout).toBe('true true\n');
    expect((await node('--no-experimental-require-module', '-e', compare)).stdout).toBe('false true\n');
  });

  test.each([[[]], [['--no-experimental-require-module']]])(
    'the entries share their objects, with %j',
    async (flags) => {
      const compare = `const [main, layout, generator] = ['', '/layout', '/generator'].map((entry) => require('flakepool' + entry));
      require('flakepool/testing').checkLeaseStore({}).catch((error) => {
        console.log(main.layouts === layout.layouts, main.FlakepoolError === layout.FlakepoolError);
        console.log(error instanceof main.FlakepoolError, main.createGenerator === generator.createGenerator);
      })`;
      expect((await node(...flags, '-e', compare)).stdout).toBe('true true\ntrue true\n');
    },
  );

  test('a stack trace names functions, and points at a short line', async () => {
    const { stderr } = await node('-e', "require('flakepool').createGenerator({ workerId: -1 })");
    const [, file, line] = stderr.match(/at (?:Module\.)?createGenerator \((file:.*):(\d+):\d+\)/);
    expect(stderr).toContain('at checkInteger (');
    expect(readFileSync(new URL(file), 'utf8').split('\n')[line - 1].length).toBeLessThan(160);
  });

  /** The URL of each module that a program imports. */
  async function loadedBy(...args) {
    const { code, stderr, scratch } = await node('--import', './list-loaded.mjs', ...args);
    expect(code, stderr).toBe(0);
    return [...new Set(readFileSync(join(scratch, 'loaded'), 'utf8').split('\n'))];
  }

  test('a first ID takes three files, and imports no slow built-in', async () => {
    const program = "import { getPool, hostLease } from 'flakepool'; getPool({ workerIds: hostLease() }).next()";
    const loaded = await loadedBy('--input-type=module', '-e', program);
    expect(loaded.filter((url) => url.includes('node_modules'))).toHaveLength(3);
    expect(loaded.filter((url) => /^node:(crypto|fs|https?|stream|worker_threads)\b/.test(url))).toEqual([]);
  });

  test('only a file with text beyond ASCII and no mark loads the library that detects encodings', async () => {
    const cli = 'node_modules/flakepool/dist/bundle/cli.js';
    const report = `process.on('exit', () => console.error(Object.keys(require.cache).join()))`;
    writeFileSync(join(installed.app, 'report.cjs'), report);
    for (const [text, loads] of [
      ['name\nAda\n', false],
      ['\ufeffname\nZoë\n', false],
      ['name\nZoë\n', true],
    ]) {
      writeFileSync(join(installed.app, 'rows.csv'), text);
      const { stdout, stderr } = await node('-r', './report.cjs', cli, 'stamp', 'rows.csv');
      expect([stdout.replace(/\w+,/g, ''), stderr.includes('jschardet')]).toEqual([text, loads]);
    }
    expect(`${await loadedBy(cli, 'generate', '-n', '1')}`).not.toContain('@exodus');
  });

  // Node 20 can abort if a thread is stopped in the middle of that, which a close() at the wrong moment would do.
  test("a thread's file is no ES module for require() to load", async () => {
    const dir = join(installed.app, 'node_modules/flakepool/dist/bundle');
    const file = join(
      dir,
      readdirSync(dir).find((name) => name.startsWith('producer-thread')),
    );
    const result = await node('--no-experimental-require-module', '-p', `typeof require(${JSON.stringify(file)})`);
    expect(result.stdout).toBe('function\n');
  });

  test('npx flakepool', async () => {
    const result = await inApp('npx', ['--no', 'flakepool', 'generate', '-n', '3']);
    expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/^(\d{19}\n){3}$/) });
  });
});

test.each([
  ['nodenext', { module: 'nodenext' }, ['types.mts', 'types.cts']],
  ['node16', { module: 'node16', target: 'es2020', lib: ['es2020'] }, ['types.mts', 'types.cts']],
  [
    'bundler',
    { module: 'esnext', moduleResolution: 'bundler', target: 'es2022', lib: ['es2022', 'dom'] },
    ['types.ts'],
  ],
  ['bundler, from CommonJS', { module: 'commonjs', moduleResolution: 'bundler', target: 'es2021' }, ['types.cts']],
])('the types hold under %s', async (_name, options, files) => {
  const { app } = installed;
  for (const copy of ['types.mts', 'types.cts']) cpSync(join(app, 'types.ts'), join(app, copy));
  const compilerOptions = { ...options, strict: true, noEmit: true, skipLibCheck: false };
  writeFileSync(join(app, 'tsconfig.check.json'), JSON.stringify({ compilerOptions, files }));
  expect(await inApp(tool('tsc'), ['-p', 'tsconfig.check.json'])).toMatchObject({ stdout: '', code: 0 });
});

test.each([
  ['vitest', [tool('vitest'), 'run', '--no-cache', 'vitest.spec']],
  ['node:test', ['--test', 'node-test.mjs']],
  ['Jest', [tool('jest'), '--detectOpenHandles', 'jest.spec']],
])("%s's fake timers reach neither IDs nor leases, and the run ends by itself", async (_runner, args) => {
  const result = await node(...args);
  const output = result.stdout + result.stderr;
  expect(result.code, output).toBe(0);
  expect(output).not.toMatch(/open handle|did not exit|prevents? .* from exiting/i);
  expectGoodIds(JSON.parse(readFileSync(join(result.scratch, 'result.json'), 'utf8')), result.startMs);

  const bounds = boundsIn(result.stateDir);
  expect(bounds.length).toBeGreaterThanOrEqual(2);
  expect(Math.max(...bounds)).toBeLessThanOrEqual(Date.now());
});

/** Every Unix time in the names and contents of a state directory's files. */
function boundsIn(dir) {
  const paths = readdirSync(dir, { recursive: true }).map((path) => join(dir, path));
  const texts = paths.filter((path) => statSync(path).isFile()).map((path) => path + readFileSync(path, 'utf8'));
  return texts.flatMap((text) => text.match(/(?<![\da-z])\d{13}(?![\da-z])/g) ?? []).map(Number);
}

describe('esbuild', () => {
  /** The bundle lies outside the project, where no node_modules can be found. */
  async function bundle(options, format) {
    const outfile = join(mkdtempSync(join(installed.dir, 'out-')), format === 'esm' ? 'app.mjs' : 'app.cjs');
    const settings = { bundle: true, minify: true, platform: 'node', logLevel: 'silent' };
    const { warnings } = await build({ ...settings, ...options, absWorkingDir: installed.app, format, outfile });
    expect(warnings).toEqual([]);
    return outfile;
  }

  test.each([
    ['app.mjs', 'esm'],
    ['app.mjs', 'cjs'],
    ['app.cjs', 'cjs'],
    ['app.cjs', 'esm'],
  ])('with no settings, %s as %s mints, and under load warns once', async (entry, format) => {
    assertWarnedOnce(resultOf(await node(await bundle({ entryPoints: [entry] }, format))));
  });

  test.each(['', ' --format=esm --outfile=out/app.mjs'])(
    "the manual's command%s brings the threads back",
    async (more) => {
      const command = settingsFor('esbuild')
        .trim()
        .replace('npx esbuild', `"${tool('esbuild')}"`);
      expect(await inApp('sh', ['-c', command + more])).toMatchObject({ code: 0 });
      assertThreadsServed(resultOf(await node(more ? 'out/app.mjs' : 'out/app.cjs')));
    },
  );

  async function bundleWithThreads(threads) {
    const contents = `import { getPool, hostLease } from 'flakepool';
      await getPool({ workerIds: hostLease(), threads: ${threads} }).take(16_000_000);`;
    return node(await bundle({ stdin: { contents, resolveDir: installed.app } }, 'esm'));
  }

  test('with threads: 0 a bundle is silent under load', async () => {
    expect(await bundleWithThreads(0)).toMatchObject({ code: 0, stderr: '' });
  });

  test('with threads: 1 a bundle says how to mend it, and takes no lease', async () => {
    const { code, stderr, stateDir } = await bundleWithThreads(1);
    expect(code).toBe(1);
    expect(stderr).toMatch(/^\w+(?: \[FlakepoolError\])?: The pool's threads cannot be loaded.*--external:flakepool/m);
    expect(existsSync(stateDir)).toBe(false);
  });
});

test("a pool does not run another release's thread", async () => {
  const other = join(mkdtempSync(join(installed.dir, 'other-')), 'app');
  cpSync(installed.app, other, { recursive: true });
  const dir = join(other, 'node_modules/flakepool/dist/bundle');
  const name = readdirSync(dir).find((name) => /^producer-thread-[\w-]{8}\.cjs$/.test(name));
  renameSync(join(dir, name), join(dir, 'producer-thread-00000000.cjs'));
  assertWarnedOnce(resultOf(await node(join(other, 'app.mjs'))));
});

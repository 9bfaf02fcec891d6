import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { root, run } from '../support/process.js';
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
  const always = ['LICENSE', 'README.md', 'package.json'];
  expect(readdirSync(home).filter((name) => !always.includes(name))).toEqual(['dist', 'docs']);
  expect(existsSync(join(home, staleFile))).toBe(false);
  expect(statSync(join(installed.dir, 'source/dist/cli/main.js')).mode & 0o111).toBe(0o111);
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

describe.each([
  ['import.mjs', 'esm'],
  ['import.mjs', 'cjs'],
  ['require.cjs', 'cjs'],
  ['require.cjs', 'esm'],
])('%s bundled by esbuild as %s', (entry, format) => {
  async function bundle(external) {
    const outfile = join(installed.app, 'out', format === 'esm' ? 'app.mjs' : 'app.cjs');
    const entryPoints = [join(installed.app, entry)];
    await build({ entryPoints, outfile, format, external, bundle: true, platform: 'node', logLevel: 'silent' });
    return node(outfile);
  }

  // esbuild cannot turn a require() of any external package into an import.
  if (entry === 'import.mjs' || format === 'cjs') {
    test('works with flakepool external', async () => expectExercised(await bundle(['flakepool'])));
  }

  test('says how to mend it with flakepool inside, and takes no lease', async () => {
    const result = await bundle([]);
    expect(result.code).toBe(1);
    expect(result.stderr).toContain("code: 'ERR_THREAD_START'");
    expect(result.stderr).toMatch(/FlakepoolError: .*--external:flakepool/m);
    expect(existsSync(result.stateDir)).toBe(false);
  });
});

// Runs every js and cjs block of the manual, and checks each line that ends in `// => value`.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasMariadb, hasMongo, newMysqlDatabase, startMariadb, startMongo } from '../support/database-servers.js';
import { root, run } from '../support/process.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { anchorsIn, blocksIn, linksIn, pages, textOf } from './pages.js';

/** By the variable that a sample reads. `urlFor` gives the sample a database of its own. */
const serverKinds = {
  REDIS_URL: {
    installed: hasRedis,
    start: () => startRedis({ args: ['--databases', String(samples.length)] }),
    urlFor: (server, index) => `${server.url}/${index}`,
  },
  DATABASE_URL: { installed: hasPostgres, start: () => startPostgres(), urlFor: newPostgresDatabase },
  MYSQL_URL: {
    installed: hasMariadb,
    start: () => startMariadb(),
    urlFor: (server, index) => newMysqlDatabase(server, `sample_${index}`),
  },
  MONGODB_URL: {
    installed: hasMongo,
    start: () => startMongo(),
    urlFor: (server, index) => new URL(`sample_${index}`, server.url).href,
  },
};
const variables = Object.keys(serverKinds);

const fileNames = { js: 'sample.mjs', cjs: 'sample.cjs' };
const samples = pages
  .flatMap((page) => blocksIn(textOf(page)).map((block) => ({ page, ...block })))
  .filter(({ language }) => language in fileNames)
  .map((sample, index) => ({
    ...sample,
    index,
    needs: variables.filter((variable) => sample.code.includes(variable)),
  }))
  // Last, because a lease waits out a Redis server that has only just started.
  .sort((a, b) => Number(a.needs.includes('REDIS_URL')) - Number(b.needs.includes('REDIS_URL')));

// Samples find flakepool in the inner node_modules, and the checkout's other packages in the outer.
const outer = mkdtempSync(join(tmpdir(), 'flakepool-samples-'));
const project = join(outer, 'project');
const servers = {};

beforeAll(async () => {
  mkdirSync(join(project, 'node_modules'), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(outer, 'node_modules'));
  symlinkSync(root, join(project, 'node_modules/flakepool'));
  const needed = variables.filter(
    (name) => serverKinds[name].installed && samples.some(({ needs }) => needs.includes(name)),
  );
  await Promise.all(
    needed.map(async (name) => {
      servers[name] = await serverKinds[name].start();
    }),
  );
});

afterAll(async () => {
  await Promise.all(Object.values(servers).map((server) => server.cleanup()));
  rmSync(outer, { recursive: true, force: true });
});

async function newPostgresDatabase(server, index) {
  const name = `sample_${index}`;
  const client = new pg.Client(server.url);
  await client.connect();
  await client.query(`create database ${name}`);
  await client.end();
  return new URL(name, server.url).href;
}

/** Gives what the sample claims and what it really gave, each as `line: value`. */
async function runSample({ language, code, line: fenceLine, index, needs = [] }) {
  const claimed = [];
  const lines = code.split('\n').map((text, offset) => {
    const [, declaration = '', expression, value] =
      /^(\s*(?:const|let) .+? = )?(.*?);?\s*\/\/ => (.*)$/.exec(text) ?? [];
    if (value === undefined) return text;
    const line = fenceLine + 1 + offset;
    claimed.push(`${line}: ${value}`);
    return `${declaration}claim(${line}, ${expression.replace(/^\s*console\.log\b/, '')});`;
  });
  const dir = mkdtempSync(join(project, 'sample-'));
  const env = {
    CLAIMS_FILE: join(dir, 'claims.txt'),
    FLAKEPOOL_STATE_DIR: join(dir, 'state'),
  };
  for (const name of variables) {
    env[name] = needs.includes(name) ? await serverKinds[name].urlFor(servers[name], index) : undefined;
  }
  // Padded, so that a stack trace gives the page's line numbers.
  writeFileSync(join(dir, fileNames[language]), '\n'.repeat(fenceLine) + lines.join('\n'));
  writeFileSync(env.CLAIMS_FILE, '');
  const args = ['--require', join(root, 'test/docs/claims.cjs'), fileNames[language]];
  const result = await run(process.execPath, args, { cwd: dir, env });
  const found = new Set(readFileSync(env.CLAIMS_FILE, 'utf8').split('\n').filter(Boolean));
  return { ...result, claimed: claimed.sort(), found: [...found].sort() };
}

test('a false claim, and one that is never reached, are noticed', async () => {
  const code = "const sum = 1 + 1; // => 3\n[sum, 'a']; // => [ 2, 'a' ]\nif (!sum) {\n  sum; // => 2\n}\n";
  expect(await runSample({ language: 'js', code, line: 1 })).toMatchObject({
    claimed: ['2: 3', "3: [ 2, 'a' ]", '5: 2'],
    found: ['2: 2', "3: [ 2, 'a' ]"],
  });
  expect(samples.length).toBeGreaterThan(0);
});

describe.concurrent('the sample at', () => {
  for (const sample of samples) {
    const lacksServer = sample.needs.some((name) => !serverKinds[name].installed);
    test.skipIf(lacksServer)(`${sample.page}:${sample.line}`, async () => {
      const { code, stdout, stderr, claimed, found } = await runSample(sample);
      expect(code, stderr + stdout.slice(-2000)).toBe(0);
      expect(found).toEqual(claimed);
    });
  }
});

test.each(pages)('%s names no block so that it escapes being run', (page) => {
  const escapes = blocksIn(textOf(page)).filter(({ language }) => ['javascript', 'mjs', 'node'].includes(language));
  // Bundlers' settings are no programs. test/package/bundlers.js builds with them.
  expect(escapes.filter(({ code }) => page !== 'docs/bundlers.md' || !code.startsWith('export default'))).toEqual([]);
});

test.each(pages)('the links of %s lead somewhere', (page) => {
  const broken = linksIn(textOf(page)).filter((link) => {
    if (/^[a-z]+:/.test(link)) return false;
    const [path, anchor] = link.split('#').map(decodeURIComponent);
    const target = path ? join(dirname(page), path) : page;
    if (!existsSync(join(root, target))) return true;
    return anchor !== undefined && target.endsWith('.md') && !anchorsIn(textOf(target)).includes(anchor);
  });
  expect(broken).toEqual([]);
});

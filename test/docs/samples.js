// Runs the js and cjs blocks of the manual, and checks each line that ends in `// => value`.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { root, run } from '../support/process.js';
import { blocksIn, pages, textOf } from './pages.js';

/** A sample that names one of these `needs` that server. */
const variables = ['REDIS_URL', 'DATABASE_URL', 'MYSQL_URL', 'MONGODB_URL'];
const fileNames = { js: 'sample.mjs', cjs: 'sample.cjs' };

const extras = Object.keys(JSON.parse(readFileSync(join(root, 'extras/package.json'), 'utf8')).devDependencies);
const importsExtra = (code) => extras.some((name) => new RegExp(`(from |require\\(|import\\()'${name}['/]`).test(code));

/** A sample `isSlow` if it needs a server, or a package that `npm ci` does not install. */
export const samples = pages
  .flatMap((page) => blocksIn(textOf(page)).map((block) => ({ page, ...block })))
  .filter(({ language }) => language in fileNames)
  .map((sample) => ({ ...sample, needs: variables.filter((variable) => sample.code.includes(variable)) }))
  .map((sample) => ({ ...sample, isSlow: sample.needs.length > 0 || importsExtra(sample.code) }));

/** A sample finds flakepool in the inner node_modules, and the checkout's other packages in the outer. */
function makeProject(outer) {
  const project = join(outer, 'project');
  mkdirSync(join(project, 'node_modules'), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(outer, 'node_modules'));
  symlinkSync(root, join(project, 'node_modules/flakepool'));
  return project;
}

/** Gives what the sample claims and what it really gave, each as `line: value`. `urls` are by variable. */
export async function runSample({ language, code, line: fenceLine }, urls = {}) {
  const claimed = [];
  const lines = code.split('\n').map((text, offset) => {
    const [, declaration = '', expression, value] =
      /^(\s*(?:const|let) .+? = )?(.*?);?\s*\/\/ => (.*)$/.exec(text) ?? [];
    if (value === undefined) return text;
    const line = fenceLine + 1 + offset;
    claimed.push(`${line}: ${value}`);
    return `${declaration}claim(${line}, ${expression.replace(/^\s*console\.log\b/, '')});`;
  });
  const outer = mkdtempSync(join(tmpdir(), 'flakepool-sample-'));
  try {
    const dir = makeProject(outer);
    const env = {
      ...Object.fromEntries(variables.map((name) => [name, urls[name]])),
      CLAIMS_FILE: join(dir, 'claims.txt'),
      FLAKEPOOL_STATE_DIR: join(dir, 'state'),
    };
    // Padded, so that a stack trace gives the page's line numbers.
    writeFileSync(join(dir, fileNames[language]), '\n'.repeat(fenceLine) + lines.join('\n'));
    writeFileSync(env.CLAIMS_FILE, '');
    const args = ['--require', join(root, 'test/docs/claims.cjs'), fileNames[language]];
    const result = await run(process.execPath, args, { cwd: dir, env });
    const found = new Set(readFileSync(env.CLAIMS_FILE, 'utf8').split('\n').filter(Boolean));
    return { ...result, claimed: claimed.sort(), found: [...found].sort() };
  } finally {
    rmSync(outer, { recursive: true, force: true });
  }
}

export async function expectSampleHolds(sample, urls) {
  const { code, stdout, stderr, claimed, found } = await runSample(sample, urls);
  expect(code, stderr + stdout.slice(-2000)).toBe(0);
  expect(found).toEqual(claimed);
}

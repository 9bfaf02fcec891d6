// Runs the recipes of docs/orms.md in a project of their own, with more checks around the part marked "In use".
import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { blocksIn, textOf } from '../docs/pages.js';
import { root, run } from '../support/process.js';

const manual = textOf('docs/orms.md');

export const idsModule = blocksIn(manual)[0].code;
export const blocksOf = (orm) => blocksIn(manual.split(`\n## ${orm}\n`)[1].split('\n## ')[0]).map(({ code }) => code);
export const recipeOf = (orm) => blocksOf(orm).at(-1);

/** A directory under `parent` with `ids.js` and these files, which finds flakepool and the checkout's other packages. */
export function makeProject(parent, files, drizzleDir = join(root, 'node_modules')) {
  const outer = mkdtempSync(join(parent, 'orm-'));
  const dir = join(outer, 'project');
  mkdirSync(join(dir, 'node_modules'), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(outer, 'node_modules'));
  for (const name of ['drizzle-kit', 'drizzle-orm'])
    symlinkSync(join(drizzleDir, name), join(dir, 'node_modules', name));
  symlinkSync(root, join(dir, 'node_modules/flakepool'));
  for (const [name, text] of Object.entries({
    'package.json': '{ "type": "module" }',
    'ids.js': idsModule,
    ...files,
  })) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  return dir;
}

/** `ids.js` with a short lease. It notes what it mints, and `lapse` blocks the event loop until the lease is over. */
export const watched = (options = '') => `import { getPool, postgresLease, storeLease } from 'flakepool';
  const real = getPool({ workerIds: storeLease({ ttlMs: 500 }), onWarning() {}, ${options} });
  export const minted = [];
  const note = (ids) => (minted.push(...ids), ids);
  export const pool = {
    ready: () => real.ready(),
    next: () => note([real.next()])[0],
    nextAsync: async () => note([await real.nextAsync()])[0],
    take: async (count) => note(await real.take(count)),
    takeStrings: async (count) => note(await real.takeStrings(count)),
  };
  export function lapse() {
    const endMs = real.stats().leaseEndsAt + 200;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, endMs - Date.now());
    try {
      real.next();
    } catch (error) {
      return error.code;
    }
  }`;

/** Runs `code` in a project, and gives the value of the expression `result`, with each bigint as text. */
export async function runIn(dir, code, result, env) {
  const print = `console.log(JSON.stringify(${result}, (_, value) => typeof value === 'bigint' ? String(value) : value));`;
  writeFileSync(join(dir, 'main.js'), `import * as watch from './ids.js';\n${code}\n${print}\nprocess.exit();`);
  const options = { cwd: dir, env: { FLAKEPOOL_STORE: env.DATABASE_URL, ...env } };
  const { code: exitCode, stdout, stderr } = await run(process.execPath, ['main.js'], options);
  if (exitCode !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

/** Gives the IDs that the pool minted, those of the rows that `read` gives, and what `next()` met before the writes. */
export function runAfterLapse(dir, code, read, env) {
  return runIn(
    dir,
    code.replace('// In use:', 'await pool.ready(); const met = watch.lapse();'),
    `{ met, minted: watch.minted, read: (await ${read}).map((row) => row._id ?? row.id).sort() }`,
    env,
  );
}

// Runs a recipe of docs/orms.md with more checks around the part that it marks as "In use".
import { blocksIn, textOf } from '../docs/pages.js';
import { runScript } from '../support/process.js';

export const recipeOf = (orm) => blocksIn(textOf('docs/orms.md').split(`\n## ${orm}\n`)[1])[0].code;

// The lease is shortened, and the event loop then blocked until it has lapsed.
const lapse = `
  const minted = [];
  const note = (id) => (minted.push(String(id)), id);
  const pool = {
    ready: () => realPool.ready(),
    close: () => realPool.close(),
    next: () => note(realPool.next()),
    nextAsync: async () => note(await realPool.nextAsync()),
  };
  function lapse() {
    const endMs = realPool.stats().leaseEndsAt + 200;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, endMs - Date.now());
    try {
      realPool.next();
    } catch (error) {
      return error.code;
    }
  }`;

/** Gives the IDs that the pool minted and those read back, as text, and what `next()` met just before the writes. */
export async function runAfterLapse(code, options) {
  const source = code
    .replace(/const pool = (await createPool\(\{ workerIds: \w+\([^)]+)\) \}\);/, (_, start) => {
      return `const realPool = ${start}, { ttlMs: 500 }), onWarning() {} });${lapse}`;
    })
    .replace('// In use:', 'const met = lapse();')
    .replace(/^typeof found.*$/m, () => {
      return 'console.log(JSON.stringify({ met, minted: minted.sort(), read: found.map((row) => String(row._id ?? row.id)).sort() }));';
    });
  const { code: exitCode, stdout, stderr } = await runScript(source, options);
  if (exitCode !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

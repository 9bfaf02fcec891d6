// The last release, built from the repository's history.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root, run } from './process.js';

const commit = '6c53182';

export const hasReleased = spawnSync('git', ['cat-file', '-e', commit], { cwd: root }).status === 0;
if (!hasReleased)
  process.stderr.write(`Commit ${commit} is not in this checkout, so the tests that need it are skipped.\n`);

/** `dist` is the URL of its built files. It uses this checkout's dependencies. */
export async function buildReleased() {
  const dir = mkdtempSync(join(tmpdir(), 'flakepool-released-'));
  const cleanup = () => rmSync(dir, { recursive: true, force: true });
  symlinkSync(join(root, 'node_modules'), join(dir, 'node_modules'));
  const archive = join(dir, 'source.tar');
  for (const [command, ...args] of [
    ['git', 'archive', '-o', archive, commit, 'src', 'package.json', 'tsconfig.json'],
    ['tar', '-xf', archive, '-C', dir],
    // Its types were checked against the dependencies of its day.
    [process.execPath, 'node_modules/typescript/bin/tsc', '--project', dir, '--noCheck'],
  ]) {
    const { code, stdout, stderr } = await run(command, args);
    if (code === 0) continue;
    cleanup();
    throw new Error(`${command} failed while building ${commit}:\n${stdout}${stderr}`);
  }
  return { dist: pathToFileURL(join(dir, 'dist/')).href, cleanup };
}

// The releases, built from the repository's history.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root, run } from './process.js';

/** Each with what it can lease in, whether it has backfills, and the script that builds it. */
export const releases = [
  {
    commit: '6c53182',
    kinds: ['host', 'redis', 'postgres'],
    backfills: false,
    build: 'node_modules/typescript/bin/tsc',
  },
  {
    commit: '3bc2441',
    kinds: ['host', 'redis', 'postgres', 'mysql', 'mongo', 'kubernetes', 'custom'],
    backfills: true,
    build: 'build.config.js',
  },
  {
    commit: '0c576a4',
    kinds: ['host', 'redis', 'postgres', 'mysql', 'mongo', 'kubernetes', 'custom'],
    backfills: true,
    build: 'build.config.js',
  },
];

export const hasReleased = releases.every(
  ({ commit }) => spawnSync('git', ['cat-file', '-e', commit], { cwd: root }).status === 0,
);
if (!hasReleased)
  process.stderr.write('The releases are not in this checkout, so the tests that need them are skipped.\n');

/** `dist` is the URL of its built files. It uses this checkout's dependencies. */
export async function buildReleased(commit = releases[0].commit) {
  const dir = mkdtempSync(join(tmpdir(), 'flakepool-released-'));
  const cleanup = () => rmSync(dir, { recursive: true, force: true });
  symlinkSync(join(root, 'node_modules'), join(dir, 'node_modules'));
  const archive = join(dir, 'source.tar');
  const { build } = releases.find((release) => release.commit === commit);
  async function must(command, args, options) {
    const { code, stdout, stderr } = await run(command, args, options);
    if (code === 0) return;
    cleanup();
    throw new Error(`${command} failed while building ${commit}:\n${stdout}${stderr}`);
  }
  await must('git', ['archive', '-o', archive, commit]);
  await must('tar', ['-xf', archive, '-C', dir]);
  // Its types were checked against the dependencies of its day.
  const tsconfig = join(dir, 'tsconfig.json');
  writeFileSync(tsconfig, readFileSync(tsconfig, 'utf8').replace('"compilerOptions": {', '$& "noCheck": true,'));
  await must(process.execPath, [build], { cwd: dir });
  return { dist: pathToFileURL(join(dir, 'dist/')).href, cleanup };
}

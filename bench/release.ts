// The last release, built from the repository's history, so that it is measured in the same run as the working tree.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** Version 0.2.0. */
export const lastRelease = '0c576a4';

const root = fileURLToPath(new URL('../../', import.meta.url));

/** Builds `commit` in the new directory `dir`. Gives the URL of a copy of this harness, which imports that build. */
export function buildRelease(commit: string, dir: string): URL {
  const run = (cwd: string, program: string, ...args: string[]) => execFileSync(program, args, { cwd, stdio: 'pipe' });
  mkdirSync(dir, { recursive: true });
  const archive = join(dir, 'source.tar');
  try {
    run(root, 'git', 'archive', '--output', archive, '--end-of-options', commit);
  } catch (cause) {
    throw new Error(`Commit ${commit} is not in this checkout. Fetch the whole history, or give --beside.`, { cause });
  }
  run(dir, 'tar', '-xf', archive);
  symlinkSync(join(root, 'node_modules'), join(dir, 'node_modules'));
  // Its types were checked against the dependencies of its day.
  const tsconfig = join(dir, 'tsconfig.json');
  writeFileSync(tsconfig, readFileSync(tsconfig, 'utf8').replace('"compilerOptions": {', '$& "noCheck": true,'));
  run(dir, process.execPath, 'build.config.js');
  const harness = join(dir, 'bench/dist/');
  cpSync(new URL('.', import.meta.url), harness, { recursive: true });
  return pathToFileURL(harness);
}

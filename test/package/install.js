import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root, run } from '../support/process.js';

export const staleFile = 'dist/bundle/removed-long-ago.js';

/**
 * Packs the package and installs it, with no network, in a copy of consumer/ outside the checkout. Packing always
 * builds, so it is done in a copy of the sources: other tests are running on the checkout's dist/.
 */
export async function packAndInstall() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'flakepool package ')));
  const source = join(dir, 'source');
  const app = join(dir, 'app');
  // Not the settings of the npm that is running the tests.
  const inherited = Object.keys(process.env).filter((name) => /^npm_/i.test(name));
  const env = {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
    npm_config_cache: join(dir, 'cache'),
  };
  async function npm(cwd, ...args) {
    const { code, stdout, stderr } = await run('npm', args, { cwd, env });
    if (code !== 0) throw new Error(`npm ${args[0]} failed:\n${stdout}${stderr}`);
  }

  for (const name of readdirSync(root)) {
    if (!['.git', 'node_modules', 'extras', 'dist'].includes(name) && !name.endsWith('.tgz')) {
      cpSync(join(root, name), join(source, name), { recursive: true });
    }
  }
  symlinkSync(join(root, 'node_modules'), join(source, 'node_modules'));
  mkdirSync(join(source, staleFile, '..'), { recursive: true });
  writeFileSync(join(source, staleFile), '');
  await npm(source, 'pack', '--pack-destination', dir);
  const tarball = join(
    dir,
    readdirSync(dir).find((name) => name.endsWith('.tgz')),
  );

  cpSync(join(root, 'test/package/consumer'), app, { recursive: true });
  writeFileSync(join(app, 'package.json'), '{ "private": true }');
  // npm keeps these only if the package depends on them, and has nowhere to get any other dependency.
  const { packages } = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8'));
  for (const [path, { dev, optional, devOptional }] of Object.entries(packages)) {
    if (path && !dev && !optional && !devOptional) cpSync(join(root, path), join(app, path), { recursive: true });
  }
  // It would also fetch anew a package whose commands are not linked.
  await npm(app, 'rebuild', '--ignore-scripts');
  await npm(app, 'install', '--no-audit', '--no-fund', '--omit=optional', tarball);
  for (const name of ['@types', 'vitest'])
    symlinkSync(join(root, 'node_modules', name), join(app, 'node_modules', name));
  return { dir, app, tarball, env };
}

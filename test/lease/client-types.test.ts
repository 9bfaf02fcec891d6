import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root, run, runScript } from '../support/process.js';

test('real clients type-check', async () => {
  const flags = ['--ignoreConfig', '--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
  const result = await run(process.execPath, [
    'node_modules/typescript/bin/tsc',
    ...flags,
    'test/lease/typed-clients.ts',
  ]);
  expect(result).toMatchObject({ code: 0, stdout: '' });
});

test('the published types need no client package', () => {
  const dist = join(root, 'dist');
  const declarations = readdirSync(dist, { recursive: true }).filter((file) => file.endsWith('.d.ts'));
  expect(declarations).toContain(join('lease', 'stores', 'redis', 'redis.d.ts'));
  const importsClient = (file) =>
    /['"](ioredis|redis|pg|postgres|mysql2(\/promise)?|mongodb)['"]/.test(readFileSync(join(dist, file), 'utf8'));
  expect(declarations.filter(importsClient)).toEqual([]);
});

test('a program that uses no network store loads no client and no TLS, and the package depends on none', async () => {
  const { stdout } = await runScript(`
    import { createRequire } from 'node:module';
    import { createPool, hostLease } from 'flakepool';
    (await createPool({ workerIds: hostLease() })).next();
    console.log([...process.moduleLoadList, ...Object.keys(createRequire(import.meta.url).cache)].join('\\n'));`);
  expect(stdout).toMatch(/NativeModule/);
  expect(stdout).not.toMatch(/NativeModule (https?|tls)$|node_modules.(mysql2|mongodb|pg|postgres)\b/m);
  const { dependencies, peerDependenciesMeta } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  expect(Object.keys(dependencies).filter((name) => /mysql|mongo|postgres|kubernetes/.test(name))).toEqual([]);
  expect(peerDependenciesMeta).toMatchObject({ mysql2: { optional: true }, mongodb: { optional: true } });
});

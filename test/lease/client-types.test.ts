import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root, run } from '../support/process.js';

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
  expect(declarations).toContain(join('lease', 'stores', 'redis.d.ts'));
  const importsClient = (file) =>
    /['"](ioredis|redis|pg|postgres|mysql2(\/promise)?|mongodb)['"]/.test(readFileSync(join(dist, file), 'utf8'));
  expect(declarations.filter(importsClient)).toEqual([]);
});

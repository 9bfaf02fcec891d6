import { expect, test } from 'vitest';
import { run } from '../support/process.js';

test.each([
  ["a layout's fields are typed from its bits", 'typed-fields.ts'],
  ["one type's texts are not accepted as another's", 'typed-ids.ts'],
])('%s', async (_claim, file) => {
  const flags = ['--ignoreConfig', '--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2023'];
  const compiler = 'node_modules/typescript/bin/tsc';
  const result = await run(process.execPath, [compiler, ...flags, `test/layout/${file}`]);
  expect(result).toMatchObject({ code: 0, stdout: '' });
});

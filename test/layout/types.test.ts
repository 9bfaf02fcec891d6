import { expect, test } from 'vitest';
import { run } from '../support/process.js';

test("a layout's fields are typed from its bits", async () => {
  const flags = ['--ignoreConfig', '--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2023'];
  const compiler = 'node_modules/typescript/bin/tsc';
  const result = await run(process.execPath, [compiler, ...flags, 'test/layout/typed-fields.ts']);
  expect(result).toMatchObject({ code: 0, stdout: '' });
});

// decode, verify and stamp beside a shell's tools and a terminal.
import { expect, test } from 'vitest';
import { cliPath, run } from '../support/process.js';
import { folderWith } from './files.js';

const a = '175928847299117063';

test('the verdict outlives a reader that has left', async () => {
  const script = `(sleep 0.2; echo ${a}; echo ${a}) | "${process.execPath}" "${cliPath}" verify | true`;
  expect((await run('bash', ['-o', 'pipefail', '-c', script])).code).toBe(1);
});

test.skipIf(process.platform !== 'linux')('a terminal sees progress and a summary', async () => {
  const cwd = folderWith({ 'rows.csv': 'n\n1\n2\n' });
  const command = `"${process.execPath}" "${cliPath}" stamp rows.csv -o out.csv`;
  expect((await run('script', ['-qec', command, '/dev/null'], { cwd })).stdout).toMatch(/flakepool: 2 IDs in /);
});

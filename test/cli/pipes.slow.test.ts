// decode, verify and stamp beside a shell's tools and a terminal.
import { expect, test } from 'vitest';
import { cliPath, run, runCli } from '../support/process.js';
import { folderWith } from './files.js';

const [a, b] = ['175928847299117063', '1152921504606846975'];
const decode = ['decode', '--layout', 'discord'];

test.each([
  ['links', `https://x.com/me/status/${a}?s=20\nhttps://discord.com/channels/1/2/${b}/\n`, /is a link.*(sed .*')/],
  ['prefixes', `ID_${a}\nID_${b}\n`, /"ID_" before its digits.*(sed .*')/],
  ['a JSON array', `["${a}", ${b}]`, /JSON array.*(grep .*)\./],
])('the advice on %s works', async (_, input, advice) => {
  const { code, stderr } = await runCli(decode, { input });
  expect([code, stderr]).toEqual([1, expect.stringMatching(advice)]);
  const script = `${advice.exec(stderr)[1]} | "${process.execPath}" "${cliPath}" ${decode.join(' ')}`;
  const { stdout: table } = await runCli([...decode, a, b]);
  expect(table).toContain(b);
  expect(await run('sh', ['-c', script], { input })).toMatchObject({ code: 0, stdout: table, stderr: '' });
});

test('the verdict outlives a reader that has left', async () => {
  const script = `(sleep 0.2; echo ${a}; echo ${a}) | "${process.execPath}" "${cliPath}" verify | true`;
  expect((await run('bash', ['-o', 'pipefail', '-c', script])).code).toBe(1);
});

test.skipIf(process.platform !== 'linux')('a terminal sees progress and a summary', async () => {
  const cwd = folderWith({ 'rows.csv': 'n\n1\n2\n' });
  const command = `"${process.execPath}" "${cliPath}" stamp rows.csv -o out.csv`;
  expect((await run('script', ['-qec', command, '/dev/null'], { cwd })).stdout).toMatch(/flakepool: 2 IDs in /);
});

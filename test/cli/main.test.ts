import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { layouts } from '../../dist/layout/index.js';
import { cliPath, runCli } from '../support/process.js';

test('is a script that a shell can start', () => {
  expect(readFileSync(cliPath, 'utf8')).toMatch(/^#!\/usr\/bin\/env node\n/);
});

test('--version is the version of the package', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await runCli(['--version'])).toMatchObject({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test('--help lists commands that each have help, naming every layout', async () => {
  const { code, stdout } = await runCli(['--help']);
  const commands = [...stdout.matchAll(/^ {2}([a-z]+) /gm)].map(([, name]) => name);
  expect([code, commands]).toEqual([0, expect.arrayContaining(['generate', 'decode', 'range'])]);
  for (const command of commands) {
    const help = await runCli([command, '--help']);
    expect(help).toMatchObject({ code: 0, stdout: expect.stringContaining(`Usage: flakepool ${command}`) });
    for (const name of Object.keys(layouts)) expect(help.stdout).toContain(name);
  }
});

test('no command gives the help as wrong usage', async () => {
  expect(await runCli([])).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('Usage:') });
});

test.each([
  ['constructor', 'is not a command'],
  ['decode --jsno', 'no option "--jsno"'],
  ['decode --json=yes', 'takes no value'],
  ['decode --layout', '--layout needs a value'],
  ['decode --layout --json', '--layout needs a value'],
  ['decode --layout toString', 'one of snowflake, twitter'],
  ['decode --epoch 1704067200', 'seconds'],
  ['decode --epoch 2024-01-01T00:00', 'no time zone'],
  ['decode --epoch 2999-01-01', 'future'],
  ['decode --bits 41,10,12', '"41" does not fit'],
  ['decode --bits timestamp=41,sequence=6,sequence=6', 'each field once'],
  ['decode --bits timestamp=41,worker=10', 'no sequence'],
  ['decode --bits timestamp=41,__proto__=3,sequence=6', '"__proto__"'],
  ['generate -n 1 --tick-ms 0', '--tick-ms must be'],
  ['range 2024-01-01', 'two times'],
  ['range 2024-01-01 2024-01-02 2024-01-03', 'does not expect "2024-01-03"'],
  ['range 2024-02-01 2024-01-01', 'is after TO'],
  ['range 2001-01-01 2024-01-01', 'outside the layout'],
  ['range 1704067200 1704067300 --layout unix', 'seconds'],
  ['range yesterday today', 'ISO 8601'],
])('%s is wrong usage, told in one line', async (args, cause) => {
  const { code, stdout, stderr } = await runCli(args.split(' '));
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).toMatch(/^flakepool: .*\n$/);
  expect(stderr).toContain(cause);
});

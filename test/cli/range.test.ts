import { expect, test } from 'vitest';
import { runCli } from '../support/process.js';

test('gives the bounds with their times in UTC, whatever the local zone', async () => {
  const args = ['range', '2024-01-01', '2024-01-01T02:00:00.002+02:00', '--epoch', '2024-01-01'];
  expect(await runCli(args, { env: { TZ: 'Asia/Tokyo' } })).toMatchObject({
    code: 0,
    stdout: 'min         0  2024-01-01T00:00:00.000Z\nmax  12582911  2024-01-01T00:00:00.002Z\n',
  });
});

test('--json gives the IDs as strings', async () => {
  const time = '2016-04-30T11:18:25.796Z';
  const { stdout } = await runCli(['range', time, '1462015105796', '--layout', 'discord', '--json']);
  expect(JSON.parse(stdout)).toEqual({ min: '175928847298985984', max: '175928847303180287', from: time, to: time });
});

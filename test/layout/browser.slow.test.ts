import { expect, test } from 'vitest';
import { hasChromium, openPage } from './chromium.js';

test.skipIf(!hasChromium)('flakepool/layout runs in Chromium, with no bundler', async () => {
  const page = await openPage();
  const results = await page.evaluate(`
    const { defineIdType, defineLayout, FlakepoolError, formatId, layouts, parseId } = await import('flakepool/layout');
    function refusalOf(call) {
      try {
        call();
      } catch (error) {
        return error instanceof FlakepoolError && error.code + ': ' + error.message;
      }
    }
    const id = 175928847299117063n;
    const layout = defineLayout({ epoch: '2024-01-01T00:00:00Z', bits: { timestamp: 41, region: 10, sequence: 12 } });
    const UserId = defineIdType('usr');
    return {
      decoded: layouts.discord.decode(parseId(formatId(id, 'base62'), 'base62')),
      bound: formatId(layout.minIdAt('2024-01-01T00:00:00.001Z')),
      rounded: refusalOf(() => layout.decode(Number(id))),
      typed: [UserId.format(1050118621198921728n), UserId.parse('usr_0x4p5a9y9bc00'), UserId.is('usr_hello')],
      opaque: refusalOf(() => defineIdType('usr', { keys: [new Uint8Array(32)] })),
    };`);
  expect(results).toEqual({
    decoded: { timestamp: 1462015105796, worker: 1, process: 0, sequence: 7 },
    bound: '4194304',
    rounded: expect.stringMatching(/^ERR_INVALID_ID/),
    typed: ['usr_0x4p5a9y9bc00', 1050118621198921728n, false],
    opaque: expect.stringMatching(/^ERR_INVALID_OPTION: keys needs .*node:crypto/),
  });
});

import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { expect, onTestFinished, test, vi } from 'vitest';
import { workerIdFromMac } from '../../dist/index.js';
import { coded } from '../support/pools.js';

test.each([
  ['E0-3F-49-4D-01-1C', 4],
  ['e0:3f:49:4d:01:1c', 4],
  ['e03f.494d.011c', 4],
  ['E03F494D011C', 4],
  ['00:00:00:00:ff:ff', 1023],
])('%s gives %i', (mac, workerId) => {
  expect(workerIdFromMac(mac)).toBe(workerId);
});

test.each(['', 'E0-3F-49-4D-01', 'E0-3F:49-4D-01-1C', 'G0-3F-49-4D-01-1C', 4, null])('refuses %j', (mac) => {
  expect(() => workerIdFromMac(mac)).toThrow(coded('ERR_INVALID_OPTION', /not a MAC address/));
});

test('reads the first external interface, and throws where there is none', () => {
  const interfaces = vi.spyOn(os, 'networkInterfaces');
  syncBuiltinESMExports();
  onTestFinished(() => {
    interfaces.mockRestore();
    syncBuiltinESMExports();
  });
  const unusable = { lo: [{ internal: true, mac: '02:00:00:00:ff:ff' }], tun: [{ mac: '00:00:00:00:00:00' }] };
  interfaces.mockReturnValue({ ...unusable, eth0: [{ internal: false, mac: 'e0:3f:49:4d:01:1c' }] });
  expect(workerIdFromMac()).toBe(4);
  interfaces.mockReturnValue(unusable);
  expect(() => workerIdFromMac()).toThrow(coded('ERR_INVALID_OPTION', /no external interface/));
});

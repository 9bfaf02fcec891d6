// The host store against an emulation of Windows, whose rename opens its source and then renames the handle.
import fs from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { held, read, renew, take } from '../support/stores.js';

const exclusive = 0x1000_0000;
const real = { ...fs };
const failure = (code) => Object.assign(new Error(code), { code });

let HostStore;
beforeAll(async () => {
  const { platform } = process;
  Object.defineProperty(process, 'platform', { value: 'win32' });
  ({ HostStore } = await import('../../dist/lease/stores/host/store.js').finally(() => {
    Object.defineProperty(process, 'platform', { value: platform });
  }));
});

let dir;
/** What happens, once, while the next rename of a record has its source open. */
let duringRename;
beforeEach(() => {
  dir = fs.mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'windows-'));
  const openedExclusively = new Map();
  vi.spyOn(fs, 'openSync').mockImplementation((path, flags) => {
    if (typeof flags !== 'number' || !(flags & exclusive)) return real.openSync(path, flags);
    if ([...openedExclusively.values()].includes(path)) throw failure('EBUSY');
    const descriptor = real.openSync(path, flags & ~exclusive);
    openedExclusively.set(descriptor, path);
    return descriptor;
  });
  vi.spyOn(fs, 'closeSync').mockImplementation((descriptor) => {
    openedExclusively.delete(descriptor);
    real.closeSync(descriptor);
  });
  const handles = new Set();
  vi.spyOn(fs, 'renameSync').mockImplementation((from, to) => {
    real.statSync(from);
    const handle = { path: from };
    handles.add(handle);
    const interlude = duringRename;
    duringRename = undefined;
    interlude?.();
    const { path } = handle;
    real.renameSync(path, to);
    for (const other of handles) if (other.path === path) other.path = to;
    handles.delete(handle);
  });
});
afterEach(() => vi.restoreAllMocks());

const open = () => new HostStore({ dir, scope: { namespace: 'n', family: 'family-a' } });
const send = (request) => open().sendSync(request).records;

test('the emulation lets two renames of one file both succeed', () => {
  fs.writeFileSync(join(dir, 'old'), '');
  duringRename = () => fs.renameSync(join(dir, 'old'), join(dir, 'first'));
  fs.renameSync(join(dir, 'old'), join(dir, 'second'));
  expect(fs.readdirSync(dir)).toEqual(['second']);
});

test.each([
  ['a record', [held('old', 100)]],
  ['no record', [undefined]],
])('of two takers that found %s, only one wins', (_, found) => {
  send(take('old', found[0] ? ['1'] : [], 100));
  let rivalSaw;
  duringRename = () => {
    rivalSaw = send(take('rival', ['1'], 300, found));
  };
  expect(send(take('first', ['1'], 200, found))).toEqual([held('first', 200)]);
  expect(rivalSaw).toEqual(found);
  expect(send(read('1'))).toEqual([held('first', 200)]);
});

test('a renewal is not acknowledged while a taker is paused in its rename', () => {
  const found = send(take('old', ['1'], 100));
  duringRename = vi.fn(() => {
    expect(() => send(renew('old', ['1'], 500))).toThrow(
      expect.objectContaining({ wayOut: expect.stringMatching(/paused/) }),
    );
  });
  const interlude = duringRename;
  expect(send(take('taker', ['1'], 200, found))).toEqual([held('taker', 200)]);
  expect(interlude).toHaveReturned();
});

test('a process that is paused in a rename keeps nobody from other worker IDs', () => {
  const found = send(take('old', ['1', '2'], 100));
  let rivalSaw;
  duringRename = () => {
    rivalSaw = send(take('rival', ['1', '2'], 300, found));
  };
  send(take('first', ['1'], 200, found));
  expect(rivalSaw).toEqual([held('old', 100), held('rival', 300)]);
});

test('the files at which they take turns are named after no identity, so that earlier releases pass them by', async () => {
  send(take('a', ['1'], 100));
  expect(fs.readdirSync(join(dir, 'ns-n')).sort()).toEqual(['1.used', '1.v1.100.a', 'lock-1', 'namespace.json']);
  expect(await open().identities()).toEqual(['1']);
});

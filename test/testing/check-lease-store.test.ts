import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { checkLeaseStore } from '../../dist/testing/index.js';
import { mapStore } from '../support/map-store.js';
import { runScript } from '../support/process.js';

/** A right store, with the methods that `change` makes of it. */
function changed(change) {
  const right = mapStore();
  return { ...right, ...change(right) };
}

const renaming = (rename) => (right) => ({
  list: (namespace) => right.list(rename(namespace)),
  compareAndSet: (namespace, ...rest) => right.compareAndSet(rename(namespace), ...rest),
});

const readsThenWrites = (when) => (right) => ({
  async compareAndSet(namespace, key, expected, value) {
    if (right.entriesOf(namespace).get(key) !== expected) return false;
    if (when(expected)) await turn();
    right.entriesOf(namespace).set(key, value);
    return true;
  },
});

describe.concurrent('checkLeaseStore', () => {
  test.for([
    ['a map', () => ({})],
    ['a store with a clock', () => ({ now: async () => Date.now() })],
    [
      'a store whose lists lag',
      (right) => {
        const replica = mapStore();
        return {
          list: replica.list,
          async compareAndSet(namespace, key, expected, value) {
            const written = await right.compareAndSet(namespace, key, expected, value);
            if (written) void sleep(200).then(() => replica.entriesOf(namespace).set(key, value));
            return written;
          },
        };
      },
    ],
  ])('accepts %s, twice', async ([, change]) => {
    const store = changed(change);
    await expect(checkLeaseStore(store)).resolves.toBeUndefined();
    await expect(checkLeaseStore(store)).resolves.toBeUndefined();
  });

  test.for([
    [
      'creates in two steps',
      readsThenWrites((expected) => expected === undefined),
      /is atomic: .* create one key, 8 gave/,
    ],
    ['replaces in two steps', readsThenWrites((expected) => expected !== undefined), /is atomic: .* replace one value/],
    ['ignores the namespace', renaming(() => 'one'), /namespaces are kept apart/],
    ['ignores case in namespaces', renaming((name) => name.toLowerCase()), /namespaces are kept apart/],
    ['cuts namespaces short', renaming((name) => name.slice(0, 191)), /namespaces are kept apart/],
    [
      'lists by prefix',
      (right) => ({ list: async (name) => new Map([...(await right.list(name)), ...(await right.list(`${name}a`))]) }),
      /namespaces are kept apart: after 5 s, list gave/,
    ],
    ['always writes', () => ({ compareAndSet: async () => true }), /with no entry, expecting "a" .* gave true/],
    ['never writes', () => ({ compareAndSet: async () => false }), /expecting undefined .* gave false/],
    ['lists nothing', () => ({ list: async () => [] }), /list gave nothing for the key "1"/],
    [
      'lists one page',
      (right) => ({ list: async (name) => [...(await right.list(name))].slice(0, 1000) }),
      /every entry/,
    ],
    [
      'counts changed rows',
      (right) => ({ compareAndSet: async (...args) => args[2] !== args[3] && right.compareAndSet(...args) }),
      /expecting "a" and writing "a" gave false/,
    ],
    [
      'cuts values short',
      (right) => ({
        compareAndSet: (name, key, old, value) =>
          right.compareAndSet(name, key, old?.slice(0, 255), value.slice(0, 255)),
      }),
      /kept exactly/,
    ],
    [
      'gives a count',
      (right) => ({ compareAndSet: async (...args) => Number(await right.compareAndSet(...args)) }),
      /true or false/,
    ],
    ['hangs', () => ({ compareAndSet: () => new Promise(() => {}) }), /no answer/],
    ['tells the time in seconds', () => ({ now: async () => Date.now() / 1000 }), /now gives Unix milliseconds/],
  ])('rejects a store that %s', async ([, change, message]) => {
    await expect(checkLeaseStore(changed(change))).rejects.toMatchObject({
      code: 'ERR_LEASE_STORE',
      message: expect.stringMatching(new RegExp(`^the test store fails the check that .*${message.source}`)),
    });
  });

  test('rejects what is no store', async () => {
    await expect(checkLeaseStore({ name: 'half' })).rejects.toMatchObject({ code: 'ERR_INVALID_OPTION' });
  });

  test("runs under Node's own runner, with its timers faked", async () => {
    const result = await runScript(`
      import { test } from 'node:test';
      import { checkLeaseStore } from 'flakepool/testing';
      import { mapStore } from './test/support/map-store.js';
      test('my store', async ({ mock }) => {
        mock.timers.enable({ apis: ['setTimeout', 'setInterval', 'Date'] });
        await checkLeaseStore(mapStore());
      });`);
    expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/pass 1/) });
  });
});

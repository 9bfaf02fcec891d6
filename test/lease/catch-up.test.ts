// An async call now and then keeps a network lease through a loop that never lets the event loop run by itself.
import { afterEach, describe, expect, test } from 'vitest';
import { HolderDriver } from '../../dist/lease/clients/holder/driver.js';
import { sleepSync } from '../../dist/time.js';
import { eventually } from '../support/load.js';
import { ownerUntil, read } from '../support/stores.js';

const own = ownerUntil(afterEach);

describe('while the store fails, calls', () => {
  /** A driver whose holder is always due, and whose store answers as `store.send` says. */
  function drive(send) {
    const store = { name: 'a store', send };
    const seen = { failures: 0, replies: 0 };
    const holder = {
      *run() {
        for (;;) {
          const { reply } = yield { request: read() };
          seen[reply ? 'replies' : 'failures']++;
          yield reply ? { waitMs: 60_000 } : { waitMs: 20, retries: true };
        }
      },
      abandon() {},
    };
    const driver = new HolderDriver(holder, store, 600);
    own({ close: () => driver.stop() });
    return { driver, store, seen };
  }
  const refuse = () => Promise.reject(new Error('down'));

  test.each([
    ['refuses', refuse],
    ['hangs', () => new Promise(() => {})],
  ])('stop waiting for one that %s', async (_, send) => {
    const { driver } = drive(send);
    await driver.catchUp();
    await eventually(() => driver.catchUp() === undefined);
  });

  test('still let a blocked event loop find that it is back', async () => {
    const { driver, store, seen } = drive(refuse);
    await eventually(() => seen.failures > 0);
    store.send = async () => ({ records: [] });
    for (let call = 0; call < 5 && seen.replies === 0; call++) {
      sleepSync(200);
      await driver.catchUp();
    }
    expect(seen.replies).toBe(1);
  });
});

import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createBackfill, createPool, hostLease, layouts, listLeases } from '../../dist/index.js';
import { newOwner } from '../../dist/lease/protocol/owner.js';
import { familyOf } from '../../dist/sequence/identity.js';
import { coded } from '../support/pools.js';
import { runCli } from '../support/process.js';
import { freshNamespace, ownerUntil, storeOf, take } from '../support/stores.js';

export const yearMs = 365 * 86_400_000;
export const family = familyOf(layouts.snowflake);

/** A token from another host, as this release makes it, or without `ttlMs` as earlier ones did. */
export const ownerElsewhere = (ttlMs) =>
  newOwner(ttlMs && { ttlMs, takenAtMs: Date.now() }).replace(/^[^_]*_\d+/, 'web-1_77');

/** A new namespace: its leases, its store, and the command pointed at it. */
export function namespaceIn(makeLease = hostLease, flags = []) {
  const namespace = freshNamespace();
  const lease = (options) => makeLease({ namespace, ...options });
  return {
    namespace,
    lease,
    store: storeOf(lease(), { namespace, family }),
    leases: (...args) => runCli(['leases', ...args, '--namespace', namespace, ...flags]),
    states: async () => (await listLeases(lease())).map(({ workerId, state }) => `${workerId} ${state}`),
  };
}

/** `open` gives the lease function, the flags, and `dump`, which gives all that the store holds. */
export function testLeasesIn({ name, installed, open }) {
  describe.skipIf(!installed).concurrent(`in ${name}`, () => {
    const own = ownerUntil(afterAll);
    let opened;
    beforeAll(async () => {
      opened = await open(own);
    });

    test('looking makes no namespace, and clear without --yes changes nothing', async () => {
      const { namespace, store, leases } = namespaceIn(opened.makeLease, opened.flags);
      expect((await leases()).stdout).toMatch(/^No leases in .*\n1024 of 1024 worker IDs are free.\n/);
      expect(await opened.dump(namespace)).toEqual([]);
      await store.send(take(ownerElsewhere(100), ['5'], Date.now() + yearMs));
      const before = await opened.dump(namespace);
      expect(await leases('clear', '5-6')).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/would free.*\n5 +future.*web-1_77_.*minted again.*paused/s),
        stderr: 'flakepool: Nothing was cleared. Add --yes to go ahead.\n',
      });
      expect([before.length > 0, await opened.dump(namespace)]).toEqual([true, before]);
    });

    test('looking names the other namespaces', async () => {
      const { leases } = namespaceIn(opened.makeLease, opened.flags);
      const namespace = ' Billing/é';
      await storeOf(opened.makeLease({ namespace }), { namespace }).send(take('a', ['5'], 1));
      expect((await leases()).stdout).toMatch(/^No leases .*has other namespaces.*\n {2}" Billing\/é"\n/s);
    });

    test('clear frees a bound in the future for pools, and not the past for backfills', async () => {
      const { lease, store, leases, states } = namespaceIn(opened.makeLease, opened.flags);
      const startMs = Date.now();
      await store.send(take(ownerElsewhere(100), ['5', '6', '7'], startMs + yearMs));
      const cleared = await leases('clear', '4-6', '--yes');
      expect(cleared).toMatchObject({ code: 0, stdout: expect.stringContaining('Cleared worker IDs 5-6 ') });
      expect(await states()).toEqual(['5 free', '6 free', '7 future']);
      const backfill = createBackfill({ workerIds: lease({ among: '5' }), from: startMs, to: startMs });
      await expect(backfill).rejects.toEqual(coded('ERR_WORKER_IDS_TAKEN'));
      expect(own(await createPool({ workerIds: lease({ among: '5-6' }) })).workerIds).toEqual([5, 6]);
    });

    test('clear refuses a lease that is being renewed, and then clears none of the others', async () => {
      const { lease, store, leases, states } = namespaceIn(opened.makeLease, opened.flags);
      await store.send(take(ownerElsewhere(100), ['5'], Date.now() + yearMs));
      own(await createPool({ workerIds: lease({ among: '6', ttlMs: 5000 }), onWarning() {} }));
      expect(await leases('clear', '5-6', '--yes')).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(
          new RegExp(`worker IDs 6 is being renewed.*Nothing was cleared.*_${process.pid}_`),
        ),
      });
      expect(await states()).toEqual(['5 future', '6 held']);
    });
  });
}

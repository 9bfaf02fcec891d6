// What every store must do.
import { afterEach, describe, expect, test } from 'vitest';
import { layouts } from '../../dist/index.js';
import { recordAfter } from '../../dist/lease/protocol/records.js';
import { openPool } from '../../dist/pool/pool.js';
import { testBackfillOn } from '../backfill/on-store.js';
import { clashesAmong, eventually } from '../support/load.js';
import { seeded } from '../support/random.js';
import { scriptedClock } from '../support/scripted-clock.js';
import {
  failureOf,
  firstIdentities,
  freshNamespace,
  held,
  ownerUntil,
  read,
  recordsAfter,
  release,
  renew,
  storeOf,
  take,
} from '../support/stores.js';

const own = ownerUntil(afterEach);

/**
 * `makeLease` turns options into a lease. A store that writes each identity apart brings a lower `mostWritten` and
 * perhaps fewer `seeds`, and one with a coarse clock its `clockStepMs`.
 */
export function testConformance({
  makeLease,
  hasClock,
  mostWritten = 4096,
  clockStepMs = 0,
  seeds = [1, 2, 3],
  listsNamespaces = true,
}) {
  const open = (scope) => storeOf(makeLease({ among: '0-3' }), scope);

  /** Gives a function that opens pools in one new namespace. */
  const fleet = (leaseOptions) => {
    const workerIds = makeLease({ namespace: freshNamespace(), ...leaseOptions });
    return (options, clock) => own(openPool({ workerIds, threads: 1, onWarning() {}, ...options }, clock?.cells));
  };

  describe('requests', () => {
    test('an identity never taken has no record, and a read makes none', async () => {
      const store = open();
      expect(await recordsAfter(store, read('0', '7'))).toEqual([undefined, undefined]);
      expect(await recordsAfter(store, read('7'))).toEqual([undefined]);
      expect(await recordsAfter(store, read())).toEqual([]);
    });

    test('take compares both owner and bound, for each identity apart', async () => {
      const store = open();
      await store.send(take('a', ['1', '2', '3', '4'], 100));
      const found = [held('a', 100), held('a', 99), held('c', 100), undefined, held('a', 100), undefined];
      expect(await recordsAfter(store, take('b', ['1', '2', '3', '4', '5', '6'], 200, found))).toEqual([
        held('b', 200),
        held('a', 100),
        held('a', 100),
        held('a', 100),
        undefined,
        held('b', 200),
      ]);
    });

    test('renew compares only the owner, and never lowers the bound', async () => {
      const store = open();
      await store.send(take('a', ['1'], 900));
      expect(await recordsAfter(store, renew('b', ['1'], 5000))).toEqual([held('a', 900)]);
      expect(await recordsAfter(store, renew('a', ['1'], 1000, null))).toEqual([held('a', 1000)]);
      expect(await recordsAfter(store, renew('a', ['1'], 999))).toEqual([held('a', 1000)]);
    });

    test('only a lease that still runs writes a vanished record back', async () => {
      const store = open();
      expect(await recordsAfter(store, renew('a', ['1'], 100, null))).toEqual([undefined]);
      expect(await recordsAfter(store, renew('a', ['1'], 100))).toEqual([held('a', 100)]);
    });

    test('a renewal also gives the records as it found them', async () => {
      const store = open();
      await store.send(take('a', ['1'], 100));
      await store.send(take('b', ['3'], 50));
      expect(await store.send(renew('a', ['1', '2', '3'], 200))).toMatchObject({
        before: [held('a', 100), undefined, held('b', 50)],
        records: [held('a', 200), held('a', 200), held('b', 50)],
      });
    });

    test('identities lists those with a record, held or released, and claims no namespace', async () => {
      const namespace = freshNamespace();
      expect(await open({ namespace, family: 'family-b' }).identities()).toEqual([]);
      const store = open({ namespace });
      await store.send(take('a', ['10', '2'], 100));
      await store.send(release('a', ['2', '3'], [5, 5]));
      await open().send(take('a', ['4'], 100));
      expect([...(await open({ namespace }).identities())].sort()).toEqual(['10', '2']);
    });

    test('release acts only for the owner, and keeps a bound for each identity', async () => {
      const store = open();
      await store.send(take('a', ['1', '2'], 100));
      expect(await recordsAfter(store, release('b', ['1'], [5]))).toEqual([held('a', 100)]);
      expect(await recordsAfter(store, release('a', ['2', '3', '1'], [0, 30, 10]))).toEqual([
        held(null, 0),
        undefined,
        held(null, 10),
      ]);
    });

    test("late repeats of a holder's requests undo nothing", async () => {
      const store = open();
      const history = [take('a', ['1'], 100), renew('a', ['1'], 200), release('a', ['1'], [150])];
      const after = [held('a', 100), held('a', 200), held(null, 150), held('b', 160)];
      for (const [step, request] of [...history, take('b', ['1'], 160, [held(null, 150)])].entries()) {
        for (const sent of [request, request, ...history.slice(0, step)]) {
          expect(await recordsAfter(store, sent)).toEqual([after[step]]);
        }
      }
    });

    test('the largest identities, bounds and owners keep every digit', async () => {
      const store = open();
      const identities = ['4611686018427387903', '4611686018427387902'];
      const owner = 'z'.repeat(128);
      const top = Number.MAX_SAFE_INTEGER;
      await store.send(take(owner, identities, top - 1));
      expect(await recordsAfter(store, renew(owner, [identities[0]], top))).toEqual([held(owner, top)]);
      expect(await recordsAfter(store, read(...identities))).toEqual([held(owner, top), held(owner, top - 1)]);
    });

    test('a reservation, with the longest name and its far bound, is kept whole and never taken by a stale rival', async () => {
      const namespace = freshNamespace();
      const scope = { namespace, family: 'epoch1288834974657-tick1000-time22-seq12at0' };
      const [identity, owner, boundMs] = ['4611686018427387903', `reserved_${'f'.repeat(166)}`, 253_402_300_799_999];
      const store = open(scope);
      await store.send(take(owner, [identity], 100));
      await store.send(renew(owner, [identity], boundMs));
      const rival = open(scope);
      for (const request of [
        take('a', [identity], 200, [held(owner, 100)]),
        renew('a', [identity], 200),
        read(identity),
      ]) {
        expect(await recordsAfter(rival, request)).toEqual([held(owner, boundMs)]);
      }
    });

    test.each(seeds)('random requests, some sent again later, follow the rule (seed %i)', async (seed) => {
      const random = seeded(seed);
      const store = open();
      const expected = new Map();
      const sent = [];
      const boundMs = () => random.pick([0, 9, 10, 1_800_000_000_000]) + random.between(0, 3);
      const owner = () => random.pick(['a', 'b', 'host-1_22_0f', '10']);
      const guess = (identity) =>
        random.chance(0.6) ? expected.get(identity) : random.pick([undefined, held(owner(), boundMs()), held(null, 9)]);
      for (let step = 0; step < 120; step++) {
        // A window that moves on, so that identities with no record keep turning up.
        const identities = [3, 0, 2, 1].map((n) => String(n + (step >> 3))).filter(() => random.chance(0.6));
        const request = random.pick([
          () => read(...identities),
          () => take(owner(), identities, boundMs(), identities.map(guess)),
          () => renew(owner(), identities, boundMs(), random.pick([null, undefined])),
          () => release(owner(), identities, identities.map(boundMs)),
          () => random.pick(sent) ?? read(),
        ])();
        sent.push(request);
        const records = request.identities.map((identity, index) => {
          expected.set(identity, recordAfter(expected.get(identity), request, index));
          return expected.get(identity);
        });
        expect(await recordsAfter(store, request), `step ${step}: ${JSON.stringify(request)}`).toEqual(records);
      }
    });

    test(hasClock ? "replies give the store's time" : 'replies give no time', async () => {
      const beforeMs = Date.now();
      const { storeTimeMs } = await open().send(read('1'));
      const isNow = (ms) => Number.isInteger(ms) && ms >= beforeMs - 2 * clockStepMs && ms <= Date.now() + clockStepMs;
      if (hasClock) expect(storeTimeMs).toSatisfy(isNow);
      else expect(storeTimeMs).toBeUndefined();
    });
  });

  describe('namespaces', () => {
    test('that look alike, or like syntax, are all different', async () => {
      const names = ['a', 'A', '%41', 'a.', 'a b', '.', '..', '../a', 'a/b', 'a\\b', 'a:b', '{a}', '{}', '*', 'con'];
      names.push("'; DROP TABLE flakepool_leases; --", '$1', '"', '__proto__', '\u00e9', 'e\u0301', '😀'.repeat(16));
      for (const [index, namespace] of names.entries()) await open({ namespace }).send(take('a', ['1'], index));
      for (const [index, namespace] of names.entries()) {
        expect(await recordsAfter(open({ namespace }), read('1')), namespace).toEqual([held('a', index)]);
      }
    });

    if (listsNamespaces)
      test('are listed, as they are stored', async () => {
        const namespace = freshNamespace();
        // Enough to lie on every node of a cluster.
        const digits = [...'0123456789'];
        for (const digit of digits) await open({ namespace: `${namespace}/A${digit}` }).send(take('a', ['1'], 100));
        const listed = await open({ namespace }).namespaces();
        expect(listed.filter((name) => name.startsWith(namespace)).sort()).toEqual(
          digits.map((digit) => `${namespace}%2f%41${digit}`),
        );
      });

    test('refuse another layout, and let it write nothing', async () => {
      const namespace = freshNamespace();
      const first = open({ namespace });
      await first.send(take('a', ['1'], 100));
      const other = open({ namespace, family: 'family-b' });
      for (const request of [read('1'), take('b', ['2'], 5), renew('a', ['1'], 200), release('a', ['1'], [0])]) {
        await expect(other.send(request)).rejects.toMatchObject({
          code: 'ERR_INVALID_OPTION',
          message: expect.stringMatching(new RegExp(`${namespace}.*family-a.*family-b`)),
        });
      }
      expect(await recordsAfter(first, read('1', '2'))).toEqual([held('a', 100), undefined]);
    });

    test('go to just one of two layouts that start at once', async () => {
      const namespace = freshNamespace();
      const results = await Promise.allSettled(
        ['x', 'y'].map((family, index) => open({ namespace, family }).send(take(family, [String(index)], 1))),
      );
      expect(results.map(({ reason }) => reason?.code).sort()).toEqual(['ERR_INVALID_OPTION', undefined]);
    });
  });

  testBackfillOn(makeLease);

  describe('pools', () => {
    test('that start together get different worker IDs, and repeat nothing', async () => {
      const join = fleet({ among: '0-5', count: 2 });
      const pools = [join(), join(), join()];
      await Promise.all(pools.map((pool) => pool.ready()));
      expect(pools.flatMap((pool) => pool.workerIds).sort()).toEqual([0, 1, 2, 3, 4, 5]);
      const batches = await Promise.all(pools.map(async (pool) => [await pool.take(50_000)]));
      expect(clashesAmong(...batches)).toEqual({ count: 150_000, repeats: 0, sharedRuns: 0 });
    });

    test('hand over on close, above the ticks that the last one borrowed', async () => {
      const join = fleet({ among: '7', ttlMs: 600_000 });
      const clock = scriptedClock();
      clock.freeze();
      const first = join({ onExhausted: 'borrow' }, clock);
      await first.ready();
      const borrowed = await first.take(4096 * 20);
      await first.close();
      const second = join({}, clock);
      const moving = setInterval(() => clock.step(2), 1);
      await second.ready().finally(() => clearInterval(moving));
      expect(await second.nextAsync()).toBeGreaterThan(borrowed.at(-1));
    });

    test('are told who holds the worker ID that they want', async () => {
      const namespace = freshNamespace();
      const holder = fleet({ namespace, among: '7', ttlMs: 60_000 })();
      await holder.ready();
      const rival = fleet({ namespace, among: '7', ttlMs: 100 })({ maxBorrowMs: 0, clockToleranceMs: 0 });
      await expect(rival.ready()).rejects.toMatchObject({
        code: 'ERR_WORKER_IDS_TAKEN',
        message: expect.stringMatching(new RegExp(`_${process.pid}_\\w+ has 7`)),
      });
    });

    test('renew their lease while idle', async () => {
      const pool = fleet({ among: '7', ttlMs: 200 })();
      await pool.ready();
      const firstEndMs = pool.stats().leaseEndsAt;
      await eventually(() => pool.stats().leaseEndsAt > firstEndMs);
      expect(pool.layout.decode(await pool.nextAsync()).worker).toBe(7);
    });

    test('of another layout are refused a named namespace', async () => {
      const join = fleet({ among: '0-1', count: 1 });
      await join().ready();
      await expect(join({ layout: layouts.unix }).ready()).rejects.toMatchObject({ code: 'ERR_INVALID_OPTION' });
    });

    if (!hasClock) return;
    test.each([-30_000, 30_000])(
      "whose clock is %i ms off the store's are refused, with both times",
      async (offsetMs) => {
        const clock = scriptedClock();
        clock.step(offsetMs);
        const { code, message } = await failureOf(fleet({})({}, clock).ready());
        expect(code).toBe('ERR_LEASE_STORE');
        const [localMs, storeMs] = message.match(/\d{4}-[\d-]+T[\d:.]+Z/g).map(Date.parse);
        expect(Math.abs(localMs - storeMs - offsetMs)).toBeLessThan(10_000);
      },
    );
  });

  // Last, because every list in Kubernetes is slowed by the objects that these leave.
  describe('at scale', () => {
    test('a hundred pools that start at once all become ready', async () => {
      const join = fleet({ among: '0-1023', count: 4 });
      const pools = Array.from({ length: 100 }, () => join({ threads: 0, timeoutMs: 50_000 }));
      await Promise.all(pools.map((pool) => pool.ready()));
      expect(new Set(pools.flatMap((pool) => pool.workerIds)).size).toBe(400);
      await Promise.all(pools.map((pool) => pool.close()));
    });

    test('of rivals that saw the same record, in any order, exactly one wins it', async () => {
      const namespace = freshNamespace();
      const rivals = Array.from({ length: 8 }, () => open({ namespace }));
      const random = seeded(4);
      const identities = firstIdentities(Math.min(200, mostWritten / 8));
      let found = identities.map(() => undefined);
      for (let round = 1; round <= 4; round++) {
        const wins = await Promise.all(
          rivals.map(async (store, rival) => {
            const owner = `r${round}-${rival}`;
            const order = identities.toSorted(() => random.fraction() - 0.5);
            const seen = order.map((identity) => found[identity]);
            const records = await recordsAfter(store, take(owner, order, round, seen));
            return order.filter((_, index) => records[index].owner === owner);
          }),
        );
        expect(wins.flat().sort((a, b) => a - b)).toEqual(identities);
        found = await recordsAfter(rivals[0], read(...identities));
      }
    });

    test(`${mostWritten} identities are written, and 8192 read, in one request`, async () => {
      const store = open();
      const identities = firstIdentities(mostWritten);
      const first = await recordsAfter(store, take('a', identities, 100));
      await store.send(take('b', identities, 200, first));
      expect(await recordsAfter(store, renew('b', identities, 300))).toEqual(identities.map(() => held('b', 300)));
      await store.send(release('b', identities, identities.map(Number)));
      expect(await recordsAfter(store, read(...firstIdentities(8192)))).toEqual(
        firstIdentities(8192).map((_, index) => (index < mostWritten ? held(null, index) : undefined)),
      );
    });
  });
}

// A reader beside a thread that this test plays, so that it can be stopped at any point.
import { expect, test } from 'vitest';
import { allocatePool, Control } from '../../dist/pool/memory/control.js';
import { Reserver } from '../../dist/pool/memory/reserver.js';
import { RemoteDispatcher } from '../../dist/pool/reader/dispatcher-link.js';
import { Merger } from '../../dist/pool/reader/merger.js';
import { coded } from '../support/pools.js';

const first = (100n << 8n) | (1n << 4n);

function open(onExhausted) {
  const geometry = { epoch: 0, tickMs: 1, bits: { timestamp: 40, worker: 4, sequence: 4 } };
  const limits = { ringSize: 64, maxAgeMs: 100, timeoutMs: 5000, ttlMs: 100, maxBorrowMs: 10, clockToleranceMs: 0 };
  const time = { elapsedMs: 0, wallMs: () => 100, monotonicMs: () => time.elapsedMs };
  const control = new Control(
    allocatePool({ geometry, fields: {}, workerCount: 1, slices: 1, onExhausted, ...limits }),
    time,
  );
  control.grant.open({ owner: 'us', workerIds: [1], firstTick: 100, boundMs: 200 });
  const [slice] = control.slices;
  slice.setState('running');
  const merger = new Merger(control, new RemoteDispatcher(control));
  const claim = (most = 16) => {
    const ids = new BigUint64Array(most);
    return [...ids.subarray(0, merger.claim(ids, 0, most, { blocking: true, backlog: most }))];
  };
  /** Gives the function that publishes the tick. */
  const reserveTick = () => {
    slice.setUnpublished(first);
    new Reserver(control, slice).reserve(0n, { oldest: 100, restart: 100, newest: 100 }, 16, () => {});
    return () => {
      slice.ring.push(first, 16);
      slice.setUnpublished(undefined);
    };
  };
  return { control, slice, time, claim, reserveTick };
}

test('a reader waits for a running thread, reserves for itself once it is late, and waits again when it is back', () => {
  const { slice, time, claim } = open('wait');
  expect(claim(1)).toEqual([]);
  time.elapsedMs = 19;
  expect(claim(1)).toEqual([]);
  time.elapsedMs = 21;
  expect([...claim(1), ...claim(1)]).toEqual([first, first + 1n]);
  slice.countRound();
  expect(claim(1)).toEqual([]);
});

test("IDs that a thread has reserved and not published do not make 'throw' throw, however late it is", () => {
  const { control, time, claim, reserveTick } = open('throw');
  const publish = reserveTick();
  for (; time.elapsedMs < 1000; time.elapsedMs += 15) expect(claim()).toEqual([]);
  expect(control.counted('exhaustedTicks')).toBe(0);
  publish();
  expect(claim()).toHaveLength(16);
  expect(claim).toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
});

test("nor do they keep 'borrow' from borrowing, and they are dropped when they come", () => {
  const { slice, time, claim, reserveTick } = open('borrow');
  const publish = reserveTick();
  expect(claim()).toEqual([]);
  time.elapsedMs = 21;
  expect(claim(1)).toEqual([first + 256n]);
  publish();
  expect([claim(1), slice.ring.dropped()]).toEqual([[first + 257n], 16]);
});

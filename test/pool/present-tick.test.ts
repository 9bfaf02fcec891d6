// Below half the ceiling, the present tick comes through the rings. The test plays the threads, and the clock.
import { expect, test } from 'vitest';
import { Allotter } from '../../dist/pool/memory/allotter.js';
import { allocatePool, Control } from '../../dist/pool/memory/control.js';
import { Producer } from '../../dist/pool/producer/producer.js';
import { blockingCalls } from '../../dist/pool/reader/blocking-calls.js';
import { RemoteDispatcher } from '../../dist/pool/reader/dispatcher-link.js';
import { Supply } from '../../dist/pool/reader/supply.js';
import { ownLease, startPool, timeOf } from '../support/pools.js';

const geometry = { epoch: 0, tickMs: 1, bits: { timestamp: 41, worker: 10, sequence: 12 } };
const tickOf = (id) => Number(id >> 22n);

function open(count = 4, ringSize = 65_536) {
  const time = { nowMs: 1000, wallMs: () => time.nowMs, monotonicMs: () => time.nowMs };
  const limits = { maxAgeMs: 100, timeoutMs: 50, ttlMs: 15_000, maxBorrowMs: 0, clockToleranceMs: 0 };
  const settings = { geometry, fields: {}, workerCount: count, slices: 2, onExhausted: 'wait', ringSize, ...limits };
  const control = new Control(allocatePool(settings), time);
  const grant = (first, boundMs) =>
    control.grant.open({
      owner: 'us',
      workerIds: Array.from({ length: count }, (_, index) => first + index),
      firstTick: 0,
      boundMs,
    });
  grant(0, 15_000);
  const producers = control.slices.map((slice) => new Producer(control, slice));
  for (const slice of control.slices) slice.setState('running');
  const dueMs = [0, 0];
  const supply = new Supply(control, new RemoteDispatcher(control));
  /** Moves to the next tick, and runs the threads whose sleep ends there. */
  function tick() {
    time.nowMs++;
    for (const [index, producer] of producers.entries()) {
      while (dueMs[index] <= time.nowMs) dueMs[index] = time.nowMs + producer.round(true);
    }
  }
  const counts = () => {
    supply.cache.settle();
    const dropped = control.slices[0].ring.dropped() + control.slices[1].ring.dropped();
    return { issued: control.handedOut(), prefetched: control.prefetched.load(), dropped };
  };
  return { time, control, grant, tick, counts, supply, ...blockingCalls(supply) };
}

test.each([300, 1000, 4000, 7000])('%i IDs a tick all carry that tick, and come through the rings', (perTick) => {
  const { time, tick, next, counts } = open();
  const drawTicks = (ticks) => {
    let [oldest, last] = [0, 0n];
    for (let left = ticks; left > 0; left--) {
      tick();
      for (let count = 0; count < perTick; count++) {
        const id = next();
        if (id <= last) expect.fail(`${id} came after ${last}`);
        if (count % 100 === 0) oldest = Math.max(oldest, time.nowMs - tickOf(id));
        last = id;
      }
    }
    return oldest;
  };
  expect(drawTicks(120)).toBeLessThanOrEqual(1);
  const before = counts();
  expect(drawTicks(50)).toBe(0);
  expect(counts().prefetched - before.prefetched).toBeGreaterThan(0.95 * 50 * perTick);
});

test('a thread writes by demand and not by the ceiling, and the others stand by', () => {
  const { control, tick, next, counts } = open(1024);
  for (let left = 500; left > 0; left--) {
    tick();
    for (let count = 0; count < 1000; count++) next();
  }
  const { issued, dropped } = counts();
  expect(dropped).toBeLessThan(3 * issued);
  expect(control.slices.map((slice) => slice.rounds.load())).toEqual([500, 10]);
});

test('a reader whose thread is late goes on with the last tick, then mints the present one, and never waits', () => {
  const { time, control, tick, fill } = open();
  const ids = new BigUint64Array(4000);
  for (let left = 100; left > 0; left--, tick()) fill(ids);
  const ages = Array.from({ length: 4 }, () => {
    time.nowMs++;
    fill(ids);
    return time.nowMs - tickOf(ids[0]);
  });
  expect([ages, control.waits.load()]).toEqual([[1, 0, 0, 0], 0]);
});

test('a reader that needs more than a ring in each tick waits for the thread, also as a tick begins', () => {
  const { time, control, tick, supply } = open(1024, 4096);
  const draw = () => supply.draw(new BigUint64Array(4096), 0, 4096, { blocking: true, backlog: 4096 });
  for (let left = 100; left > 0; left--, tick()) draw();
  control.slices[0].ring.seek(2n ** 64n);
  time.nowMs++;
  expect(draw()).toMatchObject({ tick: time.nowMs });
  tick();
  expect(draw()).toBe(4096);
});

test('the threads leave missed ticks to calls that one tick cannot hold', () => {
  const { time, tick, supply } = open();
  const ids = new BigUint64Array(5 * 16_384);
  const ticksWaited = Array.from({ length: 12 }, () => {
    for (let left = 30; left > 0; left--) tick();
    const askedMs = time.nowMs;
    for (let filled = 0; filled < ids.length; ) {
      const drawn = supply.draw(ids, filled, ids.length - filled, { blocking: true, backlog: ids.length - filled });
      if (typeof drawn === 'number') filled += drawn;
      else tick();
    }
    expect(askedMs - tickOf(ids[0])).toBeLessThan(5);
    return time.nowMs - askedMs;
  });
  expect(ticksWaited.slice(1)).toEqual(Array(11).fill(0));
});

test('a lot takes in the next slice only once the first is spent, also if a lease comes meanwhile', () => {
  const { time, control, grant, tick, next } = open();
  for (let left = 100; left > 0; left--, tick()) for (let count = 0; count < 7000; count++) next();
  const [first, second] = control.slices;
  control.grant.seal();
  time.nowMs += 5;
  grant(0, time.nowMs);
  // The next tick is not covered until the thread looks at the second slice.
  const extend = () => control.grant.extend(control.grant.generation(), 15_000, time.nowMs);
  second.position = () => {
    delete second.position;
    extend();
    return second.position();
  };
  tick();
  extend();
  const producer = new Producer(control, first);
  producer.round(true);
  const ids = new BigUint64Array(first.ring.size());
  first.ring.consume(ids, 0, ids.length, 2n ** 64n);
  expect(ids.length).toBeGreaterThan(0);
  expect(ids.findIndex((id, index) => id <= ids[index - 1])).toBe(-1);
});

test('a lot stays in order if a lease that starts earlier comes between two slices', () => {
  const { time, control, grant } = open(2);
  const [first, second] = control.slices;
  control.grant.open({ owner: 'us', workerIds: [8, 9], firstTick: time.nowMs + 1, boundMs: 15_000 });
  second.position = () => {
    delete second.position;
    grant(0, 15_000);
    return second.position();
  };
  const producer = new Producer(control, first);
  producer.round(true);
  const ids = new BigUint64Array(2);
  const drawn = [0, 1].flatMap(() => {
    const consumed = [...ids.subarray(0, first.ring.consume(ids, 0, 2, 2n ** 64n))];
    first.ring.seek(2n ** 64n);
    producer.round(true);
    return consumed;
  });
  expect(drawn.length).toBeGreaterThan(0);
  expect(drawn.findIndex((id, index) => id <= drawn[index - 1])).toBe(-1);
});

test('a thread that goes on standby takes back its promise of a beat, since the first thread may be gone', () => {
  const { time, control, next } = open();
  const producer = new Producer(control, control.slices[1]);
  producer.round(true);
  control.written.add(1_000_000);
  do {
    for (let count = 0; count < 1000; count++) next();
    time.nowMs += 12;
    producer.round(true);
  } while (control.slices[1].topsUp.load());
  time.nowMs += 1000;
  producer.round(true);
  expect(tickOf(next())).toBe(time.nowMs);
});

test.each([2 ** 31 - 3, -3])('a cache that is not trusted stays so while the beat wraps from %i', (beat) => {
  for (let beats = 1; beats < 10; beats++) {
    const { time, control, next } = open();
    control.beats.view[0] = beat;
    for (let count = 0; count < 1000; count++) next();
    time.nowMs += 1000;
    control.beats.view[0] += beats;
    expect(tickOf(next())).toBe(time.nowMs);
  }
});

test('single IDs spread over id % 512, though a tick gives fewer', () => {
  const { tick, next } = open();
  const counts = Array(512).fill(0);
  for (let left = 2000; left > 0; left--) {
    tick();
    for (let count = 0; count < 256; count++) counts[Number(next() % 512n)]++;
  }
  // Each tick reaches a shard with a chance of a half, so these are nine standard deviations.
  expect([Math.min(...counts) > 800, Math.max(...counts) < 1200]).toEqual([true, true]);
});

test('with real threads, most IDs from the rings are of the present tick or the last', async () => {
  const { pool } = await startPool({ workerIds: ownLease({ count: 256 }) });
  const agesMs = [];
  for (let { prefetched } = pool.stats(); agesMs.length < 500; ) {
    for (let count = 0; count < 2000; count++) pool.next();
    const askedMs = Date.now();
    const id = pool.next();
    const before = prefetched;
    ({ prefetched } = pool.stats());
    if (prefetched > before) agesMs.push(askedMs - timeOf(id));
  }
  expect(agesMs.sort((one, other) => one - other)[250]).toBeLessThanOrEqual(1);
});

test('a pool that starts over forgets the future, even what a paused thread publishes or swaps later', () => {
  const { time, control, grant, tick, next } = open();
  const futureMs = 1e9;
  time.nowMs = futureMs;
  grant(0, futureMs + 15_000);
  for (let left = 20; left > 0; left--, tick()) for (let count = 0; count < 1000; count++) next();
  const future = next();
  const [slice] = control.slices;

  // This allotter is paused between its look at the grant and its reading of the position.
  slice.position = () => {
    delete slice.position;
    control.grant.seal();
    control.startOver();
    return slice.position();
  };
  expect(new Allotter(control, slice).allot(future, 1)).toEqual([]);
  expect(control.highestTick()).toBeLessThanOrEqual(0);

  time.nowMs = 2000;
  control.clock.rewind(2000);
  grant(4, 17_000);
  slice.ring.push(future + 100_000n, 10);
  slice.setUnpublished(future + 200_000n);
  time.monotonicMs = () => futureMs + performance.now();
  const id = next();
  expect([tickOf(id), (id >> 12n) & 1023n, slice.ring.size()]).toEqual([2000, 4n, 0]);
});

test('a reader that was paused while its pool started over falls only once', () => {
  const { time, control, grant, next } = open();
  time.nowMs = 1e9;
  grant(0, 1e9 + 15_000);
  const { ring } = control.slices[1];
  const [future, present] = [(1_000_000_000n << 22n) + (2n << 12n), (2000n << 22n) + (6n << 12n)];
  const publish = (id) => {
    for (const { first, count } of new Allotter(control, control.slices[1]).allot(id, 4096)) ring.push(first, count);
  };
  control.slices[1].rounds.move();
  control.slices[0].swapPosition(0n, future);
  publish(future);
  ring.consume = (...args) => {
    delete ring.consume;
    control.grant.seal();
    control.startOver();
    time.nowMs = 2000;
    control.clock.rewind(2000);
    grant(4, 17_000);
    publish(present);
    return ring.consume(...args);
  };
  const ids = [next(), next()];
  expect([tickOf(ids[0]), ids[1] > ids[0]]).toEqual([2000, true]);
});

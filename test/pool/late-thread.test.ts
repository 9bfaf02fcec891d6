// A reader beside a thread that this test plays, so that it can be stopped at any point.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Allotter } from '../../dist/pool/memory/allotter.js';
import { allocatePool, Control } from '../../dist/pool/memory/control.js';
import { Producer } from '../../dist/pool/producer/producer.js';
import { blockingCalls } from '../../dist/pool/reader/blocking-calls.js';
import { RemoteDispatcher } from '../../dist/pool/reader/dispatcher-link.js';
import { Lookout } from '../../dist/pool/reader/lookout.js';
import { Merger } from '../../dist/pool/reader/merger.js';
import { Supply } from '../../dist/pool/reader/supply.js';
import { coded } from '../support/pools.js';

const first = (100n << 8n) | (1n << 4n);

function open(onExhausted, workerIds = [1], settings = {}) {
  const geometry = { epoch: 0, tickMs: 1, bits: { timestamp: 40, worker: 4, sequence: 4 } };
  const limits = { ringSize: 64, maxAgeMs: 100, timeoutMs: 5000, ttlMs: 100, maxBorrowMs: 10, clockToleranceMs: 0 };
  const time = { elapsedMs: 0, nowMs: 100, wallMs: () => time.nowMs, monotonicMs: () => time.elapsedMs };
  const control = new Control(
    allocatePool({
      geometry,
      fields: {},
      workerCount: workerIds.length,
      slices: workerIds.length,
      onExhausted,
      ...limits,
      ...settings,
    }),
    time,
  );
  control.grant.open({ owner: 'us', workerIds, firstTick: 100, boundMs: 900 });
  const [slice] = control.slices;
  slice.setState('running');
  slice.topsUp.store(1);
  slice.rounds.move();
  const lookout = new Lookout(control, new RemoteDispatcher(control));
  const merger = new Merger(lookout);
  const waits = [];
  const draw = (most = 16) => {
    const ids = new BigUint64Array(most);
    lookout.look(true);
    const answer = merger.draw(ids, 0, most, { blocking: true, backlog: most });
    if ('news' in answer) waits.push(answer);
    else control.written.add(answer.count);
    return [...ids.subarray(0, answer.count ?? 0)];
  };
  /** Gives the function that publishes the tick. */
  const allotTick = () => {
    slice.setUnpublished(first);
    new Allotter(control, slice).allot(first, 16);
    return () => {
      slice.ring.push(first, 16);
      slice.setUnpublished(undefined);
    };
  };
  return { control, slice, time, waits, draw, allotTick };
}

/** `next()` without the wait. */
function singlesOf(control) {
  const supply = new Supply(control, new RemoteDispatcher(control));
  return () => (supply.stockSingle({ blocking: false, backlog: 1 }) ? undefined : supply.cache.takeSingle());
}

test('a reader waits for a thread that tops its ring up, allots for itself once it is late, and waits again when it is back', () => {
  const { slice, time, draw } = open('wait');
  expect(draw(1)).toEqual([]);
  time.elapsedMs = 19;
  expect(draw(1)).toEqual([]);
  time.elapsedMs = 21;
  expect([...draw(1), ...draw(1)]).toEqual([first, first + 1n]);
  slice.rounds.move();
  expect(draw(1)).toEqual([]);
});

test("IDs that a thread has allotted and not published do not make 'throw' throw, however late it is", () => {
  const { control, time, draw, allotTick } = open('throw');
  const publish = allotTick();
  for (; time.elapsedMs < 1000; time.elapsedMs += 15) expect(draw()).toEqual([]);
  expect(control.exhaustedTicks.load()).toBe(0);
  publish();
  expect(draw()).toHaveLength(16);
  expect(draw).toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
});

test("nor do they keep 'borrow' from borrowing, and they are dropped when they come", () => {
  const { slice, time, draw, allotTick } = open('borrow');
  const publish = allotTick();
  expect(draw()).toEqual([]);
  time.elapsedMs = 21;
  expect(draw(1)).toEqual([first + 256n]);
  publish();
  expect([draw(1), slice.ring.dropped()]).toEqual([[first + 257n], 16]);
});

test("a thread that is still starting is waited for too, and passing over its IDs does not make 'throw' throw", () => {
  const { slice, time, draw, allotTick } = open('throw', [1, 2]);
  slice.setState('starting');
  const publish = allotTick();
  expect(draw()).toEqual([]);
  time.elapsedMs = 21;
  expect(draw()[0]).toBe(first + 16n);
  publish();
  expect(draw()).toEqual([]);
  time.nowMs++;
  expect([...draw(), ...draw()]).toHaveLength(32);
  expect(draw).toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
});

test('a reader that is paused while others move on does not find the sequence exhausted', () => {
  const { control, slice, time, draw } = open('throw');
  slice.setState('resting');
  slice.ring.seek = () => {
    delete slice.ring.seek;
    time.nowMs = 160;
    new Allotter(control, slice).allot(160n << 8n, 1);
  };
  expect(draw(1)).toEqual([first + (60n << 8n) + 1n]);
});

test('at the ceiling, a thread that has died is given up within timeoutMs', () => {
  const { time, waits, draw, allotTick } = open('wait', [1], { timeoutMs: 20 });
  allotTick()();
  draw();
  for (; draw().length === 0; time.nowMs++) time.elapsedMs += waits.at(-1).ms;
  expect(time.elapsedMs).toBeLessThan(20);
});

test.each([
  ['a few ticks', { ringSize: 512 }, 12],
  ['less than its ring holds', { ringSize: 64 }, 3],
  ['less than readers wait for it', { ringSize: 512, timeoutMs: 8 }, 1],
])("at the ceiling a thread's naps grow to %s, and shrink when readers fall behind", (_, settings, napMs) => {
  const { control, slice, time, draw } = open('wait', [1], settings);
  const producer = new Producer(control, slice);
  const sleepsWhile = (read, length) =>
    Array.from({ length }, () => {
      const sleepMs = producer.round(true);
      read();
      time.nowMs++;
      return sleepMs;
    });
  const sleeps = sleepsWhile(() => {
    while (draw().length > 0);
  }, 150);
  expect([sleeps[0], sleeps.at(-1)]).toEqual([1, napMs]);
  expect(sleepsWhile(() => draw(12), 6).at(-1)).toBe(1);
});

test('a thread with a full ring sleeps until the next beat, or until a quarter has gone', () => {
  const { control, slice, time, draw } = open('throw');
  time.nowMs = 119;
  expect(new Producer(control, slice).round(true)).toBe(12.5);
  expect([16, 1].map((count) => draw(count) && slice.bell.load())).toEqual([0, 1]);
});

test.each([
  ['wait', 0],
  ['throw', 1],
])('under %s, a blocking caller wakes a napping thread %i times', (onExhausted, wakes) => {
  const { slice, draw } = open(onExhausted);
  expect([draw(), slice.bell.load()]).toEqual([[], wakes]);
});

test("a thread that stops for good keeps 'throw' from throwing in the tick that it holds, but not for ever", () => {
  const { control, slice, time, draw } = open('throw');
  time.nowMs = 103;
  slice.setUnpublished(first + (3n << 8n));
  new Allotter(control, slice).allot(103n << 8n, 16);
  // The thread stops for good when it has published three ticks of the four.
  for (const tick of [0n, 1n, 2n]) slice.ring.push(first + (tick << 8n), 16);
  expect([...draw(), ...draw(), ...draw()]).toHaveLength(48);
  for (; time.elapsedMs < 100; time.elapsedMs += 15) expect(draw()).toEqual([]);
  time.nowMs += 2;
  expect(draw()).toHaveLength(16);
  time.nowMs++;
  expect([...draw(), ...draw()]).toHaveLength(32);
  expect(draw).toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
});

/** Rings that hold the ticks from 100 to 119. */
function openStocked(workerIds) {
  const opened = open('throw', workerIds, { ringSize: 512 });
  opened.time.nowMs = 119;
  for (const slice of opened.control.slices) new Producer(opened.control, slice).round(true);
  return opened;
}

test.each([5, 16, 512])('two slices take turns in each tick, and draws of %i skip nothing', (most) => {
  const { draw } = openStocked([1, 2]);
  const ids = [];
  while (ids.length < 640) ids.push(...draw(most));
  expect(ids).toEqual(Array.from({ length: 640 }, (_, index) => first + BigInt(((index >> 5) << 8) + (index & 31))));
});

test('a lone slice gives several ticks in one draw, but none that is not due', () => {
  const { time, slice, draw } = openStocked([1]);
  expect(draw(40)).toHaveLength(40);
  slice.swapPosition(slice.position(), first + (30n << 8n));
  slice.ring.push(first + (25n << 8n), 16);
  expect(draw(512).at(-1) >> 8n).toBe(BigInt(time.nowMs));
});

test('a reader does not go on with a ring whose IDs have gone stale since its last draw', () => {
  const { time, draw } = openStocked([1]);
  expect(draw(1)).toEqual([first]);
  time.nowMs = 180;
  expect(draw(1)[0] >> 8n).toBe(105n);
});

test('single IDs at the ceiling skip none when a thread brings several ticks at once', () => {
  const { control, slice, time } = open('wait', [1], { ringSize: 512 });
  const [producer, tryNext] = [new Producer(control, slice), singlesOf(control)];
  for (let tick = 0; tick < 100; tick++, time.nowMs++) {
    producer.round(true);
    while (tryNext() !== undefined);
  }
  const drawn = Array.from({ length: 50 }, () => {
    producer.round(true);
    let count = 0;
    while (tryNext() !== undefined) count++;
    time.nowMs += 12;
    time.elapsedMs += 12;
    return count;
  });
  expect(drawn.slice(1)).toEqual(Array(49).fill(12 * 16));
});

test('a thread that stops in mid-allotment holds one of four due ticks', () => {
  const { control, slice, time } = open('throw');
  const producer = new Producer(control, slice);
  producer.round(true);
  slice.ring.seek(101n << 8n);
  time.nowMs = 104;
  slice.ring.push = () => {
    throw new Error('stopped');
  };
  expect(() => producer.round(true)).toThrow('stopped');
  expect(control.highestTick()).toBe(101);
});

test('after the rest of a refill has gone stale, single IDs do not resume at sequence 0', () => {
  const sequences = Array.from({ length: 60 }, () => {
    const { control, slice, time } = open('borrow', [1], { ringSize: 1024 });
    const [producer, tryNext] = [new Producer(control, slice), singlesOf(control)];
    producer.round(true);
    time.nowMs = time.elapsedMs = 140;
    producer.round(true);
    while (slice.ring.size() > 0) tryNext();
    time.nowMs = 160;
    producer.round(true);
    // The cache ends with tick 140, and 141 is the oldest that is fresh.
    time.nowMs = 216;
    control.beat(216);
    return tryNext() % 16n;
  });
  // A random entry is one of the first four.
  expect(sequences.filter((sequence) => sequence === 0n).length).toBeLessThan(40);
});

test('while the beat is kept, calls do not read the clock, also after the event loop has had a turn', async () => {
  const { control, time } = openStocked([1]);
  const next = blockingCalls(new Supply(control, new RemoteDispatcher(control))).next;
  for (let call = 0; call < 160; call++) next();
  await sleep(60);
  let readings = 0;
  time.wallMs = () => ++readings && time.nowMs;
  const readingsOfCalls = Array.from({ length: 40 }, () => {
    readings = 0;
    next();
    return readings;
  });
  // One call checks the beat, and a few refill the cache.
  expect(readingsOfCalls.filter((count) => count > 0).length).toBeLessThan(6);
});

test('a thread fills a huge ring in lots, so that it keeps the beat', () => {
  const geometry = { epoch: 0, tickMs: 1, bits: { timestamp: 30, worker: 4, sequence: 20 } };
  const { control, slice } = open('borrow', [1], { geometry, ringSize: 2 ** 20 });
  expect(new Producer(control, slice).round(true)).toBe(0);
  expect(slice.ring.size()).toBe(2 ** 17);
});

// Readers take turns at the ceiling.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { attachPool, defineLayout, layouts } from '../../dist/index.js';
import { Control } from '../../dist/pool/memory/control.js';
import { sleepSync } from '../../dist/time.js';
import { eventually } from '../support/load.js';
import { coded, frozenPool, ownLease, startPool, timeOf } from '../support/pools.js';
import { Runs, repeatedId } from '../support/runs.js';
import { scriptedClock } from '../support/scripted-clock.js';
import { writtenOut } from './runs.js';

describe.each([
  ['wait', {}],
  ['wait, with maxAgeMs: 0', { maxAgeMs: 0 }],
  ['borrow, at its limit', { onExhausted: 'borrow', maxBorrowMs: 0 }],
])('under %s, a reader that another has passed over', (_, options) => {
  /** `greedy` has taken a whole tick while `call` waited, and the waiting reader has looked again. */
  async function passOver(call) {
    const { pool, clock } = await frozenPool({ workerIds: ownLease({ count: 1 }), threads: 0, ...options });
    const greedy = attachPool(pool.share());
    // After a batch, a single ID is spread by skipping some.
    pool.fill(new BigUint64Array(20));
    greedy.fill(new BigUint64Array(4076));
    const waiting = call(pool);
    await eventually(() => pool.stats().waits > 0);
    clock.step(1);
    greedy.fill(new BigUint64Array(4096));
    await eventually(() => pool.stats().buffered > 0);
    return { pool, clock, greedy, waiting };
  }

  test.each([
    ['nextAsync', async (pool) => [await pool.nextAsync()]],
    ['take', (pool) => pool.take(2000)],
    ['takeRuns', async (pool) => writtenOut(await pool.takeRuns(2000))],
  ])('gets IDs of the next tick from %s, and not before their time', async (_, call) => {
    const { clock, greedy, waiting } = await passOver(call);
    expect(await Promise.race([waiting, sleep(30, 'still waiting')])).toBe('still waiting');
    clock.step(1);
    const others = greedy.fill(new BigUint64Array(2048));
    const bookedMs = clock.now();
    // Its event loop is busy for a while.
    clock.step(10);
    const ids = await waiting;
    expect(timeOf(ids[0])).toBe(bookedMs);
    expect(ids.at(-1)).toBeLessThan(others[0]);
  });

  test('books no more than half a tick, which nobody waits for', async () => {
    const { pool, clock, greedy, waiting } = await passOver((pool) => pool.take(100_000));
    clock.step(1);
    expect(timeOf(greedy.fill(new BigUint64Array(2048)).at(-1))).toBe(clock.now());
    await Promise.all([expect(waiting).rejects.toThrow(coded('ERR_CLOSED')), pool.close()]);
  });
});

describe.each([1, 100])('with ticks of %i ms, a reader whose booking went stale', (tickMs) => {
  async function book(signal) {
    const clock = scriptedClock();
    clock.freeze();
    const layout = defineLayout({ ...layouts.snowflake, epoch: clock.now(), tickMs });
    const { pool } = await startPool({ layout, workerIds: ownLease({ count: 1 }), threads: 0 }, clock);
    const greedy = attachPool(pool.share());
    const takeTick = (stepMs) => {
      clock.step(stepMs);
      greedy.fill(new BigUint64Array(4096));
    };
    takeTick(0);
    const waiting = pool.nextAsync({ signal });
    await eventually(() => pool.stats().waits > 0);
    takeTick(tickMs);
    await eventually(() => pool.stats().buffered > 0);
    // From here on, time passes while this thread is blocked.
    const blocking = vi.spyOn(Atomics, 'wait').mockImplementation((_words, _index, _value, ms) => clock.step(ms));
    onTestFinished(() => blocking.mockRestore());
    return { pool, clock, takeTick, waiting, blocking };
  }

  test('books again, and this time does not yield until it is due', async () => {
    const { pool, clock, takeTick, waiting } = await book();
    takeTick(300);
    expect(pool.layout.decode(await waiting).timestamp).toBe(clock.now());
  });

  test('still yields if the call that booked had been aborted', async () => {
    const controller = new AbortController();
    const { pool, clock, takeTick, waiting, blocking } = await book(controller.signal);
    controller.abort('enough');
    await expect(waiting).rejects.toBe('enough');
    // The queue ends its wait.
    await sleep(40);
    takeTick(300);
    const { waits } = pool.stats();
    const next = pool.nextAsync();
    await eventually(() => pool.stats().waits > waits);
    takeTick(tickMs);
    await eventually(() => pool.stats().buffered > 0 || blocking.mock.calls.length > 0);
    clock.step(tickMs);
    await next;
    expect(blocking).not.toHaveBeenCalled();
  });
});

test('runs that were booked do not count as load', async () => {
  const { pool, clock } = await frozenPool({ workerIds: ownLease({ count: 1 }), threads: 0 });
  const greedy = attachPool(pool.share());
  await greedy.takeRuns(4096);
  const waiting = pool.takeRuns(2000);
  await eventually(() => pool.stats().waits > 0);
  clock.step(1);
  // It has the tick before the waiting reader can look again.
  greedy.fill(new BigUint64Array(4096));
  await eventually(() => pool.stats().buffered > 0);
  clock.step(1);
  await waiting;
  expect(pool.stats().issued).toBe(2 * 4096 + 2000);
  // The load meter goes by this count.
  expect(new Control(pool.share().memory).counted('written')).toBe(4096);
});

const greedyReader = `import { workerData, parentPort } from 'node:worker_threads';
  import { attachPool } from '${new URL('../../dist/index.js', import.meta.url)}';
  import { Runs } from '${new URL('../support/runs.js', import.meta.url)}';
  const { handle, cells, size } = workerData;
  const [reader, runs, ids] = [attachPool(handle), new Runs(), new BigUint64Array(size)];
  for (; Atomics.load(cells, 0) === 0; Atomics.add(cells, 1, 1)) runs.addAll(reader.fill(ids));
  parentPort.postMessage(runs.list);`;

const longTicks = defineLayout({ epoch: 0, tickMs: 50, bits: { timestamp: 40, sequence: 8 } });

test.each([
  ['a thread', { threads: 1 }, 65_536],
  ['no thread', { threads: 0 }, 65_536],
  ['long ticks', { layout: longTicks, threads: 1 }, 512],
])('with %s, readers that loop on fill do not starve a busy event loop', async (_, options, size) => {
  const { pool } = await startPool({ workerIds: ownLease({ count: 1 }), ...options });
  const cells = new Int32Array(new SharedArrayBuffer(8));
  const url = new URL(`data:text/javascript,${encodeURIComponent(greedyReader)}`);
  const [victim, ...readers] = [0, 1, 2].map(
    () => new Worker(url, { workerData: { handle: pool.share(), cells, size } }),
  );
  onTestFinished(() => Promise.all([victim, ...readers].map((reader) => reader.terminate())));
  const lists = Promise.all(readers.map(async (reader) => (await once(reader, 'message'))[0]));
  await eventually(() => Atomics.load(cells, 1) > 6);
  // It is nearly always waiting.
  await victim.terminate();

  const busy = setInterval(() => sleepSync(10), 1);
  onTestFinished(() => clearInterval(busy));
  const runs = new Runs();
  let mostTurns = 0;
  let turns = 0;
  const counter = setInterval(() => turns++, 1);
  onTestFinished(() => clearInterval(counter));
  for (let call = 0; call < 10; call++, await sleep(20)) {
    turns = 0;
    runs.add(await pool.nextAsync());
    mostTurns = Math.max(mostTurns, turns);
  }
  Atomics.store(cells, 0, 1);
  // Counted in turns of the event loop, so that a slow machine makes no difference.
  expect(mostTurns).toBeLessThan(25);
  expect(repeatedId(runs.list, ...(await lists))).toBeUndefined();
});

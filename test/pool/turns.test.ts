// Readers take turns at the ceiling.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { defineLayout } from '../../dist/index.js';
import { Control } from '../../dist/pool/memory/control.js';
import { RemoteDispatcher } from '../../dist/pool/reader/dispatcher-link.js';
import { Supply } from '../../dist/pool/reader/supply.js';
import { sleepSync } from '../../dist/time.js';
import { eventually } from '../support/load.js';
import { frozenPool, ownLease, startPool, timeOf } from '../support/pools.js';
import { Runs, repeatedId } from '../support/runs.js';
import { writtenOut } from './runs.js';

describe.each([
  ['wait', {}],
  ['wait, with maxAgeMs: 0', { maxAgeMs: 0 }],
  ['borrow, at its limit', { onExhausted: 'borrow', maxBorrowMs: 0 }],
])('under %s, a reader that waits beside a greedy one', (_, options) => {
  /** The greedy reader has spent the tick, and `call` is waiting. */
  async function startWaiting(call) {
    const workerIds = ownLease({ count: 1, ttlMs: 60_000 });
    const { pool, clock } = await frozenPool({ workerIds, threads: 0, ...options });
    const control = new Control(pool.share().memory);
    // A reader that never sleeps, so that this test's event loop gets no turn meanwhile.
    const supply = new Supply(control, new RemoteDispatcher(control));
    const takeAll = (size = 4096) => {
      let count = 0;
      const draw = () => supply.draw(new BigUint64Array(size), 0, size, { blocking: true, backlog: size });
      for (let drawn = draw(); typeof drawn === 'number'; drawn = draw()) count += drawn;
      return count;
    };
    takeAll();
    const waiting = call(pool);
    await eventually(() => pool.stats().waits > 0);
    return { pool, clock, control, takeAll, waiting };
  }

  test.each([
    ['nextAsync', async (pool) => [await pool.nextAsync()]],
    ['take', (pool) => pool.take(1000)],
    ['takeRuns', async (pool) => writtenOut(await pool.takeRuns(1000))],
  ])('is left a quarter of the newest tick for %s, however late it is back, and never blocks', async (_, call) => {
    const blocking = vi.spyOn(Atomics, 'wait');
    onTestFinished(() => blocking.mockRestore());
    const { clock, takeAll, waiting } = await startWaiting(call);
    // Its event loop is busy for longer than maxAgeMs.
    for (let tick = 0; tick < 300; tick++) {
      clock.step(1);
      takeAll();
    }
    const ids = await waiting;
    expect([timeOf(ids[0]), ids[0] % 4096n >= 3072n]).toEqual([clock.now(), true]);
    expect(blocking).not.toHaveBeenCalled();
    clock.step(1);
    expect(takeAll()).toBeGreaterThanOrEqual(4096);
  });

  test('is left nothing once its call has been aborted', async () => {
    const controller = new AbortController();
    const { clock, control, takeAll, waiting } = await startWaiting((pool) =>
      pool.nextAsync({ signal: controller.signal }),
    );
    controller.abort('enough');
    await expect(waiting).rejects.toBe('enough');
    await eventually(() => control.firstInLine.load() === 0);
    clock.step(1);
    expect(takeAll()).toBe(4096);
  });

  test('does not starve another waiting reader by never coming back', async () => {
    const { clock, control, takeAll, waiting } = await startWaiting((pool) => pool.nextAsync());
    const second = new Supply(control, new RemoteDispatcher(control));
    let waitedMs = 0;
    for (; waitedMs < 1000 && second.stockSingle({ blocking: false, backlog: 1 }); waitedMs++) {
      clock.pass(1);
      takeAll();
    }
    expect(waitedMs).toBeLessThan(300);
    clock.step(1);
    await waiting;
  });

  test('keeps the end of a long tick from the others only for a moment', async () => {
    const { clock, takeAll, waiting } = await startWaiting((pool) => pool.nextAsync());
    clock.step(1);
    expect(takeAll()).toBe(3072);
    clock.pass(300);
    clock.step(-300);
    expect(takeAll(100)).toBe(1024);
    clock.step(1);
    expect(takeAll()).toBe(3072);
    await waiting;
  });

  test('costs the others no ticks near the ceiling, and loses its place after timeoutMs', async () => {
    const { clock, takeAll, waiting } = await startWaiting((pool) => pool.nextAsync());
    const counts = Array.from({ length: 100 }, () => {
      clock.step(1);
      return takeAll();
    });
    expect([counts[0], counts.at(-1)]).toEqual([3072, options.maxAgeMs === 0 ? 3072 : 4096]);
    clock.pass(5001);
    takeAll();
    clock.step(1);
    expect(takeAll()).toBe(4096);
    clock.step(1);
    await waiting;
  });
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
  ['IDs that go stale within a turn', { threads: 1, maxAgeMs: 10 }, 65_536],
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
  // If the victim was first in line, 25 of them go by before its IDs are given up.
  expect(mostTurns).toBeLessThan(75);
  expect(repeatedId(runs.list, ...(await lists))).toBeUndefined();
});

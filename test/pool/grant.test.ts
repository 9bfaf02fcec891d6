// Races and faults that are too rare for the simulation to find in a test's time.
import { expect, test } from 'vitest';
import { openGrant } from '../../dist/lease/clients/holder/mint.js';
import { Allotter } from '../../dist/pool/memory/allotter.js';
import { allocatePool, Control } from '../../dist/pool/memory/control.js';
import { RemoteDispatcher } from '../../dist/pool/reader/dispatcher-link.js';
import { Lookout } from '../../dist/pool/reader/lookout.js';
import { Merger } from '../../dist/pool/reader/merger.js';

function open() {
  const geometry = { epoch: 0, tickMs: 1, bits: { timestamp: 40, worker: 4, sequence: 4 } };
  const settings = { geometry, fields: {}, workerCount: 2, slices: 2, ringSize: 1, clockToleranceMs: 0 };
  const limits = { onExhausted: 'wait', maxAgeMs: 100, timeoutMs: 5000, ttlMs: 90 };
  const control = new Control(allocatePool({ ...settings, ...limits }), { wallMs: () => 100, monotonicMs: () => 0 });
  control.grant.open({ owner: 'first', workerIds: [1, 2], firstTick: 100, boundMs: 200 });
  const allot = (slice, oldest, newest) => {
    const runs = [];
    const note = ({ first, count }) =>
      runs.push({ tick: Number(first >> 8n), worker: Number(first >> 4n) % 16, count });
    const allotter = new Allotter(control, control.slices[slice]);
    for (let tick = oldest; tick <= newest; tick++) allotter.allot(control.timeline.bitsOf(tick), 4096).forEach(note);
    return runs;
  };
  return { control, grant: control.grant, allot };
}

test("a late renewal of one take does not raise the next take's bound", () => {
  const { grant } = open();
  const first = grant.generation();
  grant.open({ owner: 'second', workerIds: [2], firstTick: 100, boundMs: 150 });
  grant.extend(first, 900, 100);
  expect(grant.read()).toMatchObject({ owner: 'second', workerIds: [2], boundMs: 150 });
  grant.extend(grant.generation(), 900, 100);
  expect(grant.boundMs()).toBe(900);
});

test('the ticks for which a lease had lapsed are not minted after its renewal', () => {
  const { grant, allot } = open();
  grant.extend(grant.generation(), 900, 260);
  expect(allot(0, 210, 260)).toEqual([{ tick: 260, worker: 1, count: 16 }]);
});

test('a lapse is reported once, and only if a call felt it', () => {
  const { grant } = open();
  grant.extend(grant.generation(), 900, 260);
  expect(grant.collectLapseMs()).toBe(0);
  grant.noteLapseFelt();
  grant.extend(grant.generation(), 2000, 960);
  expect([grant.collectLapseMs(), grant.collectLapseMs()]).toEqual([60, 0]);
});

test('a clock that jumps during a renewal leaves no first tick from the wrong time', () => {
  const { grant } = open();
  grant.extend(grant.generation(), 900, 1e9);
  expect(grant.firstTick()).toBe(901);
});

test('a worker ID that moves to another slice starts above its last tick, even if the store forgot it', () => {
  const { control, allot } = open();
  expect(allot(1, 150, 150)).toEqual([{ tick: 150, worker: 2, count: 16 }]);
  openGrant(control, { owner: 'second', workerIds: [2, 3], firstTick: 100, boundMs: 200 });
  expect(allot(0, 150, 160)[0]).toEqual({ tick: 151, worker: 2, count: 16 });
});

test("a single ID that opens a tick heeds the reader's floor, and raises it", () => {
  const idOf = (workerId, sequence) => (100n << 8n) + BigInt(16 * workerId + sequence);
  for (const [floor, first] of [
    [0n, idOf(1, 0)],
    [idOf(2, 3), idOf(2, 3)],
  ]) {
    const { control } = open();
    const lookout = new Lookout(control, new RemoteDispatcher(control));
    const merger = Object.assign(new Merger(lookout), { floor });
    const ids = new BigUint64Array(1);
    lookout.look(true);
    merger.draw(ids, 0, 1, { blocking: true, backlog: 1 });
    expect([ids[0], merger.floor]).toEqual([first, first + 1n]);
  }
});

// Races and faults that are too rare for the simulation to find in a test's time.
import { expect, test } from 'vitest';
import { openGrant } from '../../dist/lease/clients/holder/mint.js';
import { Allotter } from '../../dist/pool/memory/allotter.js';
import { allocatePool, Control } from '../../dist/pool/memory/control.js';

function open() {
  const geometry = { epoch: 0, tickMs: 1, bits: { timestamp: 40, worker: 4, sequence: 4 } };
  const settings = { geometry, fields: {}, workerCount: 2, slices: 2, ringSize: 1, clockToleranceMs: 0 };
  const control = new Control(allocatePool(settings), { wallMs: () => 100, monotonicMs: () => 0 });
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

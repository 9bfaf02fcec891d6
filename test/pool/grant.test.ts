// Two races that are too rare for the simulation to find in a test's time.
import { expect, test } from 'vitest';
import { allocatePool, Control } from '../../dist/pool/memory/control.js';
import { Minter } from '../../dist/pool/producer/minter.js';

function open() {
  const geometry = { epoch: 0, tickMs: 1, bits: { timestamp: 40, worker: 4, sequence: 4 } };
  const settings = { geometry, fields: {}, workerCount: 1, threads: 1, ringSize: 4096, clockToleranceMs: 0 };
  const time = { nowMs: 100, wallMs: () => time.nowMs, monotonicMs: () => 0 };
  const control = new Control(allocatePool(settings), time);
  control.grant.open({ owner: 'first', workerIds: [1], firstTick: 100, boundMs: 200 });
  return { control, grant: control.grant, time };
}

test("a late renewal of one take does not raise the next take's bound", () => {
  const { control, grant } = open();
  const first = grant.generation();
  grant.open({ owner: 'second', workerIds: [2], firstTick: 100, boundMs: 150 });
  control.extendLease(first, 900);
  grant.extend(first, 900);
  expect(grant.read()).toMatchObject({ owner: 'second', boundMs: 150 });
  grant.extend(grant.generation(), 900);
  expect(grant.boundMs()).toBe(900);
});

test('the ticks for which a lease had lapsed are not minted after its renewal', () => {
  const { control, grant, time } = open();
  const [slice] = control.slices;
  time.nowMs = 260;
  control.extendLease(grant.generation(), 900);
  new Minter(control, slice).mint(210, 260, 4096);
  expect([slice.ring.seek(0n), slice.ring.size()]).toEqual([(260n << 8n) | (1n << 4n), 16]);
  expect([grant.collectLapseMs(), grant.collectLapseMs()]).toEqual([60, 0]);
});

import { expect, test } from 'vitest';
import { Sequencer } from '../../dist/sequence/sequencer.js';
import { seeded } from '../support/random.js';

// An ID reads as three hex digits: tick, worker, sequence.
const geometry = { epoch: 0, tickMs: 1, bits: { timestamp: 4, worker: 4, sequence: 4 } };
const open = () => new Sequencer(geometry, 0x20n);
const drawRun = (sequencer, oldest, newest) => sequencer.seek(oldest, newest) && sequencer.draw(sequencer.leftInRun);

test('spends a tick, then missed ticks, and stops at the newest', () => {
  const sequencer = open();
  expect([1, 2, 3].map(() => drawRun(sequencer, 3, 4))).toEqual([0x320n, 0x420n, false]);
  expect(sequencer.nextTick).toBe(5);
});

test('starts above a spent tick, and leaves a tick that has grown too old', () => {
  const sequencer = open();
  sequencer.spendThrough(5);
  expect([drawRun(sequencer, 0, 5), drawRun(sequencer, 0, 9), drawRun(sequencer, 8, 9)]).toEqual([
    false,
    0x620n,
    0x820n,
  ]);
});

test('mints nothing past the end of the layout', () => {
  const sequencer = open();
  expect([drawRun(sequencer, 15, 99), drawRun(sequencer, 16, 99)]).toEqual([0xf20n, false]);
});

test('only moves forward, whatever ticks it is given', () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = seeded(seed);
    const sequencer = open();
    let last = -1n;
    for (let step = 0; step < 100; step++) {
      if (random.chance(0.1)) sequencer.spendThrough(random.between(-1, step / 8));
      if (!sequencer.seek(random.between(0, step / 8), random.between(0, 20))) continue;
      const count = random.between(1, sequencer.leftInRun);
      const first = sequencer.draw(count);
      if (first <= last) expect.fail(`seed ${seed}: ${first} after ${last}`);
      last = first + BigInt(count - 1);
    }
    expect(last).toBeGreaterThan(0n);
  }
});

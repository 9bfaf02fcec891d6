import { expect, test } from 'vitest';
import { Clock, clockCellCount } from '../../dist/sequence/clock.js';
import { coded } from '../support/pools.js';
import { runScript } from '../support/process.js';
import { seeded } from '../support/random.js';

function scripted() {
  const time = { wall: 0, monotonic: 0 };
  const source = { wallMs: () => time.wall, monotonicMs: () => time.monotonic };
  const cells = new BigInt64Array(clockCellCount);
  return { time, source, cells, open: () => new Clock(source, cells) };
}

// Each row: the wall clock, the monotonic clock, and the ID time or the size of the step that is refused.
test.each([
  [
    'follows a clock that runs or stands',
    100,
    0,
    [
      [1000, 0, 1000],
      [1000, 50, 1000],
      [1007, 57, 1007],
    ],
  ],
  [
    'follows a forward step',
    100,
    0,
    [
      [1000, 0, 1000],
      [9000, 1, 9000],
    ],
  ],
  [
    'rides out a step at half speed',
    100,
    1,
    [
      [1000, 0, 1000],
      [900, 0, 1000],
      [920, 20, 1010],
      [1000, 100, 1050],
      [1100, 200, 1100],
      [1110, 210, 1110],
    ],
  ],
  [
    'refuses every step at no tolerance',
    0,
    1,
    [
      [1000, 0, 1000],
      [999, 0, 'back by 1 ms'],
      [1000, 1, 1000],
    ],
  ],
  [
    'measures from the highest reading',
    100,
    2,
    [
      [1000, 0, 1000],
      [940, 0, 1000],
      [880, 0, 'back by 120 ms'],
      [900, 20, 1000],
      [920, 40, 1010],
    ],
  ],
  [
    'counts a step during a ride',
    100,
    2,
    [
      [1000, 0, 1000],
      [990, 0, 1000],
      [992, 2, 1001],
      [920, 4, 1002],
    ],
  ],
  [
    'gains no lead while it refuses',
    100,
    1,
    [
      [9000, 0, 9000],
      [1000, 0, 'back by 8000 ms'],
      [8900, 7900, 9000],
      [9100, 8100, 9100],
    ],
  ],
])('%s', (_, toleranceMs, steps, rows) => {
  const { time, open } = scripted();
  const clock = open();
  for (const [wall, monotonic, expected] of rows) {
    Object.assign(time, { wall, monotonic });
    if (typeof expected === 'number') expect(clock.now(toleranceMs)).toBe(expected);
    else expect(() => clock.now(toleranceMs)).toThrow(coded('ERR_CLOCK_BACKWARDS', expected));
  }
  expect(clock.steps().count).toBe(steps);
});

test('another thread reading the clock just after us is not taken for a step', () => {
  const { time, cells, open } = scripted();
  const other = open();
  time.wall = 1000;
  const overtaken = () => {
    const reading = time.wall;
    time.wall = 1001;
    other.now(0);
    return reading;
  };
  const clock = new Clock({ wallMs: overtaken, monotonicMs: () => 0 }, cells);
  expect(clock.now(0)).toBe(1001);
  expect(clock.steps().count).toBe(0);
});

test('for every thread, ID time never falls and is never behind the clock', () => {
  for (let seed = 0; seed < 200; seed++) {
    const random = seeded(seed);
    const { time, open } = scripted();
    const clocks = [open(), open(), open()].map((clock) => ({ clock, lastMs: 0 }));
    time.wall = 1_000_000;
    for (let step = 0; step < 300; step++) {
      const passed = random.between(0, 9);
      time.monotonic += passed;
      time.wall += passed + (random.chance(0.05) ? random.between(-150, 100) : 0);
      const reader = random.pick(clocks);
      const nowMs = reader.clock.read(100);
      if (nowMs < Math.max(reader.lastMs, time.wall)) expect.fail(`seed ${seed}, step ${step}: ${nowMs}`);
      reader.lastMs = nowMs;
    }
  }
});

test('a process that is stubbed at the first reading does not let a faked Date in', async () => {
  const { stdout } = await runScript(`import { createGenerator, layouts } from 'flakepool';
    const [real, realNow] = [process, Date.now];
    globalThis.process = { env: {} };
    const { next } = createGenerator({ workerId: 1 });
    next();
    globalThis.process = real;
    Date.now = () => Date.UTC(2060, 0);
    console.log(layouts.snowflake.decode(next()).timestamp <= realNow());`);
  expect(stdout).toBe('true\n');
});

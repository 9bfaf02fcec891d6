// Millions of rows.
import { expect, test } from 'vitest';
import { TickCounters } from '../../dist/backfill/counters.js';
import { run } from '../support/process.js';
import { seeded } from '../support/random.js';
import { dayMs, tenYears } from './support.js';

test('counters repeat no number in a tick, even with more crowded ticks than they can keep apart', () => {
  const sharedCount = 16_777_213;
  const counters = new TickCounters(4 * sharedCount, 4);
  const random = seeded(3);
  const slots = 200_000;
  const seen = new Uint8Array(4 * (slots + 2));
  const tally = { drawn: 0, refused: 0, wrong: 0 };
  for (let row = 0; row < 3_000_000; row++) {
    const lap = random.between(0, 3);
    const wanted = lap * sharedCount + random.between(0, slots);
    const tick = counters.draw(wanted, wanted + 1);
    tally[tick < 0 ? 'refused' : 'drawn']++;
    if (tick < 0) continue;
    const place = 4 * (tick - lap * sharedCount) + lap;
    if (seen[place] & (1 << counters.number) || counters.number > 3 || tick < wanted || tick > wanted + 1)
      tally.wrong++;
    seen[place] |= 1 << counters.number;
  }
  expect(tally.wrong).toBe(0);
  expect(Math.min(tally.drawn, tally.refused)).toBeGreaterThan(500_000);
});

test('fifty million rows take no more memory than five million', async () => {
  const { stdout, stderr } = await run(process.execPath, [
    '--expose-gc',
    '--input-type=module',
    '-e',
    `import { createBackfill, hostLease } from 'flakepool';
    const { from, to } = ${JSON.stringify(tenYears)};
    const { at } = await createBackfill({ workerIds: hostLease({ namespace: 'backfill-memory' }), from, to });
    let time = from;
    const bytesAfter = (rows) => {
      for (let row = 0; row < rows; row++) {
        time += 123_456_789_011;
        if (time > to) time -= to - from;
        // One row in ten has only a date, so that every midnight gets crowded.
        at(row % 10 === 0 ? time - (time % ${dayMs}) : time);
      }
      gc();
      const { heapUsed, arrayBuffers } = process.memoryUsage();
      return heapUsed + arrayBuffers;
    };
    console.log(JSON.stringify([bytesAfter(5e6), bytesAfter(45e6)]));
    at(from);`,
  ]);
  expect(stderr).toBe('');
  const [afterFive, afterFifty] = JSON.parse(stdout);
  // A single bit for each further row would be 5.6 MB.
  expect(afterFifty - afterFive).toBeLessThan(1_000_000);
});

import { describe, expect, test } from 'vitest';
import { TickCounters } from '../../dist/backfill/counters.js';
import { createBackfill, defineLayout, layouts } from '../../dist/index.js';
import { coded, ownLease } from '../support/pools.js';
import { seeded } from '../support/random.js';
import { countDistinct, dayMs, fieldsOf, midnight, startBackfill, tenYears } from './support.js';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const tiny = (tickMs = 1) => defineLayout({ epoch: 0, tickMs, bits: { timestamp: 41, worker: 4, sequence: 2 } });

test('a time may be milliseconds, a Date or text, and rows of one time get increasing IDs', async () => {
  const { at, workerIds, layout } = await startBackfill({ from: '2020-03-01', to: new Date(midnight + 5) });
  const ids = [midnight, new Date(midnight), '2020-03-01T01:00:00+01:00', '2020-03-01'].map((time) => at(time));
  expect(fieldsOf(ids[0])).toMatchObject({ timestamp: midnight, worker: workerIds[0] });
  expect(ids).toEqual(times(4, (row) => ids[0] + BigInt(row)));
  expect(workerIds.length).toBe(1);
  expect(layout).toBe(layouts.snowflake);
});

test('a time may be a bigint or have a fraction, as from Arrow, and stays in its own millisecond', async () => {
  const { at } = await startBackfill({ from: '2020-03-01', to: new Date(midnight + 5) });
  const ids = [BigInt(midnight + 1), midnight + 0.999, midnight + 5.5].map((time) => at(time));
  expect(ids.map((id) => fieldsOf(id).timestamp - midnight)).toEqual([1, 0, 5]);
  expect(() => at(midnight - 0.001)).toThrow(/outside this backfill's span/);
});

test.each([
  ['snowflake', layouts.snowflake, {}],
  ['twitter', layouts.twitter, { datacenter: 31 }],
  ['discord', layouts.discord, { process: 7 }],
  ['mastodon', layouts.mastodon, {}],
  ['long ticks', defineLayout({ epoch: 0, tickMs: 1000, bits: { timestamp: 31, worker: 19, sequence: 13 } }), {}],
  ['a wide sequence', defineLayout({ epoch: 0, tickMs: dayMs, bits: { timestamp: 15, worker: 8, sequence: 40 } }), {}],
  ['a high worker', defineLayout({ epoch: 0, tickMs: 60_000, bits: { timestamp: 25, worker: 32, sequence: 6 } }), {}],
])('%s: rows in any order get distinct IDs with their own time', async (_, layout, fields) => {
  const span = { from: Date.parse('2016-01-01T00:00:00.123Z'), to: tenYears.to };
  const { at, workerIds } = await startBackfill({ layout, fields, ...span });
  const random = seeded(1);
  const known = [span.from, span.to, ...times(3000, () => random.between(span.from, span.to))];
  const rows = [...known, ...times(7000, () => random.pick(known))];
  const ids = rows.map((time) => at(time));
  expect(countDistinct(ids)).toBe(rows.length);
  const worker = 'worker' in layout.bits ? { worker: workerIds[0] } : {};
  const expected = (timestamp, index) =>
    layout.encode({ ...fields, ...worker, timestamp, sequence: layout.decode(ids[index]).sequence });
  expect(ids).toEqual(rows.map(expected));
});

test.each(
  [1, 1000, 60_000, 1024 * 1000, 3_600_000 / 2].flatMap((gapMs) => [
    [gapMs, 1000],
    [gapMs, 0],
  ]),
)('rows %i ms apart spread over 16 and 1,024 shards, with maxShiftMs: %i', async (gapMs, maxShiftMs) => {
  const { at } = await startBackfill({ maxShiftMs });
  const ids = times(50_000, (row) => at(midnight - row * gapMs));
  for (const [shards, mostSkew] of [
    [16, 1.1],
    [1024, 2],
  ]) {
    const counts = Array(shards).fill(0);
    for (const id of ids) counts[Number(id % BigInt(shards))]++;
    expect(Math.max(...counts)).toBeLessThan((mostSkew * ids.length) / shards);
  }
});

describe('a crowded tick', () => {
  test('has every ID of every worker ID, and its first three quarters rise', async () => {
    const { at } = await startBackfill({ workerIds: ownLease({ count: 3 }), maxShiftMs: 0 });
    for (let time = midnight; time < midnight + 20; time++) {
      const ids = times(3 * 4096, () => at(time));
      expect(countDistinct(ids)).toBe(ids.length);
      expect(ids.slice(1, -1024).every((id, index) => id > ids[index])).toBe(true);
      expect(() => at(time)).toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
    }
  });

  test('100,000 rows at one midnight get distinct IDs in the 25 ms that they need', async () => {
    const { at } = await startBackfill();
    const ids = times(100_000, () => at(midnight));
    expect(countDistinct(ids)).toBe(100_000);
    expect([ids[0], ids[4095], ids[4096], ids[99_999]].map((id) => fieldsOf(id).timestamp - midnight)).toEqual([
      0, 0, 1, 24,
    ]);
  });

  test('does not move the rows of ticks that share its counter', async () => {
    const { at } = await startBackfill();
    times(100_000, () => at(midnight));
    // One tick in any stretch this long has each counter.
    const start = midnight + dayMs;
    let moved = 0;
    for (let time = start; time < start + 2 ** 20; time++)
      if (at(time) >> 22n !== BigInt(time - 1288834974657)) moved++;
    expect(moved).toBe(0);
  });

  test('moves rows by maxShiftMs and no more, and other times still get IDs', async () => {
    const { at, layout } = await startBackfill({ layout: tiny(), maxShiftMs: 2 });
    const shifts = times(12, () => layout.decode(at(midnight)).timestamp - midnight);
    expect(shifts.join('')).toBe('000011112222');
    expect(() => at(midnight)).toThrow(coded('ERR_SEQUENCE_EXHAUSTED', /2020-03-01T00:00:00.000Z.*Raise maxShiftMs/));
    expect(layout.decode(at(midnight + 1)).timestamp).toBe(midnight + 3);
    expect(layout.decode(at(midnight - 1)).timestamp).toBe(midnight - 1);
  });

  test("measures the shift from the row's time, where ticks are long", async () => {
    const { at, layout } = await startBackfill({ layout: tiny(1000), maxShiftMs: 400 });
    times(4, () => at(midnight));
    expect(() => at(midnight + 599)).toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
    expect(layout.decode(at(midnight + 600)).timestamp).toBe(midnight + 1000);
  });

  test('moves no row past `to`, and both ways out work', async () => {
    const options = { layout: tiny(), from: midnight, to: midnight };
    const { at } = await startBackfill(options);
    times(4, () => at(midnight));
    expect(() => at(midnight)).toThrow(coded('ERR_SEQUENCE_EXHAUSTED', /Set to 1000 ms after the latest row/));
    for (const wayOut of [{ to: midnight + 1000 }, { workerIds: ownLease({ count: 3 }) }]) {
      const roomier = await startBackfill({ ...options, ...wayOut });
      expect(countDistinct(times(12, () => roomier.at(midnight)))).toBe(12);
    }
  });
});

test.each([0, 1])(
  'with maxShiftMs: %i, busy ticks that would share a counter each have all their IDs',
  async (maxShiftMs) => {
    const { at, layout } = await startBackfill({ maxShiftMs });
    const busy = times(5, (lap) => midnight + lap * 1_048_573);
    const rows = 4096 * (maxShiftMs + 1);
    const ids = times(rows, () => busy.map((time) => at(time))).flat();
    expect(countDistinct(ids)).toBe(5 * rows);
    expect(ids.filter((id, index) => layout.decode(id).timestamp - busy[index % 5] > maxShiftMs)).toEqual([]);
    expect(() => at(busy[4])).toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
  },
);

test.each([
  ['at the end of the span', 1, 4, (to) => to],
  ['where a second is only one tick', 1000, 8, (to) => to - dayMs],
])('a busy tick that would share a counter has all its IDs %s', async (_, tickMs, rows, timeOf) => {
  const { at } = await startBackfill({ layout: tiny(tickMs), from: '2010-01-01', to: midnight });
  const time = timeOf(midnight);
  const earlier = times(rows, () => at(time - 16_777_213 * tickMs));
  expect(countDistinct([...earlier, ...times(rows, () => at(time))])).toBe(2 * rows);
  expect(() => at(time)).toThrow(coded('ERR_SEQUENCE_EXHAUSTED'));
});

test('a later `to` alone is not advised where it would lie in the same tick', async () => {
  const { at } = await startBackfill({ layout: tiny(60_000), from: midnight, to: midnight });
  expect(() => times(5, () => at(midnight))).toThrow(coded('ERR_SEQUENCE_EXHAUSTED', /Raise maxShiftMs and to/));
});

test('exact counters repeat no number as their table grows, nor once it is full', () => {
  const counters = new TickCounters(2 ** 41, 4, 3072);
  const random = seeded(5);
  const numbersOf = new Map();
  for (let row = 0; row < 100_000; row++) {
    const tick = random.between(0, 2999) * 1000 + random.between(0, 1) * 2 ** 40;
    if (counters.draw(tick, tick) === tick) numbersOf.set(tick, `${numbersOf.get(tick) ?? ''}${counters.number}`);
  }
  expect(numbersOf.size).toBe(6000);
  expect([...numbersOf.values()].filter((numbers) => !/^0?1?2?3?$/.test(numbers))).toEqual([]);
  expect(new Set([...numbersOf.values()].slice(0, 3072))).toEqual(new Set(['0123']));
});

test.each([
  [tenYears.from - 1, 'ERR_TIME_RANGE', /2013-12-31T23:59:59.999Z is outside .* 2014-01-01T00:00:00.000Z to 2024/],
  [tenYears.to + 1, 'ERR_TIME_RANGE', /outside/],
  [midnight / 1000, 'ERR_TIME_RANGE', /a number counts milliseconds/],
  [midnight * 1e6, 'ERR_INVALID_OPTION', /nanoseconds/],
  [BigInt(midnight) * 1_000_000n, 'ERR_INVALID_OPTION', /nanoseconds/],
  [Number.NaN, 'ERR_INVALID_OPTION', /NaN/],
  [null, 'ERR_INVALID_OPTION', /null/],
  [undefined, 'ERR_INVALID_OPTION', /undefined/],
  [new Date(Number.NaN), 'ERR_INVALID_OPTION', /invalid Date/],
  ['2020-03-01 12:00:00', 'ERR_INVALID_OPTION', /no time zone/],
])('at(%s) is refused', async (time, code, message) => {
  const { at } = await startBackfill();
  expect(() => at(time)).toThrow(coded(code, message));
});

test.each([
  [{ from: undefined }, 'ERR_INVALID_OPTION', /from is required/],
  [{ to: null }, 'ERR_INVALID_OPTION', /^to must be/],
  [{ from: tenYears.to, to: tenYears.from }, 'ERR_INVALID_OPTION', /is after/],
  [{ from: 1_500_000_000 }, 'ERR_INVALID_OPTION', /Unix seconds/],
  [{ from: '2009-01-01' }, 'ERR_TIME_RANGE', /before the layout's epoch/],
  [{ to: Date.now() + dayMs }, 'ERR_TIME_RANGE', /in the future/],
  [{ layout: defineLayout({ epoch: 0, bits: { timestamp: 40, sequence: 8 } }) }, 'ERR_TIME_RANGE', /layout ends/],
  [{ layout: layouts.sonyflake }, 'ERR_INVALID_OPTION', /A backfill needs timestamp highest/],
  [{ layout: layouts.twitter }, 'ERR_INVALID_OPTION', /fields.datacenter is missing/],
  [{ workerIds: undefined }, 'ERR_INVALID_OPTION', /workerIds is required/],
  [{ maxShiftMs: -1 }, 'ERR_INVALID_OPTION', /maxShiftMs/],
  [{ onWarning: 'log' }, 'ERR_INVALID_OPTION', /onWarning/],
  [{ threads: 2 }, 'ERR_INVALID_OPTION', /no option "threads"/],
])('bad options %# are refused, and spend no worker ID', async (options, code, message) => {
  const workerIds = ownLease({ among: [0] });
  await expect(startBackfill({ workerIds, ...options })).rejects.toEqual(coded(code, message));
  expect((await startBackfill({ workerIds })).workerIds).toEqual([0]);
});

test('options are required, and layouts.unix holds times before the default epoch', async () => {
  await expect(createBackfill()).rejects.toEqual(coded('ERR_INVALID_OPTION', /takes an options object/));
  const { at } = await startBackfill({ layout: layouts.unix, from: 0 });
  expect([0, '1999-12-31'].map((time) => layouts.unix.decode(at(time)).timestamp)).toEqual([0, 946598400000]);
});

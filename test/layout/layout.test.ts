import { runInNewContext } from 'node:vm';
import { describe, expect, test } from 'vitest';
import { lastTickOf, lastValueOf, shiftOf } from '../../dist/layout/geometry.js';
import { defineLayout, layouts } from '../../dist/layout/index.js';
import { checkLayout } from '../../dist/layout/layout.js';
import { checkTime } from '../../dist/layout/time.js';
import { runScript } from '../support/process.js';
import { seeded } from '../support/random.js';
import { expectRefusal, randomId, randomLayoutOptions } from './samples.js';

const epoch = Date.parse('2024-01-01T00:00:00Z');
const bits = { timestamp: 41, region: 3, worker: 7, sequence: 12 };
const custom = defineLayout({ epoch, bits });

describe('the built-in layouts', () => {
  test.each([
    ['snowflake', 'timestamp 41, worker 10, sequence 12', '2010-11-04T01:42:54.657Z', 1, '2080-07-10T17:30:30.209Z'],
    ['twitter', 'timestamp 41, datacenter 5, worker 5, sequence 12', '2010-11-04T01:42:54.657Z', 1, '2080-07-10'],
    ['unix', 'timestamp 41, worker 10, sequence 12', '1970-01-01', 1, '2039-09-07T15:47:35.552Z'],
    ['discord', 'timestamp 42, worker 5, process 5, sequence 12', '2015-01-01', 1, '2084-09-06'],
    ['instagram', 'timestamp 41, worker 13, sequence 10', '2011-08-24T21:07:01.721Z', 1, '2046-06-27'],
    ['sonyflake', 'timestamp 39, sequence 8, worker 16', '2014-09-01', 10, '2188-11-16'],
    ['tsid', 'timestamp 42, worker 10, sequence 12', '2020-01-01', 1, '2089-09-06'],
    ['mastodon', 'timestamp 48, sequence 16', '1970-01-01', 1, '6429-10-17'],
    ['safeInteger', 'timestamp 41, worker 5, sequence 7', '2026-01-01', 1, '2095-09-07'],
  ])('%s', (name, fields, start, tickMs, end) => {
    const layout = layouts[name];
    expect(Object.entries(layout.bits).map((field) => field.join(' '))).toEqual(fields.split(', '));
    expect([layout.epoch, layout.tickMs]).toEqual([Date.parse(start), tickMs]);
    expect(layout.endsAt.toISOString()).toContain(end);
    expect(layout.maxIdAt(layout.endsAt - 1)).toBe(name === 'safeInteger' ? 2n ** 53n - 1n : 2n ** 63n - 1n);
  });

  test('load whatever the clock says', async () => {
    const { stdout } = await runScript(
      `Date.now = () => 0; console.log((await import('flakepool/layout')).layouts.safeInteger.epoch)`,
    );
    expect(stdout).toContain('1767225600000');
  });
});

describe('for random layouts', () => {
  test('encode lays the fields out from high to low, and decode inverts it', () => {
    const random = seeded(3);
    for (let round = 0; round < 2000; round++) {
      const options = randomLayoutOptions(random);
      const { encode, decode } = defineLayout(options);
      const parts = {};
      let binary = '0b';
      for (const [name, width] of Object.entries(options.bits)) {
        const value = random.pick([0, 2 ** width - 1, Number(randomId(random, width))]);
        parts[name] = name === 'timestamp' ? options.epoch + value * options.tickMs : value;
        binary += value.toString(2).padStart(width, '0');
      }
      expect(encode(parts)).toBe(BigInt(binary));
      expect(decode(BigInt(binary))).toEqual(parts);
    }
  });

  test('the bounds of a time hold exactly the IDs of its tick, below bit 63', () => {
    const random = seeded(4);
    for (let round = 0; round < 2000; round++) {
      const options = randomLayoutOptions(random);
      const { timestamp, ...others } = options.bits;
      const { minIdAt, maxIdAt, decode, endsAt, tickMs } = defineLayout({ ...options, bits: { timestamp, ...others } });
      const time = random.between(options.epoch, endsAt - 1);
      const start = time - ((time - options.epoch) % tickMs);
      expect([decode(minIdAt(time)).timestamp, decode(maxIdAt(time)).timestamp]).toEqual([start, start]);
      if (start > options.epoch) expect(maxIdAt(start - 1)).toBe(minIdAt(time) - 1n);
      expect(maxIdAt(endsAt - 1)).toBeLessThan(2n ** 63n);
      expectRefusal(() => minIdAt(endsAt), 'ERR_TIME_RANGE');
    }
  });
});

describe('a layout', () => {
  test('cannot be changed', () => {
    const mine = { ...bits };
    const layout = defineLayout({ epoch, bits: mine });
    mine.region = 1;
    layout.endsAt.setTime(0);
    expect([layout, layout.bits, layouts].every(Object.isFrozen)).toBe(true);
    expect([layout.bits, layout.endsAt]).toEqual([bits, new Date(epoch + 2 ** 41)]);
  });

  test('spreads into a new one', () => {
    const layout = defineLayout({ ...layouts.sonyflake, epoch });
    expect(layout.decode(1n << 24n)).toEqual({ timestamp: epoch + 10, sequence: 0, worker: 0 });
  });

  test('is recognised from another copy of the package, and a lookalike is not', async () => {
    const copy = await import('../../dist/layout/layout.js?copy');
    expect(copy.checkLayout).not.toBe(checkLayout);
    expect(copy.checkLayout(custom)).toBe(custom);
    for (const value of ['twitter', null, { ...custom }, Object.create(custom)]) {
      expectRefusal(() => checkLayout(value), 'ERR_INVALID_OPTION', 'defineLayout');
    }
  });

  test('has a geometry that keeps bit 63 clear, whichever field is highest', () => {
    const geometry = structuredClone(defineLayout({ epoch, bits: { shard: 11, timestamp: 41, sequence: 12 } }));
    expect(['shard', 'timestamp', 'sequence', 'worker'].map((name) => shiftOf(geometry, name))).toEqual([53, 12, 0, 0]);
    expect(['shard', 'sequence', 'worker'].map((name) => lastValueOf(geometry, name))).toEqual([1023, 4095, 0]);
    expect([geometry, layouts.instagram].map(lastTickOf)).toEqual([2 ** 41 - 1, 2 ** 40 - 1]);
  });

  test('may have a timestamp field that outlasts a Date, and ends where a Date does', () => {
    const layout = defineLayout({ epoch, tickMs: 1000, bits: { timestamp: 44, worker: 7, sequence: 12 } });
    expect(layout.decode(5n << 19n)).toEqual({ timestamp: epoch + 5000, worker: 0, sequence: 0 });
    expect(layout.endsAt).toEqual(new Date(8.64e15));
    const last = layout.maxIdAt(8.64e15 - 1);
    expect(layout.decode(last).timestamp).toBe(8.64e15 - 1000);
    expectRefusal(() => layout.decode(last + 1n), 'ERR_INVALID_ID', 'later than a Date can hold');
    expectRefusal(() => layout.encode({ timestamp: 8.64e15, worker: 0, sequence: 0 }), 'ERR_TIME_RANGE');
  });

  test('says what is an ID, detached and without throwing', () => {
    const { isId } = custom;
    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    expect([0n, 2n ** 63n - 1n, '175928847299117063', 7].map(isId)).toEqual([true, true, true, true]);
    expect([undefined, Symbol(), proxy, Object.create(null), [1], ' 1', '1e3'].filter(isId).length).toBe(0);
  });

  test.each(Object.keys(layouts))('%s decodes to its own fields, in their order', (name) => {
    const layout = layouts[name];
    const random = seeded(6);
    for (let round = 0; round < 200; round++) {
      const id = randomId(random, name === 'safeInteger' ? 53 : 63);
      expect(Object.keys(layout.decode(id))).toEqual(Object.keys(layout.bits));
      expect(layout.encode(layout.decode(id))).toBe(id);
    }
  });

  test('decodes a bigint, text and a safe number alike', () => {
    const parts = { timestamp: 1767225600000 + 2 ** 41 - 1, worker: 31, sequence: 127 };
    for (const id of [2n ** 53n - 1n, '9007199254740991', 2 ** 53 - 1]) {
      expect(layouts.safeInteger.decode(id)).toEqual(parts);
    }
  });

  test.each([
    epoch,
    new Date(epoch),
    runInNewContext(`new Date(${epoch})`),
    '2024-01-01',
    '2024-01-01T00:00Z',
    '2024-01-01t00:00:00.000z',
    '2024-01-01 00:00:00 UTC',
    '2024-01-01 05:30:00.000999+05:30',
    '2023-12-31T19:00:00-0500',
    '2024-01-01 02:00:00+02',
  ])('reads the time %s', (time) => {
    expect(defineLayout({ epoch: time, bits }).epoch).toBe(epoch);
    expect(custom.minIdAt(time)).toBe(0n);
  });
});

test('a time is read as Date reads it, on every kind of day', () => {
  const random = seeded(7);
  for (let round = 0; round < 5000; round++) {
    const wall = new Date(random.between(Date.parse('0001-01-01'), Date.parse('9999-12-30'))).toISOString();
    const text = wall.slice(0, random.pick([16, 19, 21, 23])) + random.pick(['Z', '+05:45', '-11:00']);
    expect(checkTime('time', text), text).toBe(Date.parse(text));
  }
  expect(checkTime('time', '2000-02-29')).toBe(Date.parse('2000-02-29'));
  expectRefusal(() => checkTime('time', '1900-02-29'), 'ERR_INVALID_OPTION', 'no real time');
});

describe('refusals', () => {
  test.each([
    [{ epoch: 1704067200 }, 'seconds'],
    [{ epoch: new Date(1704067200) }, 'seconds'],
    [{ epoch: 1704067200000000 }, 'microseconds'],
    [{ epoch: 1704067200000000000 }, 'nanoseconds'],
    [{ epoch: Date.now() + 86_400_000 }, 'future'],
    [{ epoch: '2024-01-01T00:00:00' }, 'no time zone'],
    [{ epoch: '01/02/2024' }, 'ISO 8601'],
    [{ epoch: '2023-02-29' }, 'no real time'],
    [{ epoch: '2024-01-01T00:00+25:00' }, 'no real time'],
    [{ epoch: new Date(Number.NaN) }, 'invalid Date'],
    [{ epoch: -1 }, 'before 1970'],
    [{ epoch: epoch + 0.5 }, 'whole'],
    [{ epoch: undefined }, 'epoch'],
    [{ tickMs: 0 }, 'tickMs'],
    [{ tickMs: 1.5 }, 'tickMs'],
    [{ epoch: '2023-13-01' }, 'no real time'],
    [{ epoch: '2023-01-00' }, 'no real time'],
    [{ epoch: '2023-01-01T24:00Z' }, 'no real time'],
    [{ epoch: '2023-01-01T23:59:60Z' }, 'no real time'],
    [{ epoch: '0099-01-01' }, 'before 1970'],
    [{ bits: { ...bits, table: 2 } }, 'add up to 65'],
    [{ bits: { ...bits, region: 0 } }, 'bits.region'],
    [{ bits: { timestamp: 10, sequence: 54 } }, 'bits.sequence'],
    [{ bits: { timestamp: 41, worker: 10 } }, 'no sequence'],
    [{ bits: { sequence: 12 } }, 'no timestamp'],
    [{ bits: { timestamp: 41, 7: 3, sequence: 12 } }, '"7"'],
    [{ bits: { timestamp: 41, constructor: 3, sequence: 12 } }, '"constructor"'],
    [{ bits: [41, 10, 12] }, 'an object like'],
    [{ tick: 10 }, '"tick"'],
  ])('defineLayout with %o', (change, cause) => {
    expectRefusal(() => defineLayout({ epoch, bits, ...change }), 'ERR_INVALID_OPTION', cause);
  });

  test.each([
    [Number('175928847299117063'), 'lost digits'],
    [2 ** 53, 'lost digits'],
    [-1n, 'negative'],
    [-1, 'negative'],
    ['-1', 'negative'],
    ['', 'empty'],
    [2n ** 63n, "wider than the layout's 63"],
    [2n ** 64n, 'wider than 64 bits'],
    [1.5, '1.5'],
    [Number.NaN, 'NaN'],
    [null, 'null'],
    [true, 'true'],
  ])('decode(%o)', (id, cause) => {
    expectRefusal(() => custom.decode(id), 'ERR_INVALID_ID', cause);
    expect(custom.isId(id)).toBe(false);
  });

  test.each([
    [{ region: 8 }, 'ERR_INVALID_OPTION', 'region must be a whole number from 0 to 7, not 8'],
    [{ sequence: -1 }, 'ERR_INVALID_OPTION', 'sequence'],
    [{ worker: undefined }, 'ERR_INVALID_OPTION', 'worker'],
    [{ shard: 1 }, 'ERR_INVALID_OPTION', '"shard"'],
    [{ timestamp: epoch - 1 }, 'ERR_TIME_RANGE', '2023-12-31T23:59:59.999Z'],
    [{ timestamp: epoch + 2 ** 41 }, 'ERR_TIME_RANGE', 'outside the layout'],
  ])('encode with %o', (change, code, cause) => {
    expectRefusal(() => custom.encode({ ...custom.decode(0n), ...change }), code, cause);
  });

  test('bounds before the epoch, or of IDs that do not sort by time', () => {
    expectRefusal(() => custom.minIdAt(epoch - 1), 'ERR_TIME_RANGE', 'covers 2024-01-01');
    const sharded = defineLayout({ epoch, bits: { shard: 4, timestamp: 41, sequence: 12 } });
    expectRefusal(() => sharded.maxIdAt(epoch), 'ERR_INVALID_OPTION', 'do not sort by time');
  });
});

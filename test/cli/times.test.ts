// How the times of rows are read, in this process.
import { describe, expect, test } from 'vitest';
import { timeRulesOf } from '../../dist/cli/backfilling.js';
import { TimeReader } from '../../dist/files/stamping/times.js';
import { seeded } from '../support/random.js';

/** Reads a column as stamp does. Its first row is on line 2. */
async function read(texts, flags = {}) {
  const reader = new TimeReader(timeRulesOf({ layout: 'unix', ...flags }));
  const lines = texts.map((_, index) => index + 2);
  const times = reader.read(texts, lines);
  reader.check(true);
  return { times: [...times].map((ms) => new Date(ms).toISOString()), messages: reader.messages() };
}

const iso = (text) => new Date(text).toISOString();
const timesOf = async (texts, flags?) => (await read(texts, flags)).times;

test.each([
  ['2015/01/01 01:00:00', '2015-01-01T01:00Z'],
  ['Jan 1 2000', '2000-01-01'],
  ['January 31st, 2000 at 12:05 AM', '2000-01-31T00:05Z'],
  ['4 May 2021 1:02:03\u202fpm', '2021-05-04T13:02:03Z'],
  ['04-MAR-21 10:15:00.5', '2021-03-04T10:15:00.500Z'],
  ['2021-03-04 10:15:00,25', '2021-03-04T10:15:00.250Z'],
  ['2021-3-4 9:05', '2021-03-04T09:05Z'],
  ['2021-03-04t10:15:00.123456789z', '2021-03-04T10:15:00.123Z'],
  ['2021-03-04 10:15:00.5 UTC', '2021-03-04T10:15:00.500Z'],
  ['2021-03-04 10:15:00.1234567 +05:30', '2021-03-04T04:45:00.123Z'],
  ['2021-03-04 10:15:00 -0700 MST', '2021-03-04T17:15Z'],
  ['Thu, 04 Mar 2021 10:15:00 GMT', '2021-03-04T10:15Z'],
  ['Wed Oct 10 20:19:24 +0200 2018', '2018-10-10T18:19:24Z'],
  ['Thu Mar  4 10:15:00 UTC 2021', '2021-03-04T10:15Z'],
  ['Thu Mar 04 2021 10:15:00 GMT+0100 (Central European Standard Time)', '2021-03-04T09:15Z'],
  ['10/Oct/2000:13:55:36 -0700', '2000-10-10T20:55:36Z'],
  ['2021年3月4日 10:15', '2021-03-04T10:15Z'],
  ['25.12.2017', '2017-12-25'],
  ['03/03/2021', '2021-03-03'],
  ['20210304', '2021-03-04'],
  ['20210304101500', '2021-03-04T10:15Z'],
  ['20210304T101500Z', '2021-03-04T10:15Z'],
  ['1971-03-04T10:15:00Z', '1971-03-04T10:15Z'],
  ['1451703840000', '2016-01-02T03:04Z'],
  ['1451703840000.0', '2016-01-02T03:04Z'],
])('%s has one meaning', async (text, time) => {
  expect(await timesOf([text], { utc: true })).toEqual([iso(time)]);
});

test('ISO times are read as Date reads them, and no other byte passes in their place', async () => {
  const random = seeded(5);
  const texts = Array.from({ length: 3000 }, () => {
    const wall = new Date(random.between(1e8, 1.7e12)).toISOString().slice(0, random.pick([16, 19, 21, 22, 23]));
    return wall + random.pick(['Z', '+05:30', '-11:00', '+00:00']);
  });
  expect(await timesOf(texts)).toEqual(texts.map(iso));
  const sound = '2021-03-04T10:15:00.123+01:00';
  for (let at = 0; at < sound.length; at++) {
    await expect(read([`${sound.slice(0, at)}?${sound.slice(at + 1)}`], { utc: true })).rejects.toThrow('line 2');
  }
});

describe('day and month', () => {
  test('are settled by any row, and forms may differ between rows', async () => {
    const american = await timesOf(['3/4/2021 10:15', '3/5/2021', '3/25/2021 9:00'], { utc: true });
    expect(american).toEqual(['2021-03-04T10:15Z', '2021-03-05', '2021-03-25T09:00Z'].map(iso));
    expect(await timesOf(['03/04/2021', '25/03/2021'], { utc: true })).toEqual(['2021-04-03', '2021-03-25'].map(iso));
  });

  test.each([
    [['01/02/2016 03:04'], ['2016-01-02T03:04Z', '2016-02-01T03:04Z']],
    [['10-11-12'], ['2010-11-12', '2012-10-11', '2012-11-10']],
  ])('are otherwise asked about, and each format named for %j works', async (texts, times) => {
    const { message } = await read(texts).catch((error) => error);
    expect(message).toMatch(/^line 2: .*several meanings.*--zone/);
    const formats = [...message.matchAll(/--time-format '(.*?)'/g)].map(([, format]) => format);
    const read1 = async (format) => (await timesOf(texts, { 'time-format': format, utc: true }))[0];
    expect(await Promise.all(formats.map(read1))).toEqual(times.map(iso));
  });

  test('are reported with the line that settled them, and a format that was given is not', async () => {
    const texts = ['03/04/2021', '05/05/2021', '25/03/2021', '26/03/2021'];
    expect((await read(texts, { utc: true })).messages).toEqual([
      "Times were read as '%d/%m/%Y', inferred from line 4.",
    ]);
    expect((await read(texts, { utc: true, 'time-format': '%d/%m/%Y' })).messages).toEqual([]);
  });

  test('may not change places', async () => {
    const texts = ['01/02/2021', '03/25/2021', '25/03/2021'];
    await expect(read(texts, { utc: true })).rejects.toThrow(
      /^line 4: .*line 3 has its day and month in another order/,
    );
  });
});

test.each([
  ['2021-02-30', {}],
  ['2021-02-29T10:00:00Z', {}],
  ['2021-13-01', {}],
  ['2021-03-04 24:00:00', {}],
  ['2021/03/04 10:60', {}],
  ['Feb 30 2021', {}],
  ['13/13/2021', {}],
  ['30.02.2021', { 'time-format': '%d.%m.%Y' }],
  ['01.13.2021', { 'time-format': '%d.%m.%Y' }],
  ['00.03.2021', { 'time-format': '%d.%m.%Y' }],
  ['2021 366', { 'time-format': '%Y %j' }],
  ['2021-03-04 13:00 PM', { 'time-format': '%F %I:%M %p' }],
])('%s is no real time, with %o', async (text, flags) => {
  await expect(read([text], { utc: true, ...flags })).rejects.toThrow(/^line 2: .*no real time/);
});

test.each([
  ['1451703840', /Unix seconds.*--time-unit s\./],
  ['44259.5', /spreadsheet's count of days/],
  ['1451703840000000', /--time-unit us\./],
  ['202401020304', /--time-format '%Y%m%d%H%M', or --time-unit ms/],
  ['2024010203', /--time-format '%Y%m%d%H', or --time-unit s/],
  ['10/16/17 22:59', /no time zone.*--zone.*--time-format '%m\/%d\/%y %H:%M'/],
  ['2021-03-04 10:15:00 CST', /no time zone.*--zone/],
  ['2021-03-04 午後 3:00', /no form that stamp knows.*--time-format/],
  ['yesterday', /no form that stamp knows/],
])('%s gets the way out', async (text, message) => {
  await expect(read([text])).rejects.toThrow(message);
});

test.each([
  ['1451703840', { 'time-unit': 's' }, '2016-01-02T03:04Z'],
  ['1451703840.1239', { 'time-unit': 's' }, '2016-01-02T03:04:00.123Z'],
  ['1.45170384E9', { 'time-unit': 's' }, '2016-01-02T03:04Z'],
  ['20210304', { 'time-unit': 'ms' }, '1970-01-01T05:36:50.304Z'],
  ['1451703840123999', { 'time-unit': 'us' }, '2016-01-02T03:04:00.123Z'],
  ['1451703840123999999', { 'time-unit': 'ns' }, '2016-01-02T03:04:00.123Z'],
  ['202401020304', { 'time-format': '%Y%m%d%H%M', utc: true }, '2024-01-02T03:04Z'],
  ['20240102030405123', { 'time-format': '%Y%m%d%H%M%S%f', utc: true }, '2024-01-02T03:04:05.123Z'],
  ['2.1.2024 3h04 -0330', { 'time-format': '%-d.%-m.%Y %Hh%M %z' }, '2024-01-02T06:34Z'],
  ['2024-01-02 03:04:05', { 'time-format': '%F %T.%f', zone: '+05:30' }, '2024-01-01T21:34:05Z'],
  ['10/16/17 22:59', { 'time-format': '%m/%d/%y %H:%M', zone: 'America/New_York' }, '2017-10-17T02:59Z'],
  ['12/25/17 08:05', { 'time-format': '%m/%d/%y %H:%M', zone: 'America/New_York' }, '2017-12-25T13:05Z'],
  ['2021-03-04 10:15:00 CST', { zone: 'Asia/Shanghai' }, '2021-03-04T02:15Z'],
  ['2021-03-04T10:15Z', { zone: 'Asia/Tokyo' }, '2021-03-04T10:15Z'],
  ['1971-01-01', { zone: 'Africa/Monrovia' }, '1971-01-01T00:44:30Z'],
])('%s with %o', async (text, flags, time) => {
  expect(await timesOf([text], flags)).toEqual([iso(time)]);
});

test.each([
  [{ zone: 'BST' }, /--zone must be a name like/],
  [{ zone: 'Mars/Olympus' }, /--zone must be/],
  [{ zone: 'UTC', utc: true }, /only one/],
  [{ 'time-format': '%Y', 'time-unit': 's' }, /only one/],
  [{ 'time-format': 'yyyy-MM-dd' }, /has no year.*%Y/],
  [{ 'time-format': '%Y %q' }, /"%q"/],
])('%o is wrong usage', async (flags, message) => {
  await expect(read([], flags)).rejects.toMatchObject({
    code: 'ERR_INVALID_OPTION',
    message: expect.stringMatching(message),
  });
});

test('a local time that occurs twice is the earlier, a skipped one is by the old clock, and both are counted', async () => {
  const walls = [
    '11-07 00:59',
    '11-07 01:00',
    '11-07 01:59',
    '11-07 02:00',
    '03-14 01:59',
    '03-14 02:30',
    '03-14 03:00',
  ];
  const utc = ['11-07T04:59', '11-07T05:00', '11-07T05:59', '11-07T07:00', '03-14T06:59', '03-14T07:30', '03-14T07:00'];
  expect(
    await read(
      walls.map((wall) => `2021-${wall}`),
      { zone: 'America/New_York' },
    ),
  ).toEqual({
    times: utc.map((time) => iso(`2021-${time}Z`)),
    messages: [
      expect.stringMatching(/^warning: 2 rows, the first on line 3, .*twice in America\/New_York/),
      expect.stringMatching(/^warning: 1 row, the first on line 7, .*skips/),
    ],
  });
});

test.each(['Europe/Oslo', 'Australia/Lord_Howe', 'America/Sao_Paulo', 'Pacific/Apia'])(
  'what a clock in %s shows is read back',
  async (zone) => {
    const format = new Intl.DateTimeFormat('sv', { timeZone: zone, dateStyle: 'short', timeStyle: 'medium' });
    const instants = Array.from({ length: 4000 }, (_, index) => Date.UTC(2011, 0, 1) + index * 8_100_000);
    const walls = instants.map((ms) => format.format(ms));
    const found = (await timesOf(walls, { zone })).map(Date.parse);
    expect(found.map((ms) => format.format(ms))).toEqual(walls);
    expect(found.filter((ms, index) => ms > instants[index])).toEqual([]);
  },
);

describe("a zone's abbreviation", () => {
  test('tells apart the two times that a clock shows twice', async () => {
    const found = await read(['2021-11-07 01:30:00 EDT', '2021-11-07 01:30:00 EST'], { zone: 'America/New_York' });
    expect(found).toEqual({
      times: ['2021-11-07T05:30Z', '2021-11-07T06:30Z'].map(iso),
      messages: [expect.stringContaining('%Z')],
    });
  });

  test.each([
    ['2021-03-04 10:00:00 PST', 'UTC'],
    ['2021-03-04 10:00:00 PST', 'America/New_York'],
    ['2021-07-04 10:00:00 EST', 'America/New_York'],
    ['2021-03-04 10:00:00 XYZ', 'Europe/Oslo'],
  ])('in %s is refused for %s', async (text, zone) => {
    await expect(read([text], { zone })).rejects.toThrow(
      /^line 2: .*does not know as the time of.*--zone.*--time-format/,
    );
  });

  test.each([
    ['2021-03-04 10:00 PST', { zone: 'America/Los_Angeles' }, '2021-03-04T18:00Z'],
    ['2021-03-04 10:00 PST', { zone: '-08:00' }, '2021-03-04T18:00Z'],
    ['2021-03-04 10:00 -0800 PST', { utc: true }, '2021-03-04T18:00Z'],
    ['2021-07-04 10:00 EST', { zone: 'America/New_York', 'time-format': '%F %R EST' }, '2021-07-04T14:00Z'],
    ['2021-07-04 10:00 CEST', { zone: 'Europe/Oslo' }, '2021-07-04T08:00Z'],
    ['2021-07-04 10:00 IST', { zone: 'Europe/Dublin' }, '2021-07-04T09:00Z'],
    ['2021-07-04 10:00 IST', { zone: 'Asia/Kolkata' }, '2021-07-04T04:30Z'],
  ])('in %s is read with %o', async (text, flags, time) => {
    expect(await timesOf([text], flags)).toEqual([iso(time)]);
  });
});

test.each(['2021-03-04T00:00:00+5', '2021-03-04 00:00 +0530', '2021-03-04t00:00:00.5z', '2021-03-04 00:00 GMT-3'])(
  '%s is the same time in a row and in a flag',
  async (text) => {
    expect(await timesOf([text], { from: text, to: text })).toEqual([iso(timeRulesOf({ from: text }).from)]);
  },
);

test('times before the epoch are counted, and --clamp gives them the epoch', async () => {
  const texts = ['2021-03-04T10:15Z', '1969-12-31T23:59:59.999Z', '1970-01-01T00:00Z', '-315619200000'];
  await expect(read(texts)).rejects.toThrow(/^line 3: .*epoch.* 2 rows in all\. Add --clamp/);
  expect(await read(texts, { clamp: true, from: '1900-01-01' })).toEqual({
    times: [texts[0], 0, 0, 0].map(iso),
    messages: [
      'Times were read as Unix milliseconds, inferred from line 5.',
      expect.stringMatching(/^warning: 2 rows, the first on line 3, .*got the epoch/),
    ],
  });
  await expect(read(['2999-01-01T00:00Z'], { clamp: true })).rejects.toThrow('in the future');
});

test('empty times are counted, and --default-time fills them', async () => {
  const texts = ['2021-03-04T10:15Z', '', '\\N', 'NULL', 'NaT', '0000-00-00 00:00:00'];
  await expect(read(texts)).rejects.toThrow(/^line 3: .*5 rows in all.*--default-time/);
  expect(await read(texts, { 'default-time': '2020-01-01' })).toEqual({
    times: [iso(texts[0]), ...Array(5).fill(iso('2020-01-01'))],
    messages: [expect.stringMatching(/^warning: 5 rows, the first on line 3, had no time/)],
  });
});

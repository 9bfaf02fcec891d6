// IDs that other systems published, each against the values published with it.
import { expect, test } from 'vitest';
import { layouts, parseId } from '../../dist/layout/index.js';

// The example of https://discord.com/developers/docs/reference#snowflakes
test('Discord', () => {
  expect(layouts.discord.decode('175928847299117063')).toEqual({
    timestamp: Date.parse('2016-04-30T11:18:25.796Z'),
    worker: 1,
    process: 0,
    sequence: 7,
  });
});

// https://developer.twitter.com/en/docs/tweets/data-dictionary/overview/tweet-object gives the time to the second.
test.each(['twitter', 'snowflake'])('a tweet, in the %s layout', (name) => {
  const { timestamp } = layouts[name].decode('1050118621198921728');
  expect(timestamp - (timestamp % 1000)).toBe(Date.parse('Wed Oct 10 20:19:24 +0000 2018'));
});

// content/en/entities/Status.md in https://github.com/mastodon/documentation. The ID's time and `created_at` are two
// readings of the clock, so they agree to the second only.
test('Mastodon', () => {
  const { timestamp } = layouts.mastodon.decode('103270115826048975');
  expect(new Date(timestamp).toISOString().slice(0, 19)).toBe('2019-12-08T03:48:33');
});

// The README of https://github.com/f4b6a3/tsid-creator gives the time, and 305516 for the 22 bits below it.
test('TSID, from its base32 text', () => {
  const { timestamp, worker, sequence } = layouts.tsid.decode(parseId('0123456789ABC', 'base32'));
  expect(timestamp).toBe(Date.parse('2020-04-15T22:31:02.458Z'));
  expect(worker * 4096 + sequence).toBe(305516);
});

// https://github.com/sony/sonyflake documents the epoch and the tick, and shows no ID. These are answers of a server
// built on it, from the README of https://github.com/titpetric/sonyflake.
test.each([
  ['133591991580950539', 7962703203, 5, 11],
  ['133591991597858827', 7962703204, 7, 11],
])('Sonyflake %s', (id, ticks, sequence, worker) => {
  const timestamp = Date.parse('2014-09-01T00:00:00Z') + ticks * 10;
  expect(layouts.sonyflake.decode(id)).toEqual({ timestamp, sequence, worker });
});

// The worked example of "Sharding & IDs at Instagram", with the epoch of that post's SQL, as copied at
// https://jaytaylor.com/notes/node/1552493411000.html
test("Instagram's worked example", () => {
  expect(layouts.instagram.decode((1387263000n << 23n) | (1341n << 10n) | (5001n % 1024n))).toEqual({
    timestamp: 1314220021721 + 1387263000,
    worker: 1341,
    sequence: 905,
  });
});

// An answer of Instagram's API, with `taken_at` in seconds: https://pastebin.com/4mFkNU2s
test('an Instagram post', () => {
  expect(Math.floor(layouts.instagram.decode('1465766914780715073').timestamp / 1000)).toBe(1488953054);
});

// The README of the npm package flake-idgen, which counts from 1970 and shows this ID's bits.
test('flake-idgen, in the unix layout', () => {
  expect(layouts.unix.decode('5828128208445124608')).toEqual({
    timestamp: 0b010100001110000110101011101110100001000111,
    worker: 0b00111_00011,
    sequence: 0,
  });
});

import { expect, test } from 'vitest';
import { formatId, parseId } from '../../dist/layout/index.js';
import { seeded } from '../support/random.js';
import { expectRefusal, randomId } from './samples.js';

test.each([
  [undefined, '0', '61', '18446744073709551615'],
  ['hex', '0000000000000000', '000000000000003d', 'ffffffffffffffff'],
  ['base32', '0000000000000', '000000000001X', 'FZZZZZZZZZZZZ'],
  ['base62', '00000000000', '0000000000z', 'LygHa16AHYF'],
])('known values in %s', (format, ...texts) => {
  const ids = [0n, 61n, 2n ** 64n - 1n];
  expect(ids.map((id) => formatId(id, format))).toEqual(texts);
  expect(texts.map((text) => parseId(text, format))).toEqual(ids);
});

const random = seeded(5);
const ascending = [...BigUint64Array.from({ length: 5000 }, () => randomId(random)).sort()];

test.each(['decimal', 'hex', 'base32', 'base62'])('%s round-trips', (format) => {
  expect(ascending.map((id) => parseId(formatId(id, format), format))).toEqual(ascending);
});

test.each(['hex', 'base32', 'base62'])('%s sorts as the numbers do', (format) => {
  const texts = ascending.map((id) => formatId(id, format));
  expect(texts.toSorted()).toEqual(texts);
});

test('text as people type it', () => {
  expect(parseId('FF', 'hex')).toBe(255n);
  expect(parseId('oOiIlLz', 'base32')).toBe(parseId('001111Z', 'base32'));
  expect(parseId('0123-4567-89AB-C', 'base32')).toBe(38390726480144748n);
  expect(parseId('007')).toBe(7n);
});

test.each([
  ['', 'decimal', 'empty'],
  ['', 'base62', 'empty'],
  [' 1', 'decimal', '" "'],
  ['1\n', 'decimal', '"\\n"'],
  ['0x10', 'decimal', '"x"'],
  ['+1', 'decimal', '"+"'],
  ['175928847299117056.0', 'decimal', 'floating-point'],
  ['-1', 'decimal', 'negative'],
  ['1.13E+18', 'decimal', 'digits were lost'],
  ['1,13e18', 'decimal', 'digits were lost'],
  ['18446744073709551616', 'decimal', 'wider than 64 bits'],
  ['G000000000000', 'base32', 'wider than 64 bits'],
  ['LygHa16AHYG', 'base62', 'wider than 64 bits'],
  ['0'.repeat(17), 'hex', 'at most 16'],
  ['g', 'hex', '"g"'],
  ['-1', 'base32', '"-"'],
  ['-', 'base32', '"-"'],
  ['U', 'base32', '"U"'],
  ['ſ', 'base32', '"ſ"'],
  [5, 'decimal', 'a string'],
])('parseId refuses %j as %s', (text, format, cause) => {
  expectRefusal(() => parseId(text, format), 'ERR_INVALID_ID', cause);
});

test('a huge text gets a short message', () => {
  expectRefusal(() => parseId('9'.repeat(1e6)), 'ERR_INVALID_ID', /^.{1,200}$/);
});

test('formatId refuses what is no ID, and both refuse an unknown format', () => {
  for (const id of [-1n, 2n ** 64n, 2 ** 60, '']) expectRefusal(() => formatId(id, 'hex'), 'ERR_INVALID_ID');
  expectRefusal(() => formatId(1n, 'base64'), 'ERR_INVALID_OPTION', 'base62');
  expectRefusal(() => parseId('1', 'base64'), 'ERR_INVALID_OPTION', 'base62');
});

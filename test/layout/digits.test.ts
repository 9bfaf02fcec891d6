import { expect, test } from 'vitest';
import { digitCountOf, writeDecimalId, writeDigits, writeNumber } from '../../dist/layout/decimal-bytes.js';
import { DigitReader } from '../../dist/layout/digit-reader.js';
import { alphabets, formatId, idFormats } from '../../dist/layout/text.js';
import { seeded } from '../support/random.js';
import { randomId } from './samples.js';

const random = seeded(1);
const powers = [2n, 10n, 62n].flatMap((base) => Array.from({ length: 65 }, (_, power) => base ** BigInt(power)));
const ids = [
  ...powers.flatMap((power) => [power - 1n, power, power + 1n]).filter((id) => id < 2n ** 64n),
  ...Array.from({ length: 5000 }, () => randomId(random)),
];

function written(write, ...args) {
  const bytes = Buffer.alloc(32, '#');
  const end = write(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), 1, ...args);
  return bytes.toString('latin1', 0, end);
}

test('IDs and numbers are written into bytes as toString writes them', () => {
  for (const id of ids) {
    expect(written(writeDecimalId, Number(id >> 32n), Number(id & 0xffffffffn))).toBe(`#${id}`);
    if (id >= 2n ** 53n) continue;
    expect(written(writeNumber, Number(id))).toBe(`#${id}`);
    expect(digitCountOf(Number(id))).toBe(`${id}`.length);
  }
  expect([1, 2, 3, 4].map((count) => written(writeDigits, 7, count))).toEqual(['#7', '#07', '#007', '#0007']);
});

test.each(idFormats)('%s digits are read from bytes, and nothing else is', (format) => {
  const reader = new DigitReader(format);
  function read(text) {
    const bytes = Buffer.from(`1${text}1`, 'latin1');
    const isId = reader.read(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), 1, bytes.length - 1);
    return isId ? (BigInt(reader.high) << 32n) | BigInt(reader.low) : undefined;
  }
  expect(ids.find((id) => read(formatId(id, format)) !== id)).toBeUndefined();

  const { digits, width } = alphabets[format];
  expect([read(''), read('0'.repeat(width + 1))]).toEqual([undefined, undefined]);
  expect(read(digits.at(-1).repeat(width))).toBe(format === 'hex' ? 2n ** 64n - 1n : undefined);
  for (let code = 0; code < 256; code++) {
    const character = String.fromCharCode(code);
    for (let at = 1; at < width; at++) {
      const text = '0'.repeat(at) + character + '0'.repeat(width - at - 1);
      expect(read(text) !== undefined).toBe(digits.includes(character));
    }
  }
});

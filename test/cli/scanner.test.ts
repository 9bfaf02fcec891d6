import { expect, test } from 'vitest';
import { fuzzJsonScanner, fuzzScanner } from '../soak/scanner-fuzz.js';

test('the scanner finds the rows, fields, lines and faults that the CSV library does, wherever chunks end', async () => {
  const { rows, broken } = await fuzzScanner(1, 2000);
  expect(rows).toBeGreaterThan(15_000);
  expect(broken).toBeGreaterThan(100);
});

test('the JSON scanner accepts the lines and finds the members that JSON.parse does, wherever chunks end', async () => {
  const { objects, refused } = await fuzzJsonScanner(1, 2000);
  expect(objects).toBeGreaterThan(10_000);
  expect(refused).toBeGreaterThan(3000);
});

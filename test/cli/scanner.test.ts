import { expect, test } from 'vitest';
import { fuzzScanner } from '../soak/scanner-fuzz.js';

test('the scanner finds the rows, fields, lines and faults that the CSV library does, wherever chunks end', async () => {
  const { rows, broken } = await fuzzScanner(1, 2000);
  expect(rows).toBeGreaterThan(15_000);
  expect(broken).toBeGreaterThan(100);
});

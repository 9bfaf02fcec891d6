import { alphabets, type IdFormat } from './text.js';

/** An entry is the last four characters of a text, as the little-endian word that holds them. */
export const tailBytes = 4;
// How many of those vary within a table, chosen so that the table stays in the processor's cache. The rest are 0.
const tableDigits: Record<IdFormat, number> = { decimal: 4, hex: 3, base32: 2, base62: 2 };

/** The digits of every small value, so that one store writes them all. For `decimal`: 0000 to 9999. */
export function buildDigitTable(format: IdFormat): Int32Array {
  const { digits } = alphabets[format];
  const table = new Int32Array(digits.length ** tableDigits[format]);
  for (let value = 0; value < table.length; value++) {
    for (let digit = 0, rest = value; digit < tableDigits[format]; digit++, rest = Math.floor(rest / digits.length)) {
      table[value] |= digits.charCodeAt(rest % digits.length) << (8 * (tailBytes - 1 - digit));
    }
  }
  return table;
}

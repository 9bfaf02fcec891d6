// Crockford's base32 (https://www.crockford.com/base32.html), on 32-bit words: `bigint` arithmetic allocates.
// 64 bits are 13 digits, the first of which holds four bits. 128 bits are 26 digits, and the first holds three.

export const base32Digits = '0123456789ABCDEFGHJKMNPQRSTVWXYZ';
export const base32Width = 13;

const codesOf = (digits: string) => Uint8Array.from(digits, (digit) => digit.charCodeAt(0));
export const upperCase = codesOf(base32Digits);
export const lowerCase = codesOf(base32Digits.toLowerCase());

const lowerCaseValues = new Int8Array(128).fill(-1);
for (let value = 0; value < lowerCase.length; value++) lowerCaseValues[lowerCase[value]] = value;

/** 13 digits hold 65 bits: `top` is the one above the two words. */
export function base32Of(codes: Uint8Array, top: number, high: number, low: number): string {
  // biome-ignore format: digits in rows
  return String.fromCharCode(
    codes[(top << 4) | (high >>> 28)], codes[(high >>> 23) & 31], codes[(high >>> 18) & 31], codes[(high >>> 13) & 31],
    codes[(high >>> 8) & 31], codes[(high >>> 3) & 31], codes[((high & 7) << 2) | (low >>> 30)],
    codes[(low >>> 25) & 31], codes[(low >>> 20) & 31], codes[(low >>> 15) & 31],
    codes[(low >>> 10) & 31], codes[(low >>> 5) & 31], codes[low & 31],
  );
}

/** 16 bytes, big-endian, as 26 lower-case digits: their upper 63 bits, then their lower 65. */
export function blockToBase32(block: DataView): string {
  const [first, second] = [block.getInt32(0), block.getInt32(4)];
  const upper = base32Of(lowerCase, 0, first >>> 1, (first << 31) | (second >>> 1));
  return upper + base32Of(lowerCase, second & 1, block.getInt32(8), block.getInt32(12));
}

/**
 * Reads the lower-case digits from `start` on into the end of `block`, big-endian: 13 digits into its last 8 bytes, or
 * 26 into all 16. It says whether all were digits, and the first was below 8, as it is for 63 bits and for 128.
 */
export function readBase32(text: string, start: number, block: DataView): boolean {
  let [first, second, third, fourth] = [0, 0, 0, 0];
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    const value = code < lowerCaseValues.length ? lowerCaseValues[code] : -1;
    if (value < 0 || (at === start && value > 7)) return false;
    first = (first << 5) | (second >>> 27);
    second = (second << 5) | (third >>> 27);
    third = (third << 5) | (fourth >>> 27);
    fourth = (fourth << 5) | value;
  }
  block.setInt32(0, first);
  block.setInt32(4, second);
  block.setInt32(8, third);
  block.setInt32(12, fourth);
  return true;
}

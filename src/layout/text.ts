import { checkChoice, show } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import { base32Digits, base32Of, base32Width, upperCase } from './base32.js';
import { highWord, lowWord, splitId } from './words.js';

export const idFormats = ['decimal', 'hex', 'base32', 'base62'] as const;
export type IdFormat = (typeof idFormats)[number];

/** An ID as a `bigint`, as decimal text, or as a `number` small enough to be exact. */
export type IdInput = bigint | string | number;

/** Each alphabet is in byte order, so text of one width sorts as the numbers do. `width` holds any 64-bit ID. */
export const alphabets: Readonly<Record<IdFormat, { digits: string; width: number }>> = {
  decimal: { digits: '0123456789', width: 20 },
  hex: { digits: '0123456789abcdef', width: 16 },
  base32: { digits: base32Digits, width: base32Width },
  base62: { digits: '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz', width: 11 },
};

const largestId = 2n ** 64n - 1n;
const plainDecimal = /^\d{1,20}$/;
const scientific = /^\d(?:[.,]\d+)?E[+-]?\d{1,3}$/i;

export function invalidId(message: string): FlakepoolError {
  return new FlakepoolError('ERR_INVALID_ID', message);
}

/** Gives the ID as a `bigint` of at most 64 bits, or refuses it. */
export function checkId(id: unknown): bigint {
  if (typeof id === 'bigint' && BigInt.asUintN(64, id) === id) return id;
  if (typeof id === 'string') return parseId(id);
  if (typeof id === 'number' && id > Number.MAX_SAFE_INTEGER) {
    throw invalidId(
      `The ID ${id} is a number of 2^53 or more, so it has already lost digits. Keep it as a string or a bigint from its source onwards.`,
    );
  }
  if (typeof id !== 'bigint' && !Number.isInteger(id)) {
    throw invalidId(`An ID must be a bigint, decimal text or a whole number, not ${show(id)}.`);
  }
  const value = BigInt(id as bigint | number);
  if (value < 0n) throw negativeId(id);
  if (value > largestId) throw tooWide(id);
  return value;
}

/** Writes an ID as text. All formats but `decimal` have a fixed width, so they sort as the numbers do. */
export function formatId(id: IdInput, format: IdFormat = 'decimal'): string {
  if (format === 'base32') {
    const words = splitId(checkId(id));
    return base32Of(upperCase, 0, words[highWord], words[lowWord]);
  }
  const { digits, width } = alphabets[checkChoice('format', format, idFormats)];
  let rest = checkId(id);
  if (format === 'decimal') return rest.toString();
  if (format === 'hex') return rest.toString(16).padStart(width, '0');
  const base = BigInt(digits.length);
  let text = '';
  for (; text.length < width; rest /= base) text = digits[Number(rest % base)] + text;
  return text;
}

/** Reads what `formatId` writes. Leading zeros may be left out, and `hex` and `base32` may be in either case. */
export function parseId(text: string, format: IdFormat = 'decimal'): bigint {
  checkChoice('format', format, idFormats);
  if (typeof text !== 'string') throw invalidId(`parseId takes the ID as a string, not ${show(text)}.`);
  const id = format === 'decimal' && plainDecimal.test(text) ? BigInt(text) : readDigits(text, format);
  if (id > largestId) throw tooWide(text);
  return id;
}

function readDigits(text: string, format: IdFormat): bigint {
  const { digits, width } = alphabets[format];
  if (text === '') throw invalidId('The ID is an empty string. Check that its source holds a value.');
  if (format === 'decimal' && /^-\d+$/.test(text)) throw negativeId(text);
  if (format === 'decimal' && scientific.test(text)) {
    throw invalidId(
      `${show(text)} is an ID in scientific notation: a spreadsheet rounded it, and its digits were lost. Go back to the source, and import the column as text.`,
    );
  }
  if (format === 'decimal' && /^\d+\.0+$/.test(text)) {
    throw invalidId(
      `${show(text)} has been a floating-point number, so digits may be lost. Go back to the source, and read the column as text.`,
    );
  }
  let id = 0n;
  let length = 0;
  // Crockford's base32 allows hyphens between digits. One in front would be a minus sign.
  for (const character of format === 'base32' ? text.replace(/\b-\b/g, '') : text) {
    const value = digits.indexOf(canonical(character, format));
    if (value < 0) {
      throw invalidId(`${show(text)} is not a ${format} ID: it holds ${show(character)}. Its digits are ${digits}.`);
    }
    if (++length > width) {
      throw invalidId(`${show(text)} is too long: a ${format} ID of 64 bits has at most ${width} digits.`);
    }
    id = id * BigInt(digits.length) + BigInt(value);
  }
  return id;
}

function canonical(character: string, format: IdFormat): string {
  // Outside ASCII, a change of case can make a digit of another letter.
  if (character > 'z') return character;
  if (format === 'hex') return character.toLowerCase();
  // Crockford's alphabet leaves out the letters that people mistake for 0 and 1, and reads them as those.
  if (format === 'base32') return character.toUpperCase().replace('O', '0').replace(/[IL]/, '1');
  return character;
}

function negativeId(id: unknown): FlakepoolError {
  return invalidId(
    `The ID ${show(id)} is negative. If it is an unsigned ID from a signed column, convert it with BigInt.asUintN(64, id).`,
  );
}

function tooWide(id: unknown): FlakepoolError {
  return invalidId(`The ID ${show(id)} is wider than 64 bits. Check that it is one ID, in the format you expect.`);
}

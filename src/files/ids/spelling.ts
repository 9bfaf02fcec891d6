// How the IDs of an input are written as text, and what else people put in their place.
import { invalidOption, show } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { defineIdType, type IdFormat, parseId } from '../../layout/index.js';
import { alphabets, idFormats } from '../../layout/text.js';
import { namesIdColumn } from '../reading/cells.js';

export interface IdSpelling {
  /** Missing where IDs have a prefix. */
  format?: IdFormat;
  parse(cell: string): bigint;
  /** Whether a cell is meant as an ID, as against a column's name. */
  isId(cell: string): boolean;
  /** What a cell is in place of an ID, where that says more than the error of `parse`. */
  mistakeIn(cell: string): string | undefined;
}

// The second group is the half that only an opaque ID has.
const typedId = /^([a-z](?:[a-z_]{0,61}[a-z])?)_[0-7][\da-hjkmnp-tv-z]{12}([\da-hjkmnp-tv-z]{13})?$/;

export function plainSpelling(format: IdFormat): IdSpelling {
  return {
    format,
    parse: (cell) => parseId(cell, format),
    // Many words are valid in base32 and base62, "id" among them, but a name is seldom as wide as an ID.
    isId: (cell) =>
      typedId.test(cell) || (parses(cell, format) && (cell.length === alphabets[format].width || !namesIdColumn(cell))),
    mistakeIn: (cell) => mistakeIn(cell, format),
  };
}

/** Reads both forms, since the keys may be set for another prefix's sake. `keyList` has commas between its keys. */
export function prefixedSpelling(prefix: string, keyList = ''): IdSpelling {
  const keys = keyList.split(',').filter((key) => key.trim() !== '');
  const plain = defineIdType(prefix);
  let opaque = plain;
  try {
    if (keys.length > 0) opaque = defineIdType(prefix, { keys });
  } catch (error) {
    throw invalidOption(`FLAKEPOOL_ID_KEYS takes base64 keys with commas between them: ${messageOf(error)}`);
  }
  const isOpaque = (cell: string) => typedId.exec(cell)?.[2] !== undefined;
  return {
    parse: (cell) => (isOpaque(cell) ? opaque : plain).parse(cell),
    isId: (cell) => typedId.test(cell.toLowerCase()),
    mistakeIn: (cell) =>
      keys.length === 0 && isOpaque(cell) && cell.startsWith(`${prefix}_`)
        ? `${show(cell)} is an opaque ID. Put its key in FLAKEPOOL_ID_KEYS.`
        : undefined,
  };
}

function parses(cell: string, format: IdFormat): boolean {
  try {
    parseId(cell, format);
    return true;
  } catch {
    return false;
  }
}

export function hasSeveralColumns(cell: string): boolean {
  // Hive separates with Ctrl-A, and R with spaces between quotes. Digits in groups, and a decimal comma, are one number.
  return /[,;\t|]|\cA|^[^"]*" "/.test(cell) && !/^\d{1,3}(?:,\d{3})+$|^\d,\d+E/i.test(cell);
}

function mistakeIn(cell: string, format: IdFormat): string | undefined {
  const shown = show(cell);
  const typed = typedId.exec(cell);
  if (typed) {
    const keys = typed[2] ? ', and put its key in FLAKEPOOL_ID_KEYS' : '';
    return `${shown} is an ID with a prefix. Add --prefix ${typed[1]}${keys}.`;
  }
  if (/^[[{]/.test(cell)) return `${shown} is JSON. Give either JSON Lines throughout, or one plain ID a line.`;
  if (hasSeveralColumns(cell)) return `${shown} has several columns. Choose one with --column NAME or --column N.`;
  if (/^\d{1,3}(?:\D\d{3}){2,}$/.test(cell)) {
    return `${shown} has its digits in groups, as a spreadsheet shows a number, so its last ones may be lost. Go back to the source, and import the column as text.`;
  }
  const other = idFormats.find((other) => other !== format && cell.length === alphabets[other].width);
  if (other && other !== 'decimal' && /\d/.test(cell) && parses(cell, other) && !parses(cell, format)) {
    return `${shown} is not a ${format} ID. If it is ${other}, add --format ${other}.`;
  }
  return undefined;
}

// The flags of every command that reads a file.
import { checkChoice, invalidOption, show } from '../checks.js';
import type { IdSource } from '../files/ids/batch.js';
import { plainSpelling, prefixedSpelling } from '../files/ids/spelling.js';
import { type Input, openInput } from '../files/io/input.js';
import { tell } from '../files/io/output.js';
import { defaultColumn } from '../files/reading/cells.js';
import { quoteStyles } from '../files/reading/scanner.js';
import type { ShapeOptions } from '../files/reading/shape.js';
import { streamFormats } from '../layout/bytes.js';
import { type FlagValues, flagsIn, integerFlag } from './flags.js';
import { layoutHelp, layoutOf } from './layout-flags.js';

export const tableHelp = `  --header-line N      the line of the header, if it is not found; 0 for none
  --separator C        the character between fields, if it is not found; also tab
                       or \\x01
  --quotes STYLE       double, backslash or none, if the file leaves it open` as const;

export const idHelp = `  --column NAME|N      read a column of CSV, or a key or path (data.id) of JSON Lines
                       (default ${defaultColumn})
${tableHelp}
  --format FORMAT      decimal (default), hex, base32, base62, uint64le or uint64be
  --prefix NAME        read IDs like usr_0x4p5a9y9bc00; opaque ones need their keys
                       in FLAKEPOOL_ID_KEYS, with commas between them
${layoutHelp}` as const;

export function idSourceOf(values: FlagValues<typeof idHelp>): IdSource {
  const { column, prefix } = values;
  const format = checkChoice('--format', values.format ?? 'decimal', streamFormats);
  const isPacked = format === 'uint64le' || format === 'uint64be';
  const needless = isPacked && ['column', ...Object.keys(flagsIn(tableHelp))].find((flag) => flag in values);
  if (needless) throw invalidOption(`--format ${format} has no columns or lines, so leave out --${needless}.`);
  if (prefix && values.format) throw invalidOption('IDs with a --prefix have one form, so leave out --format.');
  const spelling = prefix
    ? prefixedSpelling(prefix, process.env.FLAKEPOOL_ID_KEYS)
    : plainSpelling(isPacked ? 'decimal' : format);
  return {
    layout: layoutOf(values),
    spelling,
    packed: isPacked ? format : undefined,
    column,
    ...shapeOptionsOf(values),
  };
}

export function inputAt(path?: string): Input {
  const input = openInput(path);
  if (input.isTerminal) tell('reading from the keyboard, until Ctrl-D');
  return input;
}

export function shapeOptionsOf(values: FlagValues<typeof tableHelp>): ShapeOptions {
  const { 'header-line': headerLine, separator, quotes } = values;
  return {
    headerLine: headerLine === undefined ? undefined : integerFlag('--header-line', headerLine, 0, 10_000),
    separator: separator === undefined ? undefined : separatorOf(separator),
    quotes: quotes === undefined ? undefined : checkChoice('--quotes', quotes, quoteStyles),
  };
}

function separatorOf(text: string): string {
  if (/^(?:tab|\\t)$/i.test(text)) return '\t';
  const [, hex, octal] = /^\\(?:(?:x|u00)([\da-f]{2})|([0-7]{3}))$/i.exec(text) ?? [];
  const separator = hex || octal ? String.fromCharCode(Number.parseInt(hex ?? octal, hex ? 16 : 8)) : text;
  if (/^[^\da-z"\\\r\n\0\x80-\uffff]$/i.test(separator)) return separator;
  throw invalidOption(
    `--separator must be one ASCII character that is no letter, digit, quote or backslash, not ${show(text)}. Write a tab as tab, and a control character like \\x01.`,
  );
}

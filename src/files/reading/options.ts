// The flags of every command that reads a file.
import { checkChoice, invalidOption, show } from '../../checks.js';
import { type FlagValues, integerFlag } from '../../cli/flags.js';
import { type Quotes, quoteStyles } from './scanner.js';

export const tableFlags = {
  'header-line': { type: 'string' },
  separator: { type: 'string' },
  quotes: { type: 'string' },
} as const;

export const tableHelp = `  --header-line N      the line of the header, if it is not found; 0 for none
  --separator C        the character between fields, if it is not found; also tab
                       or \\x01
  --quotes STYLE       double, backslash or none, if the file leaves it open`;

export interface ReadOptions {
  /** 0 for a file with no header. */
  headerLine?: number;
  separator?: string;
  quotes?: Quotes;
}

export function readOptionsOf(values: FlagValues<typeof tableFlags>): ReadOptions {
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

// Times that are not in ISO 8601: the strftime formats that could fit a text, and reading by one.
import { utcFormat, utcParse } from 'd3-time-format';
import { invalidOption, show } from '../../checks.js';
import { offsetMsOf, type WrittenTime } from '../../layout/time.js';

export interface FormattedTime extends WrittenTime {
  /** A zone's name such as CST, which has several meanings and so gives no offset. */
  abbreviation?: string;
}

const shorthands: Record<string, string> = { F: '%Y-%m-%d', T: '%H:%M:%S', R: '%H:%M', D: '%m/%d/%y', h: '%b' };
const offset = '(?:Z|UTC?|GMT)?[+-]\\d\\d?(?::?\\d\\d)?|Z|UTC?|GMT';
const patterns: Record<string, string> = {
  Y: '\\d{4}',
  j: '\\d{1,3}',
  ...Object.fromEntries([...'ymdeHIMS'].map((letter) => [letter, '\\d{1,2}'])),
  ...Object.fromEntries([...'aAbB'].map((letter) => [letter, '[a-z]+'])),
  p: '[ap]m',
  '%': '%',
};
const oneSpace = (text: string) => text.replace(/\s+/g, ' ');
const significantDigits = (text: string) => text.replace(/[^1-9]/g, '');

export class TimeFormat {
  readonly text: string;
  readonly #pattern: RegExp;
  /** What each group of the pattern holds. */
  readonly #roles: ('library' | 'fraction' | 'zone')[] = [];
  readonly #parse: (text: string) => Date | null;
  readonly #format: (date: Date) => string;

  /** Fractions and zones are kept from the library, which reads .5 as 5 ms, and could not write an offset back. */
  constructor(text: string) {
    this.text = text;
    const expanded = oneSpace(text.trim())
      .replace(/%[-_0:]?(.)/g, (_, letter) => shorthands[letter] ?? `%${letter}`)
      .replace(/%S[.,]%[fLN]/g, '%S');
    let source = '';
    let forLibrary = '';
    const add = (role: 'library' | 'fraction' | 'zone', pattern: string) => {
      this.#roles.push(role);
      source += pattern;
    };
    for (const [piece, letter] of expanded.matchAll(/ ?%([zZfLN])|%.?|[^%]/g)) {
      if (letter) {
        if ('zZ'.includes(letter))
          add('zone', ` ?(${offset}${letter === 'Z' ? '|[a-z]{2,5}' : ''})(?: \\(.*\\)| [a-z]{3,5}$)?`);
        else add('fraction', ' ?(\\d+)');
        continue;
      }
      const pattern = piece[0] === '%' ? patterns[piece[1]] : piece.replace(/[^\w ]/, '\\$&');
      if (!pattern) throw unusable(text, `has ${show(piece)}, which stamp does not read`);
      add('library', `(${pattern})`);
      forLibrary += piece;
      // Programs leave out a fraction that is zero, so one may always follow the seconds.
      if (piece === '%S') add('fraction', '(?:[.,](\\d+))?');
    }
    if (!/%[Yy]/.test(forLibrary)) throw unusable(text, 'has no year');
    this.#pattern = new RegExp(`^${source}$`, 'i');
    this.#parse = utcParse(forLibrary);
    this.#format = utcFormat(forLibrary);
  }

  /** Undefined if the text has another form. */
  read(text: string): FormattedTime | undefined {
    const match = this.#pattern.exec(oneSpace(text));
    if (!match) return undefined;
    const parts = { library: '', fraction: '', zone: '' };
    for (let group = 0; group < this.#roles.length; group++) parts[this.#roles[group]] += match[group + 1] ?? '';
    const date = this.#parse(parts.library);
    if (!date) return undefined;
    // The library turns 30 February into 2 March, which shows when the date is written again.
    const isReal = significantDigits(this.#format(date)) === significantDigits(parts.library);
    const wallMs = date.getTime() + Number(parts.fraction.slice(0, 3).padEnd(3, '0'));
    const offsetMs = offsetMsOf(parts.zone);
    return { wallMs: isReal ? wallMs : Number.NaN, offsetMs, abbreviation: offsetMs === undefined ? parts.zone : '' };
  }
}

function unusable(format: string, problem: string): Error {
  return invalidOption(
    `--time-format ${show(format)} ${problem}. Use %Y %y %m %b %B %d %j %a %A %H %I %p %M %S %f %z and %Z, or --time-unit for Unix times.`,
  );
}

/** A format that could fit, and the order of year, month and day that it stands for, where another could too. */
export interface Guess {
  format: TimeFormat;
  order?: string;
}

const clock = new RegExp(
  `(?<!\\d)\\d\\d?:\\d\\d(:\\d\\d(?:[.,]\\d+)?)?( ?[ap]m\\b)?( ?(?:${offset})(?![a-z])(?: \\(.*\\))?)?( [a-z]{2,5}\\b)?`,
  'i',
);
const words: [RegExp, string][] = [
  [/(?<![a-z])(?:mon|tues|wednes|thurs|fri|satur|sun)day(?![a-z])/i, '%A'],
  [/(?<![a-z])(?:mon|tue|wed|thu|fri|sat|sun)(?![a-z])/i, '%a'],
  [/(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?![a-z])/i, '%b'],
  [/(?<![a-z])(?:january|february|march|april|june|july|august|september|october|november|december)/i, '%B'],
];
// All that may stand between the parts. Any other word could change the meaning, as one for "afternoon" would.
const filler = /^(?:%[a-z]|[-/.,: T年月日]|st|nd|rd|th|at)*$/i;
const guessesByShape = new Map<string, Guess[]>();

export function guessesFor(text: string): Guess[] {
  const shape = text.replace(/\d/g, '0');
  const guesses = guessesByShape.get(shape) ?? guess(oneSpace(shape));
  if (guessesByShape.size < 1000) guessesByShape.set(shape, guesses);
  return guesses;
}

/** `shape` is a text with 0 for each digit. */
function guess(shape: string): Guess[] {
  let format = shape.replace(clock, (_, seconds, period, zone, abbreviation) => {
    const time = `${period ? '%I' : '%H'}:%M${seconds ? ':%S' : ''}${period?.replace(/[ap]m/i, '%p') ?? ''}`;
    const spaced = zone?.startsWith(' ') ? ' ' : '';
    return time + (zone ? `${spaced}%z` : abbreviation ? ' %Z' : '');
  });
  for (const [word, directive] of words) format = format.replace(word, directive);
  format = format
    .replace(
      /^0{8}([T ]?)0{6}(?:\.0+)?(Z|[+-]0{4})?$/,
      (_, between, zone) => `%Y%m%d${between}%H%M%S${zone ? '%z' : ''}`,
    )
    .replace(/^0{8}(?!0)/, '%Y%m%d')
    .replace(/(?<!0)0{4}(?!0)/, '%Y');
  const numbers = /(?<!0)00?(?!0)/g;
  if (shape.includes('%') || !filler.test(format.replace(numbers, ''))) return [];

  const inText = (format.match(/%[YmbBd]|(?<!0)00?(?!0)/g) ?? []).map((part) => roles[part] ?? '.').join('');
  // With its month in words, a date never starts with a year of two digits.
  const fitting = ['ymd', 'mdy', 'dmy'].filter(
    (order) => new RegExp(`^${inText}$`).test(order) && !(inText === '.m.' && order === 'ymd'),
  );
  return fitting.map((order) => {
    const missing = [...order].filter((_, index) => inText[index] === '.');
    const filled = format.replace(numbers, () => `%${missing.shift()}`);
    return { format: new TimeFormat(filled), order: fitting.length > 1 ? order : undefined };
  });
}

const roles: Record<string, string> = { '%Y': 'y', '%m': 'm', '%b': 'm', '%B': 'm', '%d': 'd' };

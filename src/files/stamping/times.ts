// The times of the rows that are backfilled.
import { checkChoice, invalidOption, show } from '../../checks.js';
import type { FlagValues } from '../../cli/flags.js';
import { timeArgument } from '../../cli/layout-flags.js';
import { counted } from '../../cli/progress.js';
import type { Layout } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';
import { atLine } from '../io/input.js';
import { isNull } from '../reading/cells.js';
import { readIso } from './iso-time.js';
import type { Guess, TimeFormat } from './time-formats.js';
import { type WrittenTime, Zone } from './zone.js';

export const timeFlags = {
  from: { type: 'string' },
  to: { type: 'string' },
  'time-format': { type: 'string' },
  'time-unit': { type: 'string' },
  zone: { type: 'string' },
  utc: { type: 'boolean' },
  'default-time': { type: 'string' },
} as const;

/** How many of a number's last digits are below a millisecond. */
const unitDigits = { s: -3, ms: 0, us: 3, ns: 6 };
type Unit = keyof typeof unitDigits;

export interface TimeRules {
  layout: Layout;
  from?: number;
  to?: number;
  format?: TimeFormat;
  unit?: Unit;
  zone?: Zone;
  defaultMs?: number;
}

let library: typeof import('./time-formats.js') | undefined;

/** ISO 8601 and Unix times do without it, and start sooner. */
async function loadLibrary() {
  library ??= await import('./time-formats.js');
  return library;
}

export async function timeRulesOf(values: FlagValues<typeof timeFlags>, layout: Layout): Promise<TimeRules> {
  const { 'time-format': format, 'time-unit': unit, zone = values.utc ? 'UTC' : undefined } = values;
  if (values.utc && values.zone) throw invalidOption('--utc means --zone UTC, so give only one of them.');
  if (format && unit)
    throw invalidOption('--time-format is for dates and --time-unit for Unix times, so give only one.');
  const timeOf = (flag: 'from' | 'to' | 'default-time', text = values[flag]) =>
    text === undefined ? undefined : timeArgument(`--${flag}`, text);
  return {
    layout,
    from: timeOf('from'),
    to: timeOf('to'),
    format: format === undefined ? undefined : new (await loadLibrary()).TimeFormat(format),
    unit: unit === undefined ? undefined : checkChoice('--time-unit', unit, Object.keys(unitDigits) as Unit[]),
    zone: zone === undefined ? undefined : new Zone(zone),
    defaultMs: timeOf('default-time'),
  };
}

const number = /^(\d+)(?:\.(\d*))?(?:e\+?(\d\d?))?$/i;
// MySQL's stand-in for no date.
const zeroDate = /^0000-00-00(?: 00:00:00(?:\.0+)?)?$/;
const needsLibrary = Symbol('needs the library');

type Oddity = 'empty' | 'twice' | 'never' | 'abbreviated';

interface Tally {
  count: number;
  firstLine: number;
}

/** Reads the times of one file. What it learns of their form stays for the next reading. */
export class TimeReader {
  readonly #rules: TimeRules;
  readonly #nowMs = Date.now();
  /** The orders of year, month and day that fit every row so far, and the row that last narrowed them. */
  #orders = ['ymd', 'mdy', 'dmy'];
  #narrowedAt = 0;
  /** The first time of this reading that had several meanings. */
  #unsettled: { text: string; line: number } | undefined;
  #tallies: Partial<Record<Oddity, Tally>> = {};

  constructor(rules: TimeRules) {
    this.#rules = rules;
  }

  /** Starts a reading of the file. */
  restart(): void {
    this.#unsettled = undefined;
    this.#tallies = {};
  }

  /** In Unix milliseconds, or NaN for a time that is empty or unsettled. Any other bad one is refused with its line. */
  async read(texts: string[], lines: number[]): Promise<Float64Array> {
    const times = new Float64Array(texts.length);
    const [wasSettled, tallies] = [!this.#unsettled, structuredClone(this.#tallies)];
    for (let done = 0; done < texts.length; ) {
      done = this.#readFrom(done, texts, lines, times);
      if (done < texts.length) await loadLibrary();
    }
    if (!wasSettled || !this.hasLearned) return times;
    // A pipe cannot be read again, but these rows can.
    [this.#unsettled, this.#tallies] = [undefined, tallies];
    return this.read(texts, lines);
  }

  /** Whether later rows have settled the times that were not, so that another reading will do. */
  get hasLearned(): boolean {
    const meanings = this.#unsettled && this.#meaningsOf(this.#unsettled.text);
    return meanings !== undefined && new Set(meanings.map(({ time }) => time.wallMs)).size < 2;
  }

  /** Refuses the times that `read` gave as NaN. `isWhole` says that the file has been read to its end. */
  check(isWhole: boolean): void {
    const { empty } = this.#tallies;
    if (this.#unsettled) {
      const { text, line } = this.#unsettled;
      const meanings = this.#meaningsOf(text);
      const formats = meanings.map(
        ({ format, time }) => `--time-format '${format.text}' for ${isoOf(time.wallMs).slice(0, 10)}`,
      );
      const zone =
        this.#rules.zone || meanings[0].time.offsetMs !== undefined ? '' : ` It also has no time zone. ${addZone}`;
      throw atLine(line, `The time ${show(text)} has several meanings. Add ${formats.join(', or ')}.${zone}`);
    }
    if (!empty || this.#rules.defaultMs !== undefined) return;
    throw atLine(
      empty.firstLine,
      `The time is empty here, and in ${counted(empty.count, 'row')} ${isWhole ? 'in all' : 'so far'}. Remove a total or a row of units, and give other such rows a time with --default-time TIME.`,
    );
  }

  /** What the user should know of this reading. */
  *doubts(): Generator<string> {
    const { empty, twice, never, abbreviated } = this.#tallies;
    const some = ({ count, firstLine }: Tally) => `${counted(count, 'row')}, the first on line ${firstLine},`;
    const zone = this.#rules.zone?.name;
    if (empty) yield `${some(empty)} had no time, and got --default-time.`;
    if (twice) yield `${some(twice)} had a time that occurs twice in ${zone}, and got the earlier one.`;
    if (never) yield `${some(never)} had a time that ${zone} skips. It was read by the clock before the change.`;
    if (abbreviated) yield `${some(abbreviated)} had a zone's abbreviation, which was passed over for --zone ${zone}.`;
  }

  /** Stops early at a time that needs the library. */
  #readFrom(start: number, texts: string[], lines: number[], times: Float64Array): number {
    let index = start;
    try {
      for (; index < texts.length; index++) {
        const ms = this.#msOf(texts[index], lines[index]);
        if (ms === needsLibrary) break;
        const problem = this.#problemOf(ms);
        if (problem)
          throw new Error(
            `${isEmpty(texts[index]) ? '--default-time' : `The time ${show(texts[index])}`} is ${problem}`,
          );
        times[index] = ms;
      }
    } catch (error) {
      throw atLine(lines[index], error);
    }
    return index;
  }

  #msOf(text: string, line: number): number | typeof needsLibrary {
    const { format, unit, defaultMs } = this.#rules;
    const iso = format ? undefined : readIso(text);
    if (iso) return this.#instantOf(iso, text, line);
    if (isEmpty(text)) {
      this.#count('empty', line);
      return defaultMs ?? Number.NaN;
    }
    if (format)
      return this.#instantOf(
        format.read(text) ?? refuse(text, `does not fit --time-format '${format.text}'.`),
        text,
        line,
      );
    const digits = number.exec(text);
    if (digits && unit) return unixMsOf(digits, unit);
    if (digits && !compactDate.test(text)) return guessedUnixMsOf(digits);
    return library ? this.#guess(text, line) : needsLibrary;
  }

  #guess(text: string, line: number): number {
    const meanings = this.#meaningsOf(text);
    if (meanings.length === 0) refuse(text, this.#whyNoMeaning(text));
    const orders = meanings.flatMap(({ order }) => order ?? []);
    if (orders.length > 0 && orders.length < this.#orders.length) [this.#orders, this.#narrowedAt] = [orders, line];
    const [{ time, format }] = meanings;
    if (meanings.every((other) => other.time.wallMs === time.wallMs)) return this.#instantOf(time, text, line, format);
    this.#unsettled ??= { text, line };
    return Number.NaN;
  }

  #meaningsOf(text: string, orders = this.#orders): (Guess & { time: WrittenTime })[] {
    const meanings = [];
    for (const { format, order } of library?.guessesFor(text) ?? []) {
      const time = order === undefined || orders.includes(order) ? format.read(text) : undefined;
      if (time && !Number.isNaN(time.wallMs)) meanings.push({ format, order, time });
    }
    return meanings;
  }

  #whyNoMeaning(text: string): string {
    const [other] = this.#meaningsOf(text, ['ymd', 'mdy', 'dmy']);
    if (other) {
      return `fits only '${other.format.text}', and line ${this.#narrowedAt} has its day and month in another order. Correct one of them.`;
    }
    if (library?.guessesFor(text).some(({ format }) => format.read(text))) return notReal;
    return "is in no form that stamp knows. Describe it with --time-format, as in '%d.%m.%Y %H:%M'.";
  }

  #instantOf(
    { wallMs, offsetMs, isAbbreviated }: WrittenTime,
    text: string,
    line: number,
    guessed?: TimeFormat,
  ): number {
    const { zone } = this.#rules;
    if (Number.isNaN(wallMs)) refuse(text, notReal);
    if (offsetMs !== undefined) return wallMs - offsetMs;
    if (!zone) {
      const form = guessed ? ` It fits --time-format '${guessed.text}'.` : '';
      refuse(text, `has no time zone, so it would differ between machines. ${addZone}${form}`);
    }
    const ms = zone.instantOf(wallMs);
    if (isAbbreviated) this.#count('abbreviated', line);
    if (zone.oddity) this.#count(zone.oddity, line);
    return ms;
  }

  #count(kind: Oddity, line: number): void {
    this.#tallies[kind] ??= { count: 0, firstLine: line };
    this.#tallies[kind].count++;
  }

  #problemOf(ms: number): string | undefined {
    const { layout, from, to } = this.#rules;
    if (ms < layout.epoch) {
      return `before the layout's epoch, ${isoOf(layout.epoch)}. Give the row a later time. An earlier epoch, as with --layout unix, is only for tables that hold no IDs yet, and their live pools must use it too.`;
    }
    if (ms > this.#nowMs)
      return `in the future: the clock reads ${isoOf(this.#nowMs)}. Check the row, and its time zone.`;
    if (from !== undefined && ms < from) return `before --from, ${isoOf(from)}. Give an earlier --from.`;
    return to !== undefined && ms > to ? `after --to, ${isoOf(to)}. Give a later --to.` : undefined;
  }
}

const addZone = 'Add --zone with a name like America/New_York, or --utc.';
const notReal = 'is no real time. Check its month, day and hour.';
const dayDigits = '(?:19|20)\\d\\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\\d|3[01])';
// As Unix milliseconds these would be on the first day of 1970, or centuries ahead.
const compactDate = new RegExp(`^${dayDigits}(?:\\d{6}(?:\\.\\d+)?)?$`);
const compactHour = new RegExp(`^${dayDigits}(?:[01]\\d|2[0-3])([0-5]\\d)?$`);

const isEmpty = (text: string) => isNull(text) || (text[0] === '0' && zeroDate.test(text));

function refuse(text: string, problem: string): never {
  throw new Error(`The time ${show(text)} ${problem}`);
}

/** It moves the point in the text, since a double has too few digits for nanoseconds. */
function unixMsOf([, whole, fraction = '', exponent = '0']: RegExpExecArray, unit: Unit): number {
  const length = Math.max(0, whole.length + Number(exponent) - unitDigits[unit]);
  return Number((whole + fraction).padEnd(length, '0').slice(0, length));
}

/** A number with no --time-unit counts milliseconds, where that is its only likely meaning. */
function guessedUnixMsOf(digits: RegExpExecArray): number {
  const [text] = digits;
  const ms = unixMsOf(digits, 'ms');
  const unit = ms < 1e11 ? 's' : ms < 1e14 ? 'ms' : ms < 1e17 ? 'us' : 'ns';
  const date = compactHour.exec(text);
  if (date) {
    refuse(
      text,
      `may be a date or a Unix time. Add --time-format '%Y%m%d%H${date[1] ? '%M' : ''}', or --time-unit ${unit}.`,
    );
  }
  if (ms >= 20_000 && ms < 80_000) {
    refuse(text, "looks like a spreadsheet's count of days. Format the column as dates, and save the file again.");
  }
  if (unit === 'ms' || ms === 0) return ms;
  const name = { s: 'seconds', us: 'microseconds', ns: 'nanoseconds' }[unit];
  return refuse(text, `looks like Unix ${name}. If so, add --time-unit ${unit}. If it is a date, add --time-format.`);
}

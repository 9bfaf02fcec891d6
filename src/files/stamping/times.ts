// The times of the rows that are backfilled.
import { show } from '../../checks.js';
import type { Layout } from '../../layout/index.js';
import { isoOf, readIso } from '../../layout/time.js';
import { atLine, counted, Tally } from '../messages.js';
import { isNull } from '../reading/cells.js';
import type { Period } from './kept-ids.js';
import { type FormattedTime, guessesFor, type TimeFormat } from './time-formats.js';
import type { Zone } from './zone.js';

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
  /** Whether a time before the epoch gets the epoch. */
  clamp?: boolean;
  /** It is widened to each time that is read, in any file. */
  found: Period;
}

const number = /^(-?)(\d+)(?:\.(\d*))?(?:e\+?(\d\d?))?$/i;
// MySQL's stand-in for no date.
const zeroDate = /^0000-00-00(?: 00:00:00(?:\.0+)?)?$/;
const allOrders = ['ymd', 'mdy', 'dmy'];
const mostReportedForms = 5;

/** What one reading of a file has met. */
class Findings {
  readonly empty = new Tally();
  readonly early = new Tally();
  readonly twice = new Tally();
  readonly never = new Tally();
  /** The forms that were inferred, each with the line that showed it. */
  readonly forms = new Map<string, number>();
  /** The first time that had several meanings. */
  unsettled: { text: string; line: number } | undefined;
}

/** Reads the times of one file. The order of day and month, once learned, stays for the next reading. */
export class TimeReader {
  readonly #rules: TimeRules;
  readonly #nowMs = Date.now();
  /** The orders of year, month and day that fit every row so far, and the row that last narrowed them. */
  #orders = allOrders;
  #narrowedAt = 0;
  #found = new Findings();

  constructor(rules: TimeRules) {
    this.#rules = rules;
  }

  /** Starts a reading of the file. */
  restart(): void {
    this.#found = new Findings();
  }

  /** In Unix milliseconds, or NaN for a time that is empty or unsettled. Any other bad one is refused with its line. */
  read(texts: string[], lines: number[]): Float64Array {
    const times = new Float64Array(texts.length);
    let index = 0;
    try {
      for (let hasLookedAhead = false; index < texts.length; index++) {
        const text = texts[index];
        const line = lines[index];
        let ms = this.#msOf(text, line);
        if (ms === undefined && !hasLookedAhead) {
          // A pipe cannot be read again, but the later rows of its batch may settle this one.
          hasLookedAhead = true;
          for (const [at, other] of texts.entries()) this.#learnFrom(other, lines[at]);
          ms = this.#msOf(text, line);
        }
        if (ms === undefined) this.#found.unsettled ??= { text, line };
        times[index] = this.#inRange(ms ?? Number.NaN, text, line);
      }
    } catch (error) {
      throw atLine(lines[index], error);
    }
    return times;
  }

  /** Whether later rows have settled the times that were not, so that another reading will do. */
  get hasLearned(): boolean {
    const { unsettled } = this.#found;
    return unsettled !== undefined && agree(meaningsOf(unsettled.text, this.#orders));
  }

  /** Refuses the rows that have no usable time. `isWhole` says that the file has been read to its end. */
  check(isWhole: boolean): void {
    const { unsettled, empty, early } = this.#found;
    const { layout, defaultMs, clamp } = this.#rules;
    const here = ({ count }: Tally) => `here, and in ${counted(count, 'row')} ${isWhole ? 'in all' : 'so far'}`;
    if (unsettled) {
      const { text, line } = unsettled;
      const meanings = meaningsOf(text, this.#orders);
      const formats = meanings.map(
        ({ format, time }) => `--time-format '${format.text}' for ${isoOf(time.wallMs).slice(0, 10)}`,
      );
      const zone =
        this.#rules.zone || meanings[0].time.offsetMs !== undefined ? '' : ` It also has no time zone. ${addZone}`;
      throw atLine(line, `The time ${show(text)} has several meanings. Add ${formats.join(', or ')}.${zone}`);
    }
    if (empty.count > 0 && defaultMs === undefined) {
      throw atLine(
        empty.firstLine,
        `The time is empty ${here(empty)}. Remove a total or a row of units, and give other such rows a time with --default-time TIME.`,
      );
    }
    if (early.count === 0 || clamp) return;
    throw atLine(
      early.firstLine,
      `The time is before the layout's epoch, ${isoOf(layout.epoch)}, ${here(early)}. Add --clamp to give those rows the epoch. An earlier epoch, as with --layout unix, is only for tables that hold no IDs yet, and their live pools must use it too.`,
    );
  }

  /** Which forms were inferred, and the warnings. */
  messages(): string[] {
    const { forms, empty, early, twice, never } = this.#found;
    const { layout, zone } = this.#rules;
    return [
      ...[...forms].map(([form, line]) => `Times were read as ${form}, inferred from line ${line}.`),
      ...empty.report('had no time, and got --default-time.'),
      ...early.report(`had a time before the epoch, and got the epoch, ${isoOf(layout.epoch)}.`),
      ...twice.report(`had a time that occurs twice in ${zone?.name}, and got the earlier one.`),
      ...never.report(`had a time that ${zone?.name} skips. It was read by the clock before the change.`),
    ];
  }

  /** Undefined for a time that still has several meanings. */
  #msOf(text: string, line: number): number | undefined {
    const { format, unit, defaultMs } = this.#rules;
    const written = format ? format.read(text) : readIso(text);
    if (written && !Number.isNaN(written.wallMs)) return this.#instantOf(written, text, line);
    if (isEmpty(text)) {
      this.#found.empty.add(line);
      return defaultMs ?? Number.NaN;
    }
    if (written) refuse(text, notReal);
    if (format) refuse(text, `does not fit --time-format '${format.text}'.`);
    const digits = number.exec(text);
    if (digits && unit) return unixMsOf(digits, unit);
    if (digits && !compactDate.test(text)) {
      this.#infer('Unix milliseconds', line);
      return guessedUnixMsOf(digits);
    }
    const meanings = this.#learnFrom(text, line);
    if (meanings.length === 0) refuse(text, this.#whyNoMeaning(text));
    if (!agree(meanings)) return undefined;
    const [{ time, format: guessed, order }] = meanings;
    if (meanings.length === 1) this.#infer(`'${guessed.text}'`, order ? this.#narrowedAt : line);
    return this.#instantOf(time, text, line, guessed);
  }

  #infer(form: string, line: number): void {
    const { forms } = this.#found;
    if (forms.size < mostReportedForms && !forms.has(form)) forms.set(form, line);
  }

  /** Gives a text's meanings, and rules out the orders that it does not fit. */
  #learnFrom(text: string, line: number): ReturnType<typeof meaningsOf> {
    const meanings = meaningsOf(text, this.#orders);
    const orders = meanings.flatMap(({ order }) => order ?? []);
    if (orders.length > 0 && orders.length < this.#orders.length) [this.#orders, this.#narrowedAt] = [orders, line];
    return meanings;
  }

  #whyNoMeaning(text: string): string {
    const [other] = meaningsOf(text, allOrders);
    if (other) {
      return `fits only '${other.format.text}', and line ${this.#narrowedAt} has its day and month in another order. Correct one of them.`;
    }
    if (guessesFor(text).some(({ format }) => format.read(text))) return notReal;
    return "is in no form that stamp knows. Describe it with --time-format, as in '%d.%m.%Y %H:%M'.";
  }

  #instantOf(time: FormattedTime, text: string, line: number, guessed?: TimeFormat): number {
    const { wallMs, offsetMs, abbreviation } = time;
    const { zone } = this.#rules;
    if (Number.isNaN(offsetMs)) refuse(text, notReal);
    if (offsetMs !== undefined) return wallMs - offsetMs;
    if (!zone) {
      const form = guessed ? ` It fits --time-format '${guessed.text}'.` : '';
      refuse(text, `has no time zone, so it would differ between machines. ${addZone}${form}`);
    }
    if (abbreviation) {
      const problem = `is in ${abbreviation}, which stamp does not know as the time of ${zone.name} on that day. Give the --zone that it stands for. If rows have several zones, write them as offsets like -08:00. To pass over ${abbreviation}, put those letters in --time-format.`;
      return wallMs - (zone.offsetNamed(abbreviation, wallMs) ?? refuse(text, problem));
    }
    const ms = zone.instantOf(wallMs);
    if (zone.oddity) this.#found[zone.oddity].add(line);
    return ms;
  }

  #inRange(written: number, text: string, line: number): number {
    const { layout, found, from = layout.epoch, to = this.#nowMs } = this.#rules;
    if (written < layout.epoch) this.#found.early.add(line);
    const ms = Math.max(written, layout.epoch);
    if (ms < found.from) found.from = ms;
    if (ms > found.to) found.to = ms;
    if (!(ms < from || ms > to || ms > this.#nowMs)) return ms;
    let problem =
      ms < from
        ? `before --from, ${isoOf(from)}. Give an earlier --from.`
        : `after --to, ${isoOf(to)}. Give a later --to.`;
    if (ms > this.#nowMs)
      problem = `in the future: the clock reads ${isoOf(this.#nowMs)}. Check the row, and its time zone.`;
    throw new Error(`${isEmpty(text) ? '--default-time' : `The time ${show(text)}`} is ${problem}`);
  }
}

/** The real times that a text could stand for, in these orders of year, month and day. */
function meaningsOf(text: string, orders: string[]) {
  return guessesFor(text).flatMap(({ format, order }) => {
    const time = order === undefined || orders.includes(order) ? format.read(text) : undefined;
    return time && !Number.isNaN(time.wallMs) ? [{ format, order, time }] : [];
  });
}

const agree = (meanings: { time: FormattedTime }[]) =>
  meanings.every(({ time }) => time.wallMs === meanings[0].time.wallMs);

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
function unixMsOf([, sign, whole, fraction = '', exponent = '0']: RegExpExecArray, unit: Unit): number {
  const length = Math.max(0, whole.length + Number(exponent) - unitDigits[unit]);
  return (sign ? -1 : 1) * Number((whole + fraction).padEnd(length, '0').slice(0, length));
}

/** A number with no --time-unit counts milliseconds, where that is its only likely meaning. */
function guessedUnixMsOf(digits: RegExpExecArray): number {
  const [text] = digits;
  const ms = unixMsOf(digits, 'ms');
  const size = Math.abs(ms);
  const unit = size < 1e11 ? 's' : size < 1e14 ? 'ms' : size < 1e17 ? 'us' : 'ns';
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

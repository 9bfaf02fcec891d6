// Turns what a clock on the wall showed into an instant.
import { invalidOption, show } from '../../checks.js';

const dayMs = 86_400_000;
const keptDays = 100_000;

/** What a text says: `wallMs` is its time as if in UTC, and is NaN for one like 30 February. */
export interface WrittenTime {
  wallMs: number;
  offsetMs: number | undefined;
  /** Whether it names its zone by a word such as CST, which has several meanings and so gives no offset. */
  isAbbreviated?: boolean;
}

/** Of `Z`, `UTC`, `+02`, `+0200` or `GMT-04:56:02`. It is NaN for any other text. */
export function offsetMsOf(text: string): number {
  const match = /^(?:Z|UTC?|GMT)?(?:([+-])([01]?\d|2[0-3])(?::?([0-5]\d)(?::([0-5]\d))?)?)?$/i.exec(text);
  if (!match) return Number.NaN;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  return (sign === '-' ? -1000 : 1000) * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds));
}

/** A day's offsets: `after` holds from `changeMs` on. */
interface Day {
  before: number;
  after: number;
  changeMs: number;
}

export class Zone {
  readonly name: string;
  /** How the latest local time stood to a change of the clocks. */
  oddity: 'twice' | 'never' | undefined;
  readonly #fixedMs: number;
  readonly #format: Intl.DateTimeFormat | undefined;
  /** Asking `Intl` takes microseconds. */
  readonly #days = new Map<number, Day>();

  constructor(name: string) {
    this.name = name;
    this.#fixedMs = offsetMsOf(name);
    if (!Number.isNaN(this.#fixedMs)) return;
    try {
      // `Intl` also takes abbreviations, and reads BST as Bangladesh's time.
      if (name.includes('/'))
        this.#format = new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' });
    } catch {
      // The error below says more.
    }
    if (this.#format) return;
    throw invalidOption(
      `--zone must be a name like America/New_York, an offset like +05:30, or UTC, not ${show(name)}.`,
    );
  }

  /**
   * `wallMs` is the local time, read as if it were in UTC. A time that occurs twice is the earlier one, and one that
   * is skipped is read by the clock before the change. Both have the offset of the day before.
   */
  instantOf(wallMs: number): number {
    if (!this.#format) return wallMs - this.#fixedMs;
    const before = this.#offsetAt(wallMs - dayMs);
    const after = this.#offsetAt(wallMs + dayMs);
    this.oddity = undefined;
    if (before === after) return wallMs - before;
    const [fitsBefore, fitsAfter] = [before, after].map((offset) => this.#offsetAt(wallMs - offset) === offset);
    if (fitsBefore === fitsAfter) this.oddity = fitsBefore ? 'twice' : 'never';
    return wallMs - (fitsAfter && !fitsBefore ? after : before);
  }

  #offsetAt(ms: number): number {
    const number = Math.floor(ms / dayMs);
    const day = this.#days.get(number) ?? this.#dayOf(number);
    return ms < day.changeMs ? day.before : day.after;
  }

  #dayOf(number: number): Day {
    const ask = (ms: number) => offsetMsOf(this.#format?.format(ms).split(' ').at(-1) ?? '');
    let [low, high] = [number * dayMs, (number + 1) * dayMs];
    const [before, after] = [ask(low), ask(high)];
    while (before !== after && high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (ask(middle) === before) low = middle;
      else high = middle;
    }
    const day = { before, after, changeMs: high };
    if (this.#days.size < keptDays) this.#days.set(number, day);
    return day;
  }
}

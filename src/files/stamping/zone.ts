// Turns what a clock on the wall showed into an instant.
import { invalidOption, show } from '../../checks.js';
import { offsetMsOf } from '../../layout/time.js';

const dayMs = 86_400_000;
const keptDays = 100_000;

// The offsets in hours that common abbreviations stand for. `Intl` knows only a few in each language.
const abbreviations = `SST -11, HST -10, HDT -9, AKST -9, AKDT -8, PST -8, PST 8, PDT -7, MST -7, MDT -6, CST -6, CST 8,
  CDT -5, EST -5, EDT -4, AST -4, AST 3, ADT -3, NST -3.5, NDT -2.5, BRT -3, ART -3, WET 0, WEST 1, BST 1, WAT 1, CET 1,
  MET 1, MEZ 1, CEST 2, MEST 2, MESZ 2, EET 2, EEST 3, CAT 2, SAST 2, EAT 3, MSK 3, IST 1, IST 2, IST 5.5, IDT 3, PKT 5,
  WIB 7, WITA 8, WIT 9, HKT 8, SGT 8, JST 9, KST 9, AWST 8, ACST 9.5, ACDT 10.5, AEST 10, AEDT 11, NZST 12, NZDT 13`
  .split(/,\s+/)
  .map((entry) => entry.split(' '));

export class Zone {
  readonly name: string;
  /** How the latest local time stood to a change of the clocks. */
  oddity: 'twice' | 'never' | undefined;
  readonly #fixedMs: number;
  readonly #format: Intl.DateTimeFormat | undefined;
  /** The offset at each day's start, since asking `Intl` takes microseconds. */
  readonly #days = new Map<number, number>();

  constructor(name: string) {
    this.name = name;
    this.#fixedMs = offsetMsOf(name) ?? Number.NaN;
    if (!Number.isNaN(this.#fixedMs)) return;
    try {
      // `Intl` also takes abbreviations, and reads BST as Bangladesh's time.
      const timeZone = name.includes('/') ? name : '';
      this.#format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    } catch {
      throw invalidOption(
        `--zone must be a name like America/New_York, an offset like +05:30, or UTC, not ${show(name)}.`,
      );
    }
  }

  /**
   * `wallMs` is the local time, read as if it were in UTC. A time that occurs twice is the earlier one, and one that
   * is skipped is read by the clock before the change. Both have the offset of the day before.
   */
  instantOf(wallMs: number): number {
    const before = this.#offsetAt(wallMs - dayMs);
    const after = this.#offsetAt(wallMs + dayMs);
    this.oddity = undefined;
    if (before === after) return wallMs - before;
    const [fitsBefore, fitsAfter] = [before, after].map((offset) => this.#offsetAt(wallMs - offset) === offset);
    if (fitsBefore === fitsAfter) this.oddity = fitsBefore ? 'twice' : 'never';
    return wallMs - (fitsAfter && !fitsBefore ? after : before);
  }

  /** The offset that an abbreviation stands for, if this zone had that offset when its clocks showed `wallMs`. */
  offsetNamed(abbreviation: string, wallMs: number): number | undefined {
    const wanted = abbreviation.toUpperCase();
    const offsets = abbreviations.filter(([name]) => name === wanted).map(([, hours]) => 3_600_000 * Number(hours));
    return offsets.find((offsetMs) => this.#offsetAt(wallMs - offsetMs) === offsetMs);
  }

  #offsetAt(ms: number): number {
    if (!this.#format) return this.#fixedMs;
    const day = Math.floor(ms / dayMs);
    const offsetMs = this.#offsetOn(day);
    return offsetMs === this.#offsetOn(day + 1) ? offsetMs : this.#ask(ms);
  }

  #offsetOn(day: number): number {
    const offsetMs = this.#days.get(day) ?? this.#ask(day * dayMs);
    if (this.#days.size < keptDays) this.#days.set(day, offsetMs);
    return offsetMs;
  }

  #ask(ms: number): number {
    return offsetMsOf(this.#format?.format(ms).split(' ').at(-1) ?? '') ?? 0;
  }
}

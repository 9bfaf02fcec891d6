// Watches the IDs that a command reads, for their span of time and for signs that the result is not to be believed.
import { fieldOf } from '../../layout/decoder.js';
import { type Layout, layouts } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';
import { highWord, lowWord, type WordField } from '../../layout/words.js';
import type { IdBatch } from './batch.js';

const counterMs = 60_000;
// Further ahead than a clock that is merely fast.
const futureMs = 3_600_000;
const spreadsheetDigits = 15;
// Final zeros in all, which sound IDs have by chance once in 10,000 times.
const leastZeros = 4;
// About one sound ID in 256 is also how JavaScript prints a double.
const leastDoubles = 3;

export class Survey {
  count = 0;
  readonly #layout: Layout;
  readonly #tickField: WordField;
  #earliest = { tick: Number.POSITIVE_INFINITY, id: 0n };
  #latest = { tick: -1, id: 0n };
  /** The fewest zeros that an ID has after its fifteenth digit, while every ID has only zeros there. */
  #zeros = Number.POSITIVE_INFINITY;
  #allDoubles = true;

  constructor(layout: Layout) {
    this.#layout = layout;
    this.#tickField = fieldOf(layout, 'timestamp');
  }

  add({ count, ids, words }: IdBatch): void {
    this.count += count;
    let earliest = this.#earliest.tick;
    let latest = this.#latest.tick;
    let [earliestAt, latestAt] = [-1, -1];
    for (let index = 0; index < count; index++) {
      const tick = this.#tickField.read(words[2 * index + highWord], words[2 * index + lowWord]);
      if (tick < earliest) {
        earliest = tick;
        earliestAt = index;
      }
      if (tick > latest) {
        latest = tick;
        latestAt = index;
      }
    }
    if (earliestAt >= 0) this.#earliest = { tick: earliest, id: ids[earliestAt] };
    if (latestAt >= 0) this.#latest = { tick: latest, id: ids[latestAt] };
    for (let index = 0; index < count && (this.#zeros > 0 || this.#allDoubles); index++)
      this.#checkRounding(ids[index]);
  }

  /** The times of the earliest and the latest ID. */
  span(): { from: string; to: string } | undefined {
    if (this.count === 0) return undefined;
    return { from: isoOf(this.#msOf(this.#earliest.id)), to: isoOf(this.#msOf(this.#latest.id)) };
  }

  /** Writes each kind of doubt once. */
  warn(): void {
    if (this.count === 0) return;
    const doubts = [this.#rounding(), this.#counter(), this.#future()];
    for (const doubt of doubts) if (doubt) process.stderr.write(`flakepool: warning: ${doubt}\n`);
  }

  #msOf(id: bigint): number {
    return this.#layout.decode(id).timestamp;
  }

  #checkRounding(id: bigint): void {
    const text = id.toString();
    const tail = text.slice(spreadsheetDigits);
    this.#zeros = /^0*$/.test(tail) ? Math.min(this.#zeros, tail.length) : 0;
    this.#allDoubles &&= id >= 10n ** 17n && String(Number(id)) === text;
  }

  #rounding(): string | undefined {
    const lost = 'so the low digits are lost. Go back to the source, and keep the IDs as text.';
    if (this.#zeros * this.count >= leastZeros) {
      return `Every ID ends in ${'0'.repeat(this.#zeros)}, as after a spreadsheet, ${lost}`;
    }
    if (!this.#allDoubles || this.count < leastDoubles) return undefined;
    return `Every ID is rounded, as after JSON.parse or another floating-point number, ${lost}`;
  }

  #counter(): string | undefined {
    const { id } = this.#earliest;
    if (this.#msOf(id) - this.#layout.epoch >= counterMs) return undefined;
    return `${id} is within a minute of the epoch, so it is probably a plain counter and holds no time.`;
  }

  #future(): string | undefined {
    const { id } = this.#latest;
    const nowMs = Date.now();
    if (this.#msOf(id) <= nowMs + futureMs) return undefined;
    const others = Object.entries(layouts).flatMap(([name, layout]: [string, Layout]) => {
      const ms = layout.isId(id) ? layout.decode(id).timestamp : Number.NaN;
      // No ID is older than the first Snowflake.
      return ms <= nowMs && ms >= layouts.twitter.epoch ? [`--layout ${name} gives ${toSecond(ms)}`] : [];
    });
    const advice = others.length > 0 ? others.join(', and ') : 'Check --layout, --epoch and --format';
    return `${id} has the time ${toSecond(this.#msOf(id))}, which is in the future. ${advice}.`;
  }
}

function toSecond(ms: number): string {
  return isoOf(ms).replace(/\.\d+Z$/, 'Z');
}

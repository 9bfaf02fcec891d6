// Watches the IDs that a command reads, for their span of time and for signs that the result is not to be believed.
import { fieldOf } from '../../layout/decoder.js';
import { type Layout, layouts } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';
import { highWord, lowWord, type WordField } from '../../layout/words.js';
import type { IdBatch } from './batch.js';
import { type Damage, Rounding } from './rounding.js';

const counterMs = 60_000;
// Further ahead than a clock that is merely fast.
const futureMs = 3_600_000;

export class IdSurvey {
  count = 0;
  /** Of the present input, since one that is damaged may be among sound ones. */
  #rounding = new Rounding();
  readonly #layout: Layout;
  readonly #tickField: WordField;
  #earliest = { tick: Number.POSITIVE_INFINITY, id: 0n };
  #latest = { tick: -1, id: 0n };

  constructor(layout: Layout) {
    this.#layout = layout;
    this.#tickField = fieldOf(layout, 'timestamp');
  }

  add({ count, ids, words }: IdBatch): void {
    this.count += count;
    for (let index = 0; index < count; index++) {
      const tick = this.#tickField.read(words[2 * index + highWord], words[2 * index + lowWord]);
      if (tick < this.#earliest.tick) this.#earliest = { tick, id: ids[index] };
      if (tick > this.#latest.tick) this.#latest = { tick, id: ids[index] };
    }
    for (let index = 0; index < count && this.#rounding.isPossible; index++) this.#rounding.add(ids[index]);
  }

  /** The times of the earliest and the latest ID. */
  span(): (string | null)[] {
    return [this.#earliest, this.#latest].map(({ id }) => (this.count > 0 ? isoOf(this.#msOf(id)) : null));
  }

  /** Ends an input, and says whether its IDs have lost digits. */
  endInput(): Damage | undefined {
    const damage = this.#rounding.damage();
    this.#rounding = new Rounding();
    return damage;
  }

  warnings(): string[] {
    const found = this.count > 0 ? [this.#rounding.damage()?.message, this.#counter(), this.#future()] : [];
    return found.flatMap((warning) => (warning ? `warning: ${warning}` : []));
  }

  #msOf(id: bigint): number {
    return this.#layout.decode(id).timestamp;
  }

  #counter(): string | undefined {
    const { id } = this.#earliest;
    if (this.#msOf(id) - this.#layout.epoch >= counterMs) return undefined;
    return `${id} is within a minute of the epoch, so it is probably a plain counter and holds no time, unless stamp --clamp made it.`;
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

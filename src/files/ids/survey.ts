// Watches the IDs that a command reads, for their span of time and for signs that the result is not to be believed.
import { fieldOf } from '../../layout/decoder.js';
import { type Layout, layouts } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';
import { highWord, lowWord } from '../../layout/words.js';
import type { IdBatch } from './batch.js';
import { type Damage, Rounding } from './rounding.js';

const counterMs = 60_000;
// Further ahead than a clock that is merely fast.
const futureMs = 3_600_000;

export class IdSurvey {
  count = 0;
  /** Of the present input, since one that is damaged may be among sound ones. */
  #rounding = new Rounding();
  earliest = { ms: Number.POSITIVE_INFINITY, id: 0n };
  latest = { ms: Number.NEGATIVE_INFINITY, id: 0n };
  readonly #layout: Layout;

  constructor(layout: Layout) {
    this.#layout = layout;
  }

  add({ count, ids, words }: IdBatch): void {
    const { epoch, tickMs } = this.#layout;
    const tickField = fieldOf(this.#layout, 'timestamp');
    this.count += count;
    for (let index = 0; index < count; index++) {
      const ms = epoch + tickField.read(words[2 * index + highWord], words[2 * index + lowWord]) * tickMs;
      if (ms < this.earliest.ms) this.earliest = { ms, id: ids[index] };
      if (ms > this.latest.ms) this.latest = { ms, id: ids[index] };
    }
    for (let index = 0; index < count && this.#rounding.isPossible; index++) this.#rounding.add(ids[index]);
  }

  /** Ends an input, and says whether its IDs have lost digits. */
  endInput(): Damage | undefined {
    const damage = this.#rounding.damage();
    this.#rounding = new Rounding();
    return damage;
  }

  warnings(): string[] {
    const { earliest, latest } = this;
    const counter = `${earliest.id} is within a minute of the epoch, so it is probably a plain counter and holds no time, unless stamp --clamp made it.`;
    return [
      this.#rounding.damage()?.message,
      earliest.ms < this.#layout.epoch + counterMs && counter,
      latest.ms > Date.now() + futureMs && describeFuture(latest.id, latest.ms),
    ].flatMap((warning) => (warning ? `warning: ${warning}` : []));
  }
}

function describeFuture(id: bigint, idMs: number): string {
  const others = Object.entries(layouts).flatMap(([name, layout]: [string, Layout]) => {
    const ms = layout.isId(id) ? layout.decode(id).timestamp : Number.NaN;
    // No ID is older than the first Snowflake.
    return ms <= Date.now() && ms >= layouts.twitter.epoch ? [`--layout ${name} gives ${toSecond(ms)}`] : [];
  });
  const advice = others.length > 0 ? others.join(', and ') : 'Check --layout, --epoch and --format';
  return `${id} has the time ${toSecond(idMs)}, which is in the future. ${advice}.`;
}

function toSecond(ms: number): string {
  return isoOf(ms).replace(/\.\d+Z$/, 'Z');
}

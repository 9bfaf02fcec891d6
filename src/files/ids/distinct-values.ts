import { fieldOf } from '../../layout/decoder.js';
import type { Layout } from '../../layout/index.js';
import { highWord, lowWord, type WordField } from '../../layout/words.js';
import { WorkerIdSet } from '../../lease/worker-ids.js';
import type { IdBatch } from './batch.js';

const mostValues = 65_536;

/** The different values that IDs have in one field, such as their worker IDs. */
export class DistinctValues {
  readonly name: string;
  /** There were more than `mostValues`, and the later ones were not kept. */
  overflowed = false;
  readonly #field: WordField;
  readonly #values = new Set<number>();
  /** Recent values, each at its low bits: far quicker to ask than the set. */
  readonly #recent = new Float64Array(4096).fill(-1);

  constructor(layout: Layout, name: string) {
    this.name = name;
    this.#field = fieldOf(layout, name);
  }

  add({ count, words }: IdBatch): void {
    const recent = this.#recent;
    for (let index = 0; index < count; index++) {
      const value = this.#field.read(words[2 * index + highWord], words[2 * index + lowWord]);
      if (recent[value & 4095] === value) continue;
      recent[value & 4095] = value;
      if (this.#values.size < mostValues) this.#values.add(value);
      else this.overflowed ||= !this.#values.has(value);
    }
  }

  sorted(): number[] {
    return [...this.#values].sort((a, b) => a - b);
  }

  /** As in 0-3,8. */
  toString(): string {
    if (this.overflowed) return `more than ${mostValues} different values`;
    return String(WorkerIdSet.of([...this.#values]));
  }
}

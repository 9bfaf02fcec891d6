import { invalidOption, show } from '../checks.js';

/** Worker IDs as a list, `[0, 1, 8]`, or as ranges, `'0-3,8'`. */
export type WorkerIdList = string | readonly number[];

type Range = readonly [first: number, last: number];

const forms = "Write ranges such as '0-31' or '0-3,8', or in code a list such as [7].";

/** A set of worker IDs, kept as ranges because a layout may have billions. */
export class WorkerIdSet {
  readonly size: number;
  readonly highest: number;
  readonly #ranges: [first: number, last: number][] = [];

  /** `ranges` are ascending and do not overlap. */
  constructor(ranges: readonly Range[]) {
    for (const [first, last] of ranges) {
      const previous = this.#ranges.at(-1);
      if (previous?.[1] === first - 1) previous[1] = last;
      else this.#ranges.push([first, last]);
    }
    this.size = ranges.reduce((size, [first, last]) => size + last - first + 1, 0);
    this.highest = ranges.at(-1)?.[1] ?? -1;
  }

  /** Reads the option called `name`. */
  static parse(name: string, list: unknown): WorkerIdSet {
    const ranges = rangesIn(name, list).sort(([a], [b]) => a - b);
    if (ranges.length === 0) throw invalidOption(`${name} is empty. ${forms}`);
    const repeated = ranges.find(([first], index) => index > 0 && first <= ranges[index - 1][1]);
    if (repeated) throw invalidOption(`${name} has worker ID ${repeated[0]} twice. List it once.`);
    return new WorkerIdSet(ranges);
  }

  static of(workerIds: readonly number[]): WorkerIdSet {
    return new WorkerIdSet(workerIds.toSorted((a, b) => a - b).map((id) => [id, id]));
  }

  /** In ascending order. */
  members(): number[] {
    return this.#ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, rank) => first + rank));
  }

  /** Up to `limit` different members, in random order. */
  sample(limit: number, random: () => number): number[] {
    // A Fisher-Yates shuffle that stores only the places it has touched.
    const moved = new Map<number, number>();
    return Array.from({ length: Math.min(limit, this.size) }, (_, place) => {
      const other = place + Math.floor(random() * (this.size - place));
      const rank = moved.get(other) ?? other;
      moved.set(other, moved.get(place) ?? place);
      return this.#memberAt(rank);
    });
  }

  toString(): string {
    return this.#ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(',');
  }

  #memberAt(rank: number): number {
    let rest = rank;
    for (const [first, last] of this.#ranges) {
      if (first + rest <= last) return first + rest;
      rest -= last - first + 1;
    }
    return this.highest;
  }
}

function rangesIn(name: string, list: unknown): Range[] {
  if (Array.isArray(list)) {
    return Array.from(list, (id: unknown) => {
      if (typeof id === 'number' && Number.isSafeInteger(id) && id >= 0) return [id, id];
      throw invalidOption(`${name} holds ${show(id)}, and a worker ID is a whole number from 0 up. ${forms}`);
    });
  }
  if (typeof list !== 'string') throw invalidOption(`${name} cannot be ${show(list)}. ${forms}`);
  return list.split(',').map((part) => {
    const [, first, last = first] = /^\s*(\d{1,15})\s*(?:-\s*(\d{1,15})\s*)?$/.exec(part) ?? [];
    if (Number(first) <= Number(last)) return [Number(first), Number(last)];
    throw invalidOption(`${name} has ${show(part)}, which is neither a worker ID nor a rising range. ${forms}`);
  });
}

/** For messages: `'0-3,8'`, cut short if it is long. */
export function describeWorkerIds(ids: readonly number[] | WorkerIdSet): string {
  const text = String(Array.isArray(ids) ? WorkerIdSet.of(ids) : ids);
  return text.length > 60 ? `${text.slice(0, text.lastIndexOf(',', 60))},…` : text;
}

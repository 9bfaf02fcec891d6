/** Collects one reader's IDs as runs of consecutive values, and throws at the first that does not increase. */
export class Runs {
  /** Pairs of first and last ID. */
  list = [];
  count = 0;

  add(id) {
    this.#addRun(id, id);
  }

  addAll(ids) {
    // Comparing 32-bit halves keeps up with tens of millions of IDs; bigint arithmetic would not.
    const halves = new Uint32Array(ids.buffer, ids.byteOffset, 2 * ids.length);
    for (let start = 0, end = 1; start < ids.length; start = end++) {
      while (halves[2 * end] === halves[2 * end - 2] + 1 && halves[2 * end + 1] === halves[2 * end - 1]) end++;
      this.#addRun(ids[start], ids[end - 1]);
    }
  }

  #addRun(first, last) {
    const previous = this.list.at(-1);
    if (previous && first <= previous[1]) throw new Error(`${first} came after ${previous[1]}`);
    if (previous && first === previous[1] + 1n) previous[1] = last;
    else this.list.push([first, last]);
    this.count += Number(last - first) + 1;
  }
}

/** An ID that is in more than one of the lists of runs, or `undefined`. */
export function repeatedId(...lists) {
  const runs = lists.flat().sort(([a], [b]) => (a < b ? -1 : 1));
  return runs.find(([first], index) => index > 0 && first <= runs[index - 1][1])?.[0];
}

export const repeatsIn = (ids) => ids.length - new Set(ids).size;

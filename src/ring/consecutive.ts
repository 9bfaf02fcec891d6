/** How many of `most` increasing IDs, from `start` on, follow one another without a gap. At least one. */
export function consecutiveFrom(ids: BigUint64Array, start: number, most: number): number {
  let count = 1;
  for (let tooMany = most + 1; count + 1 < tooMany; ) {
    const middle = (count + tooMany) >>> 1;
    if (ids[start + middle - 1] - ids[start] === BigInt(middle - 1)) count = middle;
    else tooMany = middle;
  }
  return count;
}

/**
 * Writes `count` consecutive IDs.
 *
 * V8 adds bigints as machine words only between a load and a store: one that is carried round the loop is allocated
 * each time, which is four times slower. So each step reads its base back from the array. `| 0` keeps indexes whole.
 */
export function writeRun(ids: BigUint64Array, slot: number, count: number, first: bigint): void {
  if (count === 0) return;
  const last = (slot + count - 1) | 0;
  let at = slot | 0;
  ids[at] = first;
  for (; at + 8 <= last; at += 8) {
    const id = ids[at];
    ids[at + 1] = id + 1n;
    ids[at + 2] = id + 2n;
    ids[at + 3] = id + 3n;
    ids[at + 4] = id + 4n;
    ids[at + 5] = id + 5n;
    ids[at + 6] = id + 6n;
    ids[at + 7] = id + 7n;
    ids[at + 8] = id + 8n;
  }
  for (; at < last; at++) ids[at + 1] = ids[at] + 1n;
}

// IDs as runs, for whatever has no use for them one by one.

/** The `count` consecutive IDs from `first` on. */
export interface IdRun {
  first: bigint;
  count: number;
}

export const higherId = (one: bigint, other: bigint) => (one > other ? one : other);
export const lowerId = (one: bigint, other: bigint) => (one < other ? one : other);

/** The ID after the run's last. */
export const endOf = ({ first, count }: IdRun) => first + BigInt(count);

export function appendRun(runs: IdRun[], run: IdRun): void {
  const last = runs.at(-1);
  if (last && endOf(last) === run.first) last.count += run.count;
  else runs.push(run);
}

/** By bisection: how many of the indexes below `length` pass a test that fails for all after its first failure. */
export function countWhile(length: number, passes: (index: number) => boolean): number {
  let count = 0;
  for (let end = length; count < end; ) {
    const middle = (count + end) >>> 1;
    if (passes(middle)) count = middle + 1;
    else end = middle;
  }
  return count;
}

// IDs as runs, for callers that have no use for them one by one.

/** The `count` consecutive IDs from `first` on. */
export interface IdRun {
  first: bigint;
  count: number;
}

/** Where a call's IDs go: written out from an offset, or appended as runs. */
export type Target = BigUint64Array | IdRun[];

export function appendRun(runs: IdRun[], first: bigint, count: number): void {
  const last = runs.at(-1);
  if (last && last.first + BigInt(last.count) === first) last.count += count;
  else runs.push({ first, count });
}

export const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);

/** By nearest rank, so always a value that was observed. */
export function percentile(values: ArrayLike<number>, share: number): number {
  return Float64Array.from(values).sort()[Math.max(Math.ceil(share * values.length) - 1, 0)];
}

export const median = (values: ArrayLike<number>) => percentile(values, 0.5);

export const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);

export const mean = (values: readonly number[]) => sum(values) / values.length;

/** By nearest rank, so always a value that was observed. */
export function percentile(values: ArrayLike<number>, share: number): number {
  return Float64Array.from(values).sort()[Math.max(Math.ceil(share * values.length) - 1, 0)];
}

export const median = (values: ArrayLike<number>) => percentile(values, 0.5);

/** The sample standard deviation as a share of the mean. */
export function spreadOf(values: readonly number[]): number {
  const middle = mean(values);
  return Math.sqrt(sum(values.map((value) => (value - middle) ** 2)) / Math.max(values.length - 1, 1)) / middle;
}

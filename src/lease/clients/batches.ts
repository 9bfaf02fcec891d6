/** Some stores make a call for each record, and a request has a time limit. */
const mostInOneWrite = 32;

/** Splits what is to be written into requests. */
export function batchesOf<Item>(items: readonly Item[]): Item[][] {
  const length = Math.ceil(items.length / mostInOneWrite);
  return Array.from({ length }, (_, index) => items.slice(index * mostInOneWrite, (index + 1) * mostInOneWrite));
}

import { PassingFailure, reasonOf, refused } from './store-errors.js';

/** What to do about a failure whose code and message match. `passing` is for one that asking again may mend. */
export type Advice = readonly [pattern: RegExp, wayOut: string, outlook?: 'passing'];

/** A client's error as the holder is to hear of it: without its properties, which can hold the password. */
export function withAdvice(storeName: string, advice: readonly Advice[], error: unknown): Error {
  const text = `${Object(error).code ?? ''} ${reasonOf(error)}`;
  const [, wayOut, outlook] = advice.find(([pattern]) => pattern.test(text)) ?? [];
  if (!wayOut) return new Error(reasonOf(error));
  return outlook ? new PassingFailure(error, wayOut) : refused(storeName, error, wayOut);
}

// How every store turns its client's errors into words that say what to do.
import { FlakepoolError } from '../../errors.js';
import { PassingFailure, reasonOf, refused } from '../protocol/store-errors.js';

/** What to do about a failure whose code and message match. `passing` is for one that asking again may mend. */
export type Advice = readonly [pattern: RegExp, wayOut: string, outlook?: 'passing'];

/**
 * A client's error as the holder is to hear of it: without its properties, which can hold the password. Patterns are
 * tried in order on `CODE MESSAGE`, or on the message alone where there is no code.
 */
export function withAdvice(storeName: string, advice: readonly Advice[], error: unknown): Error {
  if (error instanceof FlakepoolError) return error;
  const [, wayOut, outlook] = adviceFor(advice, error) ?? [];
  if (!wayOut) return new Error(reasonOf(error));
  return outlook ? new PassingFailure(error, wayOut) : refused(storeName, error, wayOut);
}

export function adviceFor(advice: readonly Advice[], error: unknown): Advice | undefined {
  const text = `${Object(error).code ?? ''} ${reasonOf(error)}`.trimStart();
  return advice.find(([pattern]) => pattern.test(text));
}

/** For a request that has timed out in the queue of its client's pool, such as a 'pg.Pool'. */
export function clientPoolExhausted(kind: string): Error {
  return new PassingFailure(
    `every connection of its ${kind} is in use, so the request was never sent`,
    `Give the lease a ${kind} of its own: transactions that wait for IDs keep a shared one from renewing.`,
  );
}

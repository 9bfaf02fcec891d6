// Offers requests on a timetable that takes no notice of the answers. A loop that waited for each answer would ask
// less of a slow generator, and so hide the very delays that it should measure.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { FlakepoolError } from 'flakepool';

export const idsPerRequest = 1024;

export type Serve = () => Promise<BigUint64Array>;

export interface Answer {
  /** From when the request was due, not from when it was made. */
  latencyMs: number;
  clockMs: number;
  /** How many answers had come before this request was made. */
  madeAfter: number;
}

export interface Outcome {
  /** In the order that they came. Refusals are left out. */
  answers: Answer[];
  /** `idsPerRequest` for each answer. */
  ids: BigUint64Array;
  requests: number;
  /** Until the last answer, or the end of the timetable if that is later. */
  elapsedMs: number;
}

const neverChanges = new Int32Array(new SharedArrayBuffer(4));

export const isRefusal = (error: unknown) => error instanceof FlakepoolError && error.code === 'ERR_SEQUENCE_EXHAUSTED';

/** Sets memory aside, and gives the function that makes the offer. */
export function prepareOffer(serve: Serve, idsPerSecond: number, durationMs: number): () => Promise<Outcome> {
  const gapMs = (1000 * idsPerRequest) / idsPerSecond;
  const requests = Math.ceil(durationMs / gapMs);
  const ids = new BigUint64Array(requests * idsPerRequest).fill(1n);
  const answers: Answer[] = [];
  const failures: unknown[] = [];

  async function request(dueMs: number): Promise<void> {
    const madeAfter = answers.length;
    try {
      ids.set(await serve(), answers.length * idsPerRequest);
      answers.push({ latencyMs: performance.now() - dueMs, clockMs: Date.now(), madeAfter });
    } catch (error) {
      if (!isRefusal(error)) failures.push(error);
    }
  }

  return async () => {
    const startedMs = performance.now();
    const made: Promise<void>[] = [];
    const nextDueMs = () => startedMs + made.length * gapMs;
    while (made.length < requests) {
      // Timers are too coarse: they would bunch a tick's requests together. Spinning would spoil the CPU figure.
      Atomics.wait(neverChanges, 0, 0, Math.max(nextDueMs() - performance.now(), 0));
      const nowMs = performance.now();
      while (made.length < requests && nextDueMs() <= nowMs) made.push(request(nextDueMs()));
      await nextTurn();
    }
    await Promise.all(made);
    if (failures.length > 0) throw failures[0];
    const elapsedMs = Math.max(performance.now() - startedMs, requests * gapMs);
    return { answers, ids: ids.subarray(0, answers.length * idsPerRequest), requests, elapsedMs };
  };
}

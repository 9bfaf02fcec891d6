// Waiting, by means that a test runner's fake timers do not replace. A faked `setTimeout` would stop renewals.
import { scheduler } from 'node:timers/promises';
import type { MessageChannel } from 'node:worker_threads';
import { monotonicMs } from './time.js';

/** Resolves once timers and I/O have had a turn. */
export function nextTurn(): Promise<void> {
  return scheduler.yield();
}

/** A sleep that can be cut short. It does not keep the process alive. */
export class Alarm {
  readonly #word = new Int32Array(new SharedArrayBuffer(4));

  async sleep(ms: number): Promise<void> {
    await Atomics.waitAsync(this.#word, 0, 0, ms).value;
  }

  /** Ends the sleeps in progress. */
  ring(): void {
    Atomics.notify(this.#word, 0);
  }
}

// Both ports are kept, as Bun closes a channel that has lost one.
let anchor: MessageChannel | undefined;
const ignore = () => {};
let holds = 0;

/** Keeps the process alive until `work` settles, which a pending `Atomics.waitAsync` does not do. */
export async function keepAlive<Result>(work: Promise<Result>): Promise<Result> {
  anchor ??= new (process.getBuiltinModule('node:worker_threads').MessageChannel)();
  // Deno counts a port only while it has a listener.
  if (holds++ === 0) anchor.port1.on('message', ignore).ref();
  try {
    return await work;
  } finally {
    if (--holds === 0) anchor.port1.off('message', ignore).unref();
  }
}

/** A waiting call looks again every few milliseconds, so a gap this long means that its thread did not run. */
export const shortestFreezeMs = 250;

/**
 * The limit on a caller's wait. It runs in real time, however busy the thread is. Only the longest freeze is excused:
 * after it the call has one more try, for the time that it had left, since a lease may have to be renewed first.
 */
export class TimeLimit {
  readonly #limitMs: number;
  #startMs = monotonicMs();
  #readAtMs = this.#startMs;
  #frozenMs = 0;

  constructor(limitMs: number) {
    this.#limitMs = limitMs;
  }

  restart(): void {
    this.#startMs = this.#readAtMs = monotonicMs();
    this.#frozenMs = 0;
  }

  /** For a limit that is not read at every wait, `ranAtMs` is when its thread was last seen to run. */
  leftMs(ranAtMs = 0): number {
    const nowMs = monotonicMs();
    const gapMs = nowMs - Math.max(this.#readAtMs, ranAtMs);
    if (gapMs >= shortestFreezeMs) this.#frozenMs = Math.max(this.#frozenMs, gapMs);
    this.#readAtMs = nowMs;
    return this.#startMs + this.#limitMs + this.#frozenMs - nowMs;
  }
}

/** How often `within` reads the clock. */
export const pollMs = 100;

/**
 * What `work` gives, or `undefined` after `limitMs`. Time for which the event loop is blocked is not the work's fault,
 * and hardly counts. `onPoll` is told how long it has waited, every so often.
 */
export async function within<Result extends object>(
  limitMs: number,
  work: Promise<Result>,
  onPoll?: (waitedMs: number) => void,
): Promise<Result | undefined> {
  const alarm = new Alarm();
  try {
    for (let waitedMs = 0; waitedMs < limitMs; ) {
      const startMs = monotonicMs();
      onPoll?.(waitedMs);
      const result = await Promise.race([work, alarm.sleep(pollMs)]);
      if (result) return result;
      waitedMs += Math.min(monotonicMs() - startMs, shortestFreezeMs);
    }
    return undefined;
  } finally {
    alarm.ring();
  }
}

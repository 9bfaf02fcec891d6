// Serves one reader's async calls in rotation, so that a long `take` starves no other call.
import { keepAlive, Stopwatch } from '../time.js';
import { largestDraw, type Tap } from './tap.js';
import { turnOver } from './turns.js';

interface Call {
  readonly target: BigUint64Array;
  filled: number;
  /** On the queue's stopwatch. A call that gets IDs goes to the back with a new one, so the first is the earliest. */
  deadlineMs: number;
  resolve(): void;
  reject(reason: unknown): void;
}

const smallestShare = 64;

export class CallQueue {
  readonly #tap: Tap;
  readonly #timeoutMs: number;
  readonly #stopwatch = new Stopwatch();
  /** A set keeps its order and lets an aborted call leave from the middle. */
  readonly #calls = new Set<Call>();
  #serving = false;

  constructor(tap: Tap, timeoutMs: number) {
    this.#tap = tap;
    this.#timeoutMs = timeoutMs;
  }

  /** One ID, if that needs no waiting and passes no other call. */
  nextAtOnce(): bigint | undefined {
    return this.#calls.size > 0 || turnOver() ? undefined : this.#tap.tryNext();
  }

  async fill(target: BigUint64Array, signal: AbortSignal | undefined): Promise<void> {
    signal?.throwIfAborted();
    this.#tap.checkOpen();
    const atOnce = this.#calls.size === 0 && !turnOver();
    const filled = atOnce && target.length > 0 ? this.#tap.draw(target, 0, target.length, false) : 0;
    if (atOnce && filled === target.length) return;

    let abort = () => {};
    try {
      await new Promise<void>((resolve, reject) => {
        const call = { target, filled, deadlineMs: this.#newDeadlineMs(), resolve, reject };
        abort = () => {
          this.#calls.delete(call);
          reject(signal?.reason);
        };
        signal?.addEventListener('abort', abort);
        this.#calls.add(call);
        if (!this.#serving) void keepAlive(this.#serve());
      });
    } finally {
      signal?.removeEventListener('abort', abort);
    }
  }

  async #serve(): Promise<void> {
    this.#serving = true;
    // One iterator throughout: it reaches the calls added later, and a new one would step over every deleted entry.
    for (const call of this.#calls) {
      try {
        // A new turn is good for one share even if another reader's queue has used it up already.
        const turn = turnOver();
        if (turn) await turn;
        while (this.#calls.has(call)) {
          const wait = this.#serveOnce(call);
          if (!wait) break;
          await wait;
        }
      } catch (error) {
        this.#calls.delete(call);
        call.reject(error);
      }
    }
    this.#serving = false;
  }

  /** Gives the call its share and moves it out or to the back, or else gives a promise to wait for. */
  #serveOnce(call: Call): Promise<void> | undefined {
    const share = Math.max(Math.floor(largestDraw / this.#calls.size), smallestShare);
    const wanted = Math.min(call.target.length - call.filled, share);
    const count = wanted > 0 ? this.#tap.draw(call.target, call.filled, wanted, false) : 0;
    if (count === 0 && wanted > 0) {
      const leftMs = call.deadlineMs - this.#stopwatch.elapsedMs();
      if (leftMs <= 0) throw this.#tap.timeout();
      return this.#tap.wait(leftMs);
    }
    call.filled += count;
    this.#calls.delete(call);
    if (call.filled === call.target.length) {
      call.resolve();
    } else {
      call.deadlineMs = this.#newDeadlineMs();
      this.#calls.add(call);
    }
    return undefined;
  }

  #newDeadlineMs(): number {
    return this.#stopwatch.elapsedMs() + this.#timeoutMs;
  }
}

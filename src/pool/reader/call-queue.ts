// Serves one reader's async calls in rotation, so that a long `take` starves no other call.

import { onAbort } from '../../abort.js';
import { runLengthOf } from '../../sequence/sequencer.js';
import { monotonicMs } from '../../time.js';
import { keepAlive } from '../../waiting.js';
import type { Settings } from '../memory/control.js';
import { type IdCache, largestDraw } from './cache.js';
import { turnOver } from './event-loop-share.js';

interface Call {
  readonly target: BigUint64Array;
  filled: number;
  /** On the queue's count of time waited. Apart from the call being served, the queue is in the order of these. */
  deadlineMs: number;
  resolve(): void;
  reject(reason: unknown): void;
}

/** At the ceiling, how long one call may keep the others waiting. */
const longestShareMs = 4;
/** A look at the time costs as much as several calls for one ID, so this many go by between two. */
const quickCallsPerLook = 256;

export class CallQueue {
  readonly #cache: IdCache;
  readonly #timeoutMs: number;
  readonly #ceilingPerMs: number;
  /** Only time spent asleep for want of IDs counts against a call: not time for which the thread was busy. */
  #waitedMs = 0;
  /** A set keeps its order and lets an aborted call leave from the middle. */
  readonly #calls = new Set<Call>();
  /** How many IDs those calls still want. */
  #backlog = 0;
  #serving = false;

  constructor(cache: IdCache, { timeoutMs, workerCount, geometry }: Settings) {
    this.#cache = cache;
    this.#timeoutMs = timeoutMs;
    this.#ceilingPerMs = (workerCount * runLengthOf(geometry)) / geometry.tickMs;
  }

  /** One ID, if that needs no waiting and passes no other call. */
  nextAtOnce(): bigint | undefined {
    return this.#mayDrawAtOnce() ? this.#cache.tryNext() : undefined;
  }

  /** Gives a promise only if the call has to wait. It may throw. */
  fill(target: BigUint64Array, signal: AbortSignal | undefined): Promise<void> | undefined {
    signal?.throwIfAborted();
    const atOnce = this.#mayDrawAtOnce();
    this.#cache.checkOpen();
    const backlog = target.length;
    const filled = atOnce && backlog > 0 ? this.#cache.draw(target, 0, backlog, { blocking: false, backlog }) : 0;
    return atOnce && filled === target.length ? undefined : this.#enqueue(target, filled, signal);
  }

  #mayDrawAtOnce(): boolean {
    const atOnce = this.#calls.size === 0 && !turnOver() && !this.#cache.overdueRenewal();
    this.#cache.allowQuickCalls(atOnce ? quickCallsPerLook : 0);
    return atOnce;
  }

  async #enqueue(target: BigUint64Array, filled: number, signal: AbortSignal | undefined): Promise<void> {
    this.#cache.allowQuickCalls(0);
    let stopListening = () => {};
    try {
      await new Promise<void>((resolve, reject) => {
        const call = { target, filled, deadlineMs: this.#newDeadlineMs(), resolve, reject };
        this.#calls.add(call);
        this.#backlog += target.length - filled;
        stopListening = onAbort(signal, () => this.#fail(call, signal?.reason));
        if (!this.#serving) void keepAlive(this.#serve());
      });
    } finally {
      stopListening();
    }
  }

  async #serve(): Promise<void> {
    this.#serving = true;
    // One iterator throughout: it reaches the calls added later, and a new one would step over every deleted entry.
    for (const call of this.#calls) {
      const shareEnd = Math.min(call.filled + this.#share(), call.target.length);
      try {
        do {
          // A new turn is good for one draw even if another reader's queue has used it up already.
          const turn = turnOver();
          if (turn) await turn;
          const renewal = this.#cache.overdueRenewal();
          if (renewal) await renewal;
          while (this.#calls.has(call) && !this.#draw(call, shareEnd)) await this.#wait(call);
        } while (this.#calls.has(call) && call.filled < shareEnd);
      } catch (error) {
        this.#fail(call, error);
      }
      if (!this.#calls.delete(call)) continue;
      if (call.filled === call.target.length) call.resolve();
      else this.#calls.add(call);
    }
    this.#serving = false;
  }

  /**
   * How many IDs a call gets before the next has its turn. Small calls are served whole and in order, since splitting
   * them would make all finish last. The share shrinks only when a round would come near the time limit.
   */
  #share(): number {
    const shareMs = Math.min(longestShareMs, (0.75 * this.#timeoutMs) / this.#calls.size);
    return Math.min(Math.ceil(shareMs * this.#ceilingPerMs), largestDraw);
  }

  /** False if the call has to wait. */
  #draw(call: Call, shareEnd: number): boolean {
    if (call.filled === shareEnd) return true;
    const count = this.#cache.draw(call.target, call.filled, shareEnd - call.filled, {
      blocking: false,
      backlog: this.#backlog,
    });
    if (count === 0) return false;
    call.filled += count;
    call.deadlineMs = this.#newDeadlineMs();
    this.#backlog -= count;
    return true;
  }

  /** Fails the calls that have waited too long, and waits for IDs on behalf of the rest. */
  async #wait(served: Call): Promise<void> {
    let deadlineMs = Number.POSITIVE_INFINITY;
    for (const call of this.#calls) {
      if (call.deadlineMs <= this.#waitedMs) {
        this.#fail(call, this.#cache.timeout());
      } else {
        deadlineMs = Math.min(deadlineMs, call.deadlineMs);
        if (call !== served) break;
      }
    }
    if (!this.#calls.has(served)) return;
    const startMs = monotonicMs();
    const askedMs = await this.#cache.wait(deadlineMs - this.#waitedMs);
    this.#waitedMs += Math.min(monotonicMs() - startMs, askedMs + 1);
  }

  #fail(call: Call, reason: unknown): void {
    if (this.#calls.delete(call)) this.#backlog -= call.target.length - call.filled;
    call.reject(reason);
  }

  #newDeadlineMs(): number {
    return this.#waitedMs + this.#timeoutMs;
  }
}

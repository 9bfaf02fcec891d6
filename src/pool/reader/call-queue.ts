// Serves one reader's async calls in rotation, so that a long `take` starves no other call.

import { onAbort } from '../../abort.js';
import { keepAlive } from '../../waiting.js';
import { turnOver } from './event-loop-share.js';
import type { Need } from './need.js';
import type { Target } from './runs.js';
import { largestDraw, type Supply } from './supply.js';

interface Call {
  readonly target: Target;
  readonly count: number;
  readonly beganMs: number;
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

const one: Need = { blocking: false, backlog: 1 };

export class CallQueue {
  readonly #supply: Supply;
  readonly #timeoutMs: number;
  /** Only time spent asleep for want of IDs counts against a call: not time for which the thread was busy. */
  #waitedMs = 0;
  /** A set keeps its order and lets an aborted call leave from the middle. */
  readonly #calls = new Set<Call>();
  /** How many IDs those calls still want. */
  #backlog = 0;
  #serving = false;
  /** For IDs, since the queue was last empty. */
  #hasWaited = false;
  #quickCalls = 0;
  #quickBeat = 0;

  constructor(supply: Supply) {
    this.#supply = supply;
    this.#timeoutMs = supply.control.settings.timeoutMs;
  }

  /** Whether a call may be served without a thought for the event loop, as long as the cache can serve it. */
  isQuick(countsAs: number): boolean {
    this.#quickCalls -= countsAs;
    return this.#quickCalls > 0 && this.#quickBeat === this.#supply.freshness.trustedBeat;
  }

  /** One ID, if that needs no waiting and passes no other call. */
  nextAtOnce(): bigint | undefined {
    return this.#mayDrawAtOnce() && this.#supply.stockSingle(one) ? this.#supply.cache.takeSingle() : undefined;
  }

  /** Gives a promise only if the call has to wait. It may throw. */
  fill(target: Target, count: number, signal: AbortSignal | undefined): Promise<void> | undefined {
    signal?.throwIfAborted();
    const atOnce = this.#mayDrawAtOnce();
    this.#supply.checkOpen();
    const need = { blocking: false, backlog: count, asRuns: Array.isArray(target) };
    const filled = atOnce && count > 0 ? this.#supply.draw(target, 0, count, need) : 0;
    return atOnce && filled === count ? undefined : this.#enqueue(target, count, filled, signal);
  }

  #mayDrawAtOnce(): boolean {
    const { freshness } = this.#supply;
    const atOnce = this.#calls.size === 0 && !turnOver() && !this.#supply.overdueRenewal();
    // They last until the next beat. With no beat to end them, a caller that slowed down would keep timers waiting.
    this.#quickCalls = atOnce && freshness.trustsBeat() ? quickCallsPerLook : 0;
    this.#quickBeat = freshness.trustedBeat;
    return atOnce;
  }

  async #enqueue(target: Target, count: number, filled: number, signal: AbortSignal | undefined): Promise<void> {
    this.#quickCalls = 0;
    const beganMs = this.#supply.control.nowMs();
    let stopListening = () => {};
    try {
      await new Promise<void>((resolve, reject) => {
        const call = { target, count, beganMs, filled, deadlineMs: this.#newDeadlineMs(), resolve, reject };
        this.#calls.add(call);
        this.#backlog += count - filled;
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
      const shareEnd = Math.min(call.filled + this.#shareOf(call), call.count);
      try {
        do {
          // A new turn is good for one draw even if another reader's queue has used it up already.
          const turn = turnOver();
          if (turn) await turn;
          const renewal = this.#supply.overdueRenewal();
          if (renewal) await renewal;
          while (this.#calls.has(call) && !this.#draw(call, shareEnd)) await this.#wait(call);
        } while (this.#calls.has(call) && call.filled < shareEnd);
      } catch (error) {
        this.#fail(call, error);
      }
      if (!this.#calls.delete(call)) continue;
      if (call.filled === call.count) call.resolve();
      else this.#calls.add(call);
    }
    this.#serving = this.#hasWaited = false;
  }

  /**
   * How many IDs a call gets before the next has its turn. Small calls are served whole and in order, since splitting
   * them would make all finish last. The share shrinks only when a round would come near the time limit.
   */
  #shareOf({ target }: Call): number {
    const shareMs = Math.min(longestShareMs, (0.75 * this.#timeoutMs) / this.#calls.size);
    const share = Math.ceil(shareMs * this.#supply.control.ceilingPerMs());
    return Array.isArray(target) ? share : Math.min(share, largestDraw);
  }

  /** False if the call has to wait. */
  #draw(call: Call, shareEnd: number): boolean {
    if (call.filled === shareEnd) return true;
    const count = this.#supply.draw(call.target, call.filled, shareEnd - call.filled, {
      blocking: false,
      backlog: this.#backlog,
      asRuns: Array.isArray(call.target),
      waitingSinceMs: this.#hasWaited ? call.beganMs : undefined,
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
        this.#fail(call, this.#supply.waits.timeout());
      } else {
        deadlineMs = Math.min(deadlineMs, call.deadlineMs);
        if (call !== served) break;
      }
    }
    if (!this.#calls.has(served)) return;
    this.#hasWaited = true;
    const waitedMs = await this.#supply.waits.sleep(deadlineMs - this.#waitedMs);
    this.#waitedMs += waitedMs;
  }

  #fail(call: Call, reason: unknown): void {
    if (this.#calls.delete(call)) this.#backlog -= call.count - call.filled;
    call.reject(reason);
  }

  #newDeadlineMs(): number {
    return this.#waitedMs + this.#timeoutMs;
  }
}

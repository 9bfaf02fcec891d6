// Serves one reader's async calls in rotation, so that a long `take` starves no other call.

import { onAbort } from '../../abort.js';
import { monotonicMs } from '../../time.js';
import { Alarm, keepAlive, shortestFreezeMs, TimeLimit } from '../../waiting.js';
import { gaveUp } from '../errors.js';
import { turnOver } from './event-loop-share.js';
import { longestWaitMs, type Need, type Wait } from './merger.js';
import type { Target } from './slice-source.js';
import { largestDraw, type Supply } from './supply.js';

interface Call {
  readonly target: Target;
  readonly count: number;
  filled: number;
  /** Restarts when the call gets IDs. Apart from the call being served, the queue is in the order that these end. */
  readonly limit: TimeLimit;
  resolve(): void;
  reject(reason: unknown): void;
}

/** At the ceiling, how long one call may keep the others waiting. */
const longestShareMs = 4;

const one: Need = { blocking: false, backlog: 1 };
const timer = new Alarm();

export class CallQueue {
  readonly #supply: Supply;
  readonly #timeoutMs: number;
  /** When the queue last read a call's limit. */
  #ranAtMs = 0;
  /** A set keeps its order and lets an aborted call leave from the middle. */
  readonly #calls = new Set<Call>();
  /** How many IDs those calls still want. */
  #backlog = 0;
  #serving = false;
  /** A look at the time costs as much as several calls for one ID, so there is one for each beat and each refill. */
  #quickBeat: number | undefined;

  constructor(supply: Supply) {
    this.#supply = supply;
    this.#timeoutMs = supply.control.settings.timeoutMs;
  }

  /** Whether a call may be served without a thought for the event loop, as long as the cache can serve it. */
  isQuick(): boolean {
    return this.#quickBeat === this.#supply.lookout.trustedBeat;
  }

  /** One ID, if that needs no waiting and passes no other call. */
  nextAtOnce(): bigint | undefined {
    return this.#mayDrawAtOnce() && !this.#supply.stockSingle(one) ? this.#supply.cache.takeSingle() : undefined;
  }

  /** Gives a promise only if the call has to wait. It may throw. */
  fill(target: Target, count: number, signal: AbortSignal | undefined): Promise<void> | undefined {
    signal?.throwIfAborted();
    const atOnce = this.#mayDrawAtOnce();
    // A call for no IDs would not find out by drawing.
    this.#supply.control.checkOpen();
    const drawn = atOnce && count > 0 ? this.#supply.draw(target, 0, count, { blocking: false, backlog: count }) : 0;
    const filled = typeof drawn === 'number' ? drawn : 0;
    return atOnce && filled === count ? undefined : this.#enqueue(target, count, filled, signal);
  }

  #mayDrawAtOnce(): boolean {
    const { lookout } = this.#supply;
    const atOnce = this.#calls.size === 0 && !turnOver() && !this.#supply.overdueRenewal();
    // With no beat to end the quick calls, a caller that slowed down would keep timers waiting.
    this.#quickBeat = atOnce && lookout.trustsBeat() ? lookout.trustedBeat : undefined;
    return atOnce;
  }

  async #enqueue(target: Target, count: number, filled: number, signal: AbortSignal | undefined): Promise<void> {
    this.#quickBeat = undefined;
    let stopListening = () => {};
    try {
      await new Promise<void>((resolve, reject) => {
        const call = { target, count, filled, limit: new TimeLimit(this.#timeoutMs), resolve, reject };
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
          if (renewal) await this.#awaitRenewal(call, renewal);
          for (let wait = this.#draw(call, shareEnd); wait; wait = this.#draw(call, shareEnd))
            await this.#wait(call, wait);
        } while (this.#calls.has(call) && call.filled < shareEnd);
      } catch (error) {
        this.#fail(call, error);
      }
      if (!this.#calls.delete(call)) continue;
      if (call.filled === call.count) call.resolve();
      else this.#calls.add(call);
    }
    this.#serving = false;
    this.#supply.leaveLine();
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

  #draw(call: Call, shareEnd: number): Wait | undefined {
    if (call.filled === shareEnd || !this.#calls.has(call)) return undefined;
    const need = { blocking: false, backlog: this.#backlog };
    const drawn = this.#supply.draw(call.target, call.filled, shareEnd - call.filled, need);
    if (typeof drawn !== 'number') return drawn;
    call.filled += drawn;
    call.limit.restart();
    this.#backlog -= drawn;
    return undefined;
  }

  /** Fails the calls that have waited too long, and waits for IDs on behalf of the rest. */
  async #wait(served: Call, wait: Wait): Promise<void> {
    const { control } = this.#supply;
    let sleepMs = wait.ms;
    for (const call of this.#calls) {
      const leftMs = this.#leftMs(call);
      if (leftMs <= 0) this.#fail(call, gaveUp(control, wait.tick, this.#timeoutMs));
      else sleepMs = Math.min(sleepMs, leftMs);
      // The first with time left speaks for those behind it.
      if (leftMs > 0 && call !== served) break;
    }
    if (!this.#calls.has(served)) return;
    control.waits.add(1);
    await control.news.sleep(wait.news, sleepMs);
  }

  /** In short sleeps, since a long one would pass for a freeze. */
  async #awaitRenewal(call: Call, renewal: Promise<void>): Promise<void> {
    const ended = renewal.then(() => true);
    for (let leftMs = this.#leftMs(call); leftMs > 0 && this.#calls.has(call); leftMs = this.#leftMs(call)) {
      if (await Promise.race([ended, timer.sleep(Math.ceil(Math.min(leftMs, longestWaitMs)))])) return;
    }
  }

  /** Every call has to hear of a freeze, also those whose limits are not read at each wait. */
  #leftMs({ limit }: Call): number {
    const ranAtMs = this.#ranAtMs;
    this.#ranAtMs = monotonicMs();
    if (this.#ranAtMs - ranAtMs >= shortestFreezeMs) for (const call of this.#calls) call.limit.leftMs(ranAtMs);
    return limit.leftMs(ranAtMs);
  }

  #fail(call: Call, reason: unknown): void {
    if (this.#calls.delete(call)) this.#backlog -= call.count - call.filled;
    call.reject(reason);
  }
}

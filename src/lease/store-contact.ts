// The one way to ask a store: how long to wait for it, when to ask again, and when to give up.
//
// The protocol allows any request to be repeated. A holder never gives up: it reports each trouble and goes on. A job,
// which is a backfill or an operator's command, throws.
import { invalidOption } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import { quarantined, type Trouble } from './holder-errors.js';
import type { LeaseReply, LeaseRequest } from './protocol.js';
import type { Steps } from './steps.js';
import { refused, unreachable } from './store-errors.js';

export interface ContactSetup {
  readonly storeName: string;
  readonly ttlMs: number;
  readonly clock: { monotonicMs(): number };
  warn(warning: FlakepoolError): void;
  /** Only a holder has this. */
  report?(trouble: Trouble): void;
}

/** For how long a job bears with a store that fails. */
export const patienceMs = 5000;
export const longestPauseMs = 1000;
const shortestPauseMs = 10;

/** How long a holder waits for one reply: a renewal that is lost should leave time for another. */
export const holderRequestLimitMs = (ttlMs: number) => Math.min(Math.max(ttlMs / 3, 2000), patienceMs);

export class StoreContact {
  readonly #setup: ContactSetup;
  /** How many requests in a row have failed. */
  #failures = 0;
  #firstAskedAtMs = 0;
  #quarantineEndMs: number | undefined;

  constructor(setup: ContactSetup) {
    this.#setup = setup;
  }

  *ask(request: LeaseRequest): Steps<LeaseReply> {
    return this.#heed(yield* this.insist<LeaseRequest, LeaseReply>(request));
  }

  /** For a request that goes out of date. After a failure it pauses and gives nothing. */
  *askOnce(request: LeaseRequest): Steps<LeaseReply | undefined> {
    const reply = yield* this.#attempt<LeaseRequest, LeaseReply>(request);
    return reply && this.#heed(reply);
  }

  /** Repeats any call of the store until it is answered. */
  *insist<Request, Reply>(request: Request): Steps<Reply, Request, Reply> {
    for (;;) {
      const reply = yield* this.#attempt<Request, Reply>(request);
      if (reply) return reply;
    }
  }

  /** Waits for a part of a quarantine, during which the pools that are running write their records back. */
  *sitOut({ quarantinedForMs = 0, lossSign }: LeaseReply): Steps<void> {
    const { storeName, clock, report } = this.#setup;
    this.#quarantineEndMs ??= clock.monotonicMs() + quarantinedForMs;
    if (report) report({ error: quarantined(storeName, quarantinedForMs, lossSign), outlook: 'waiting' });
    else if (clock.monotonicMs() > this.#quarantineEndMs + patienceMs) throw keepsLosingWrites(storeName);
    yield* this.pause(Math.min(quarantinedForMs, longestPauseMs));
  }

  *pause(ms: number): Steps<void, never, unknown> {
    const { clock } = this.#setup;
    const endMs = clock.monotonicMs() + ms;
    for (let waitMs = ms; waitMs > 0; waitMs = endMs - clock.monotonicMs()) yield { waitMs, retries: true };
  }

  backoffMs(attempt: number): number {
    return Math.min(shortestPauseMs * 2 ** attempt, this.#setup.ttlMs / 20 + shortestPauseMs, longestPauseMs);
  }

  *#attempt<Request, Reply>(request: Request): Steps<Reply | undefined, Request, Reply> {
    const { storeName, clock, report } = this.#setup;
    if (this.#failures === 0) this.#firstAskedAtMs = clock.monotonicMs();
    const outcome = yield { request };
    if (outcome && 'reply' in outcome) {
      this.#failures = 0;
      return outcome.reply;
    }
    const failure = outcome?.error;
    const isLasting = failure instanceof FlakepoolError;
    const error = isLasting ? failure : unreachable(storeName, failure);
    if (report) report({ error, outlook: isLasting ? 'lasting' : 'passing' });
    else if (isLasting || clock.monotonicMs() >= this.#firstAskedAtMs + patienceMs) throw error;
    yield* this.pause(this.backoffMs(this.#failures++));
    return undefined;
  }

  #heed(reply: LeaseReply): LeaseReply {
    for (const caution of reply.cautions ?? []) this.#setup.warn(invalidOption(caution));
    return reply;
  }
}

function keepsLosingWrites(storeName: string): FlakepoolError {
  return refused(storeName, 'it has again shown signs of lost writes', 'Run the job once the store is steady.');
}

// The one way to ask a store: how long to wait for it, when to ask again, and when to give up.
//
// The protocol allows any request to be repeated. A holder never gives up: it reports each trouble and goes on. A job,
// which is a backfill or an operator's command, throws.
import { FlakepoolError, warningOf, withReason } from '../../errors.js';
import type { TimeSource } from '../../time.js';
import type { LeaseReply, LeaseRequest, Quarantine, RecordStore } from './records.js';
import { patienceMs, type Steps } from './steps.js';
import { refused, unreachable } from './store-errors.js';

/** Why a holder cannot take or renew. `waiting` ends by a limit of its own; `lasting` is not worth waiting out. */
export interface Trouble {
  readonly error: FlakepoolError;
  readonly outlook: 'waiting' | 'passing' | 'lasting';
}

export interface ContactSetup {
  readonly store: RecordStore;
  readonly time: TimeSource;
  warn(warning: FlakepoolError): void;
  /** Missing for a job. */
  readonly holder?: { readonly ttlMs: number; report(trouble: Trouble): void };
}

export const longestPauseMs = 1000;
const shortestPauseMs = 10;
const largestBatch = 4096;
/** How often a job tries again for worker IDs that the store showed as free and then refused. */
export const mostLostRaces = 12;

/** How long a holder waits for one reply: a renewal that is lost should leave time for another. */
export const holderRequestLimitMs = (ttlMs: number) => Math.min(Math.max(ttlMs / 3, 2000), patienceMs);

export class StoreContact {
  readonly store: RecordStore;
  readonly time: TimeSource;
  readonly #setup: ContactSetup;
  readonly #warnedOf = new Set<string | undefined>();
  /** How many requests in a row have failed. */
  #failures = 0;
  /** The waits that they cost. A clock would also count the time for which this thread was busy. */
  #failedForMs = 0;
  /** How many more pauses a job will give to quarantines. Counted, for the same reason. */
  #pausesLeft: number | undefined;

  constructor(setup: ContactSetup) {
    this.#setup = setup;
    this.store = setup.store;
    this.time = setup.time;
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

  /** One try, whose failure is no trouble. */
  *tryOnce(request: LeaseRequest): Steps<LeaseReply | undefined> {
    const outcome = yield { store: this.store, request };
    return outcome && 'reply' in outcome ? this.#heed(outcome.reply) : undefined;
  }

  /** Splits what is to be written into requests. */
  batchesOf<Item>(items: readonly Item[]): Item[][] {
    const { mostInOneWrite: size = largestBatch } = this.store;
    return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
  }

  /** A job throws the error. A holder reports it, and goes on. */
  fail(error: FlakepoolError): void {
    if (!this.#setup.holder) throw error;
    this.#setup.holder.report({ error, outlook: 'lasting' });
  }

  /** Leaves out a warning whose reason has been given before. */
  warnOnce(warning: FlakepoolError): void {
    if (!this.#warnedOf.has(warning.reason)) this.#setup.warn(warning);
    this.#warnedOf.add(warning.reason);
  }

  /** Waits for a part of a quarantine, during which the pools that are running write their records back. */
  *sitOut({ quarantinedForMs = 0, lossSign }: Quarantine): Steps<void> {
    const { holder } = this.#setup;
    const error = quarantined(this.store.name, quarantinedForMs, lossSign);
    this.#pausesLeft ??= (quarantinedForMs + patienceMs) / longestPauseMs;
    if (holder) holder.report({ error, outlook: 'waiting' });
    else if (this.#pausesLeft-- > 0) this.warnOnce(error);
    else throw keepsLosingWrites(this.store.name);
    yield* this.pause(Math.min(quarantinedForMs, longestPauseMs));
  }

  *pause(ms: number): Steps<void, never, unknown> {
    const endMs = this.time.monotonicMs() + ms;
    for (let waitMs = ms; waitMs > 0; waitMs = endMs - this.time.monotonicMs()) yield { waitMs, retries: true };
  }

  /** A pause that grows with each `round`. `fraction` is random, so that rivals fall out of step. */
  *yieldToRivals(round: number, fraction: number): Steps<void> {
    yield* this.pause(this.#backoffMs(round) * (0.5 + fraction / 2));
  }

  #backoffMs(attempt: number): number {
    // A short lease must be tried for many times before it lapses.
    const ttlMs = this.#setup.holder?.ttlMs ?? Number.POSITIVE_INFINITY;
    return Math.min(shortestPauseMs * 2 ** attempt, ttlMs / 20 + shortestPauseMs, longestPauseMs);
  }

  *#attempt<Request, Reply>(request: Request): Steps<Reply | undefined, Request, Reply> {
    const { store, holder } = this.#setup;
    const outcome = yield { store, request };
    if (outcome && 'reply' in outcome) {
      this.#failures = 0;
      this.#failedForMs = 0;
      return outcome.reply;
    }
    const failure = outcome?.error;
    const isLasting = failure instanceof FlakepoolError;
    const error = isLasting ? failure : unreachable(store.name, failure);
    this.#failedForMs += outcome?.waitedMs ?? 0;
    if (holder) {
      withReason(isLasting ? 'store-refused' : 'store-unreachable', error);
      holder.report({ error, outlook: isLasting ? 'lasting' : 'passing' });
    } else if (isLasting || (this.#failures > 0 && this.#failedForMs >= patienceMs)) {
      // Never at the first failure that may pass: a second try can use another connection, or finish a long write.
      throw error;
    }
    const pauseMs = this.#backoffMs(this.#failures++);
    this.#failedForMs += pauseMs;
    yield* this.pause(pauseMs);
    return undefined;
  }

  #heed(reply: LeaseReply): LeaseReply {
    for (const caution of reply.cautions ?? []) this.warnOnce(caution);
    return reply;
  }
}

function quarantined(storeName: string, forMs: number, sign = 'has just started'): FlakepoolError {
  return warningOf(
    'store-quarantined',
    `${storeName} ${sign} and may have lost leases that are still in use, so no worker ID can be taken for ` +
      `${Math.ceil(forMs / 1000)} s more. If it keeps every write, and is never flushed or replaced by a replica, ` +
      'durable: true (or --durable) skips this wait.',
  );
}

function keepsLosingWrites(storeName: string): FlakepoolError {
  return refused(storeName, 'it has again shown signs of lost writes', 'Run the job once the store is steady.');
}

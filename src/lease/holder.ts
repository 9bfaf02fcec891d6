// The holder's side of the lease protocol: take, renew, and after a loss take anew.
//
// It does no I/O and never sleeps. It yields each request and each wait to a driver, so the same code runs on an
// event loop, inside a blocking call, and in the simulation.
import { FlakepoolError } from '../errors.js';
import type { Clock } from '../sequence/clock.js';
import { noTick } from '../sequence/sequencer.js';
import { clockSkewed, leaseLapsed, leaseLost, quarantined, type Trouble } from './holder-errors.js';
import { acknowledgedBound, type LeaseReply, type LeaseRequest, renewal } from './protocol.js';
import { renewalDueInMs } from './renewal.js';
import { type Candidate, Shortage, type Terms } from './shortage.js';
import { unreachable } from './store-errors.js';

/**
 * What the driver does next. A wait may be cut short, and one that `retries` comes before another try at what has
 * failed. A request may be sent again before its outcome is given.
 */
export type Step = { readonly request: LeaseRequest } | { readonly waitMs: number; readonly retries?: true };
export type Outcome = { readonly reply: LeaseReply } | { readonly error: unknown };
export type Steps<Result> = Generator<Step, Result, Outcome | undefined>;

/** One take's right to mint. */
export interface Grant {
  readonly owner: string;
  /** In ascending order. */
  readonly workerIds: readonly number[];
  readonly firstTick: number;
  readonly boundMs: number;
}

/** The minting that a holder governs. */
export interface Mint {
  open(grant: Grant): void;
  /** Raises the bound to one that the store acknowledged. */
  extend(boundMs: number): void;
  /** For how long the lease had lapsed when it was last extended, by anyone. Gives 0 the second time. */
  collectLapseMs(): number;
  boundMs(): number;
  /** The later of `nowMs` and the last tick minted. */
  frontMs(nowMs: number): number;
  /** After this, no tick above `highestTick()` is published. */
  seal(): void;
  highestTick(): number;
}

interface HolderSetup extends Terms {
  readonly clock: Clock;
  readonly mint: Mint;
  /** Worker IDs that something on this thread uses without a lease, and the pool's own claims on them. */
  readonly neighbours: {
    uses(workerId: number): boolean;
    enter(workerId: number): void;
    leave(workerId: number, lastTick: number): void;
  };
  identityOf(workerId: number): string;
  newOwner(): string;
  random(): number;
  /** `undefined` when the trouble is over. */
  report(trouble: Trouble | undefined): void;
  warn(warning: FlakepoolError): void;
}

/** Everything asked for under one token. */
interface Take {
  readonly owner: string;
  /** The bound found for each worker ID asked for, whether or not the store said yes. */
  readonly foundMs: Map<number, number>;
  readonly won: number[];
  readonly lost: Set<number>;
  /** The lowest bound acknowledged for those won. */
  boundMs: number;
}

export const greatestSkewMs = 10_000;
const usualSample = 1024;
const widestSample = 8192;
const shortestPauseMs = 10;
// Monotonic time stops while a machine sleeps, so no wait is long.
const longestPauseMs = 1000;

export class Holder {
  readonly #setup: HolderSetup;
  #take: Take | undefined;

  constructor(setup: HolderSetup) {
    this.#setup = setup;
  }

  /** Never returns: the driver stops it by calling `abandon` and resuming it no more. */
  *run(): Steps<never> {
    for (;;) {
      const take = yield* this.#acquire();
      yield* this.#keep(take);
      yield* this.#giveBack();
    }
  }

  /** Stops all minting, and gives the request that releases whatever may be held. */
  abandon(): LeaseRequest | undefined {
    const { mint, timeline, neighbours, identityOf } = this.#setup;
    const take = this.#take;
    if (!take) return undefined;
    this.#take = undefined;
    mint.seal();
    const lastTick = mint.highestTick();
    const workerIds = [...take.foundMs.keys()];
    for (const workerId of workerIds) if (!take.lost.has(workerId)) neighbours.leave(workerId, lastTick);
    const boundsMs = [...take.foundMs.values()].map((foundMs) => Math.max(foundMs, timeline.startOf(lastTick)));
    return { op: 'release', identities: workerIds.map(identityOf), owner: take.owner, boundsMs };
  }

  *#acquire(): Steps<Take> {
    const { count, timeline, clock, mint, random, report } = this.#setup;
    let shortage: Shortage | undefined;
    for (let round = 0; ; round++) {
      const candidates = yield* this.#survey(shortage ? widestSample : Math.max(usualSample, 2 * count));
      const nowTick = timeline.tickAt(this.#nowMs());
      const free = candidates.filter(({ record }) => !record || timeline.tickAt(record.boundMs) < nowTick);
      const needed = count - (this.#take?.won.length ?? 0);
      if (free.length >= needed) {
        const take = yield* this.#claim(free.slice(0, needed));
        if (take.won.length < count) continue;
        const aboveFound = take.won.map((workerId) => timeline.tickAt(take.foundMs.get(workerId) ?? 0) + 1);
        const firstTick = Math.max(timeline.tickAt(this.#nowMs()), ...aboveFound);
        mint.open({ owner: take.owner, workerIds: take.won.sort((a, b) => a - b), firstTick, boundMs: take.boundMs });
        report(undefined);
        return take;
      }
      if (this.#take) {
        // Rivals that each kept a part would starve one another.
        yield* this.#giveBack();
      } else {
        shortage ??= new Shortage(this.#setup, clock.monotonicMs());
        const freeSet = new Set(free);
        const taken = candidates.filter((candidate) => !freeSet.has(candidate));
        report(shortage.assess(free.length, taken, this.#nowMs(), clock.monotonicMs()));
      }
      yield* this.#pause(this.#backoffMs(round) * (0.5 + random() / 2));
    }
  }

  /** Reads a random sample of the worker IDs on offer, from a store that is fit to take from. */
  *#survey(size: number): Steps<Candidate[]> {
    const { among, neighbours, identityOf, random, report, storeName } = this.#setup;
    for (;;) {
      // One token never asks for a worker ID twice: a late copy of the first request could be the one that wins.
      const workerIds = among.sample(size, random).filter((workerId) => !this.#take?.foundMs.has(workerId));
      const askedAtMs = this.#wallMs();
      const reply = yield* this.#ask(() => ({ op: 'read', identities: workerIds.map(identityOf) }));
      const answeredAtMs = this.#wallMs();
      const { storeTimeMs = askedAtMs, quarantinedForMs = 0 } = reply;
      // The store read its clock at some moment between the request and the reply.
      const earliestMs = Math.min(askedAtMs, answeredAtMs) - greatestSkewMs;
      if (storeTimeMs < earliestMs || storeTimeMs > answeredAtMs + greatestSkewMs) {
        report({ error: clockSkewed(storeName, storeTimeMs, answeredAtMs, greatestSkewMs), outlook: 'lasting' });
        yield* this.#pause(longestPauseMs);
      } else if (quarantinedForMs > 0) {
        yield* this.#sitOut(quarantinedForMs);
      } else {
        return workerIds
          .map((workerId, index) => ({ workerId, record: reply.records[index] }))
          .filter(({ workerId }) => !neighbours.uses(workerId));
      }
    }
  }

  *#claim(chosen: Candidate[]): Steps<Take> {
    const { ttlMs, neighbours, identityOf, newOwner } = this.#setup;
    this.#take ??= {
      owner: newOwner(),
      foundMs: new Map(),
      won: [],
      lost: new Set(),
      boundMs: Number.POSITIVE_INFINITY,
    };
    const take = this.#take;
    // In one order for all takers, so that of two rivals for the same worker IDs one usually wins them all.
    chosen.sort((a, b) => a.workerId - b.workerId);
    for (const { workerId, record } of chosen) {
      take.foundMs.set(workerId, record?.boundMs ?? 0);
      neighbours.enter(workerId);
    }
    const request: LeaseRequest = {
      op: 'take',
      identities: chosen.map(({ workerId }) => identityOf(workerId)),
      owner: take.owner,
      found: chosen.map(({ record }) => record),
      boundMs: this.#nowMs() + ttlMs,
    };
    const { records } = yield* this.#ask(() => request);
    records.forEach((record, index) => {
      const { workerId } = chosen[index];
      if (record?.owner === take.owner) {
        take.won.push(workerId);
        take.boundMs = Math.min(take.boundMs, record.boundMs);
      } else {
        take.lost.add(workerId);
        neighbours.leave(workerId, noTick);
      }
    });
    return take;
  }

  /** Renews until a worker ID turns out to be lost. */
  *#keep({ owner, won }: Take): Steps<void> {
    const { ttlMs, mint, identityOf, report, warn } = this.#setup;
    const identities = won.map(identityOf);
    const frontMs = () => mint.frontMs(this.#nowMs());
    for (;;) {
      const lapseMs = mint.collectLapseMs();
      if (lapseMs > 0) warn(leaseLapsed(lapseMs));
      const dueMs = renewalDueInMs(mint.boundMs(), frontMs(), ttlMs);
      if (dueMs > 0) {
        // Borrowing can bring a renewal forward, so look again before it is due.
        yield { waitMs: Math.min(dueMs, ttlMs / 6, longestPauseMs) };
        continue;
      }
      const reply = yield* this.#ask(() =>
        renewal(owner, identities, mint.boundMs(), this.#nowMs(), frontMs() + ttlMs),
      );
      const lapsed = this.#nowMs() > mint.boundMs();
      const boundMs = acknowledgedBound(reply, owner);
      if (reply.quarantinedForMs && (boundMs === undefined || boundMs <= mint.boundMs() || lapsed)) {
        yield* this.#sitOut(reply.quarantinedForMs);
      } else if (boundMs === undefined) {
        return warn(leaseLost(won.filter((_, index) => reply.records[index]?.owner !== owner)));
      } else {
        mint.extend(boundMs);
        report(undefined);
      }
    }
  }

  /** One try is enough: a record that is not released comes free when its bound passes. */
  *#giveBack(): Steps<void> {
    const request = this.abandon();
    if (request) yield { request };
  }

  *#ask(makeRequest: () => LeaseRequest): Steps<LeaseReply> {
    for (let attempt = 0; ; attempt++) {
      const outcome = yield { request: makeRequest() };
      if (outcome && 'reply' in outcome) return outcome.reply;
      const error = outcome?.error;
      this.#setup.report(
        error instanceof FlakepoolError
          ? { error, outlook: 'lasting' }
          : { error: unreachable(this.#setup.storeName, error), outlook: 'passing' },
      );
      yield* this.#pause(this.#backoffMs(attempt));
    }
  }

  *#sitOut(quarantinedForMs: number): Steps<void> {
    this.#setup.report({ error: quarantined(this.#setup.storeName, quarantinedForMs), outlook: 'waiting' });
    yield* this.#pause(Math.min(quarantinedForMs, longestPauseMs));
  }

  *#pause(ms: number): Steps<void> {
    const { clock } = this.#setup;
    const endMs = clock.monotonicMs() + ms;
    for (let waitMs = ms; waitMs > 0; waitMs = endMs - clock.monotonicMs()) yield { waitMs, retries: true };
  }

  #backoffMs(attempt: number): number {
    return Math.min(shortestPauseMs * 2 ** attempt, this.#setup.ttlMs / 20 + shortestPauseMs, longestPauseMs);
  }

  #nowMs(): number {
    return this.#setup.clock.read(this.#setup.clockToleranceMs);
  }

  /** The clock's own reading, which ID time leads while a step is ridden out. */
  #wallMs(): number {
    this.#nowMs();
    return this.#setup.clock.wallMs;
  }
}

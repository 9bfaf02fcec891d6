// The holder's side of the lease protocol: take, renew, and after a loss take anew.
import { type FlakepoolError, withReason } from '../../../errors.js';
import type { Clock } from '../../../sequence/clock.js';
import { noTick } from '../../../sequence/sequencer.js';
import { showsLostWrite } from '../../protocol/lost-writes.js';
import type { TakeTerms } from '../../protocol/owner.js';
import { acknowledgedBound, isFree, type LeaseReply, type LeaseRequest, renewal } from '../../protocol/records.js';
import { reservedFor } from '../../protocol/reservation.js';
import { type Candidate, Shortage, type Terms } from '../../protocol/shortage.js';
import type { Steps } from '../../protocol/steps.js';
import { longestPauseMs, StoreContact } from '../../protocol/store-contact.js';
import { ClockCheck } from './clock-check.js';
import { leaseLapsed, leaseLost, type Trouble, writesLost } from './holder-errors.js';
import { renewalDueInMs } from './renewal.js';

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

export interface HolderSetup extends Terms {
  /** What to take instead of `count` when fewer than half of the worker IDs are free. Default: `count`. */
  readonly crowdedCount?: number;
  /** Worker IDs from this one up are left to backfills until the rest run short. */
  readonly backfillRoomFrom?: number;
  readonly clock: Clock;
  readonly mint: Mint;
  /** Worker IDs that something on this thread uses without a lease, and the pool's own claims on them. */
  readonly neighbours: {
    uses(workerId: number): boolean;
    enter(workerId: number): void;
    leave(workerId: number, lastTick: number): void;
  };
  identityOf(workerId: number): string;
  newOwner(terms: TakeTerms): string;
  random(): number;
  /** `undefined` when the trouble is over. */
  report(trouble: Trouble | undefined): void;
  warn(warning: FlakepoolError): void;
}

/** Everything asked for under one token. */
interface Take {
  readonly owner: string;
  readonly takenAtMs: number;
  /** How many worker IDs make it whole. */
  readonly wanted: number;
  /** The bound found for each worker ID asked for, whether or not the store said yes. */
  readonly foundMs: Map<number, number>;
  readonly won: number[];
  readonly lost: Set<number>;
  /** The lowest bound acknowledged for those won. */
  boundMs: number;
  /** The last bound that the store was seen to have lost. */
  forgottenBoundMs?: number;
}

const firstSample = 32;
const widestSample = 8192;
/** Were half of all taken, a first sample would be this free about once in ten million times. */
const clearlyRoomyShare = 0.93;
/** Monotonic time stops while a machine sleeps, and readers in other threads cannot wake the holder afterwards. */
const longestIdleMs = 2500;

export class Holder {
  readonly #setup: HolderSetup;
  readonly #contact: StoreContact;
  readonly #time: ClockCheck;
  #take: Take | undefined;
  /** What `abandon` last ended, if that was minting. */
  #ended: { readonly take: Take; readonly heldUntilMs: number; readonly boundsMs: readonly number[] } | undefined;

  constructor(setup: HolderSetup) {
    this.#setup = setup;
    this.#contact = new StoreContact({ ...setup, holder: setup });
    this.#time = new ClockCheck(setup, this.#contact);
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
    const heldUntilMs = mint.boundMs();
    mint.seal();
    const lastTick = mint.highestTick();
    const workerIds = [...take.foundMs.keys()];
    for (const workerId of workerIds) if (!take.lost.has(workerId)) neighbours.leave(workerId, lastTick);
    const boundsMs = [...take.foundMs.values()].map((foundMs) => Math.max(foundMs, timeline.startOf(lastTick)));
    this.#ended = Number.isFinite(heldUntilMs) ? { take, heldUntilMs, boundsMs } : undefined;
    return { op: 'release', identities: workerIds.map(identityOf), owner: take.owner, boundsMs };
  }

  /** Takes the reply to `abandon`'s request, which is the last chance to learn that the store lost the lease. */
  released({ before }: LeaseReply): void {
    if (!this.#ended || !before) return;
    const { take, heldUntilMs, boundsMs } = this.#ended;
    // A client that reconnects may send the release again, which then finds its own work.
    if (before.some((record, index) => record?.owner === null && record.boundMs === boundsMs[index])) return;
    const recordOf = new Map([...take.foundMs.keys()].map((workerId, index) => [workerId, before[index]]));
    const found = take.won.map((workerId) => recordOf.get(workerId));
    this.#checkWritesKept(take, found, heldUntilMs, this.#time.nowMs() <= heldUntilMs);
  }

  *#acquire(): Steps<Take> {
    const { count, crowdedCount = count, among, timeline, clock, random, report } = this.#setup;
    const { backfillRoomFrom = Number.POSITIVE_INFINITY } = this.#setup;
    // The backfills' room comes last. Before it comes a lease that was never given back: its holder may only be paused.
    const rankOf = ({ workerId, record }: Candidate) =>
      (workerId >= backfillRoomFrom ? 2 : 0) + (record?.owner ? 1 : 0);
    let shortage: Shortage | undefined;
    // A small sample is enough where nearly all are free, and it keeps a pool's start short.
    let sampleSize = Math.max(firstSample, 2 * count);
    for (let round = 0; ; round++) {
      const { candidates, full } = yield* this.#survey(sampleSize);
      const nowMs = this.#time.nowMs();
      if (this.#time.hasJumped(nowMs)) continue;
      // A take in parts keeps to the time that its token states. If ID time has been set back since, it keeps to the
      // present too, or the bound that it writes could be lower than the one that it found.
      const freeAtMs = Math.min(this.#take?.takenAtMs ?? nowMs, nowMs);
      const free = candidates.filter(({ record }) => isFree(record, timeline, freeAtMs));
      const onOffer = candidates.filter(({ record }) => !reservedFor(record)).length;
      const hasRoom = free.length >= Math.max(count, full ? 0 : onOffer / 2);
      const wanted = this.#take?.wanted ?? (hasRoom ? count : crowdedCount);
      const needed = wanted - (this.#take?.won.length ?? 0);
      const mayBeCrowded = !this.#take && crowdedCount < count && free.length < candidates.length * clearlyRoomyShare;
      const mayRunShort = free.filter(({ workerId }) => workerId < backfillRoomFrom).length < needed;
      if ((mayRunShort || mayBeCrowded) && sampleSize < Math.min(among.size, widestSample)) {
        sampleSize = widestSample;
        continue;
      }
      if (free.length >= needed) {
        free.sort((a, b) => rankOf(a) - rankOf(b));
        const take = yield* this.#claim(free.slice(0, needed), wanted, nowMs);
        if (take.won.length < wanted) continue;
        this.#open(take);
        return take;
      }
      if (this.#take) {
        // Rivals that each kept a part would starve one another.
        yield* this.#giveBack();
      } else {
        shortage ??= new Shortage({ ...this.#setup, count: crowdedCount }, clock.monotonicMs());
        const freeSet = new Set(free);
        const taken = candidates.filter((candidate) => !freeSet.has(candidate));
        const trouble = shortage.assess(free.length, taken, nowMs, clock.monotonicMs());
        report(full ? { ...trouble, error: withReason('store-refused', full) } : trouble);
      }
      yield* this.#contact.yieldToRivals(round, random());
    }
  }

  /** Reads a random sample of the worker IDs on offer, from a store that is fit to take from. */
  *#survey(size: number): Steps<{ candidates: Candidate[]; full?: FlakepoolError }> {
    const { among, neighbours, identityOf, random } = this.#setup;
    for (;;) {
      // One token never asks for a worker ID twice: a late copy of the first request could be the one that wins.
      const workerIds = among.sample(size, random).filter((workerId) => !this.#take?.foundMs.has(workerId));
      const reply = yield* this.#time.readAndCheckClock(workerIds.map(identityOf));
      if (!reply.quarantinedForMs) {
        const candidates = workerIds
          .map((workerId, index) => ({ workerId, record: reply.records[index] }))
          .filter(({ workerId, record }) => !neighbours.uses(workerId) && (record || !reply.full));
        return { candidates, full: reply.full };
      }
      yield* this.#contact.sitOut(reply);
    }
  }

  *#claim(chosen: Candidate[], wanted: number, nowMs: number): Steps<Take> {
    const { ttlMs, neighbours, identityOf, newOwner } = this.#setup;
    this.#take ??= {
      owner: newOwner({ takenAtMs: nowMs, ttlMs }),
      takenAtMs: nowMs,
      wanted,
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
      boundMs: nowMs + ttlMs,
    };
    const reply = yield* this.#contact.ask(request);
    reply.records.forEach((record, index) => {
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

  #open({ owner, won, foundMs, boundMs }: Take): void {
    const { timeline, mint, report } = this.#setup;
    const aboveFound = won.map((workerId) => timeline.tickAt(foundMs.get(workerId) ?? 0) + 1);
    // No later than the bound, in case the clock has jumped since.
    const firstTick = Math.max(timeline.tickAt(Math.min(this.#time.nowMs(), boundMs)), ...aboveFound);
    mint.open({ owner, workerIds: won.sort((a, b) => a - b), firstTick, boundMs });
    report(undefined);
  }

  /** Renews until a worker ID turns out to be lost. */
  *#keep(take: Take): Steps<void> {
    const { ttlMs, maxBorrowMs, mint, identityOf, report, warn } = this.#setup;
    const { owner, won } = take;
    const identities = won.map(identityOf);
    // Borrowing brings a renewal forward. Where it could use up much of the lease, look before one is due.
    const lookEveryMs = maxBorrowMs > ttlMs / 3 ? Math.min(ttlMs / 6, longestPauseMs) : longestIdleMs;
    for (;;) {
      const lapseMs = mint.collectLapseMs();
      if (lapseMs > 0) warn(leaseLapsed(lapseMs));
      const nowMs = this.#time.nowMs();
      if (this.#time.hasJumped(nowMs)) {
        yield* this.#time.readAndCheckClock(identities);
        report(undefined);
        continue;
      }
      const [heldUntilMs, frontMs] = [mint.boundMs(), mint.frontMs(nowMs)];
      const dueMs = renewalDueInMs(heldUntilMs, frontMs, ttlMs);
      if (dueMs > 0) {
        yield { waitMs: Math.min(dueMs, lookEveryMs) };
        continue;
      }
      const reply = yield* this.#contact.askOnce(renewal(owner, identities, heldUntilMs, nowMs, frontMs + ttlMs));
      if (!reply) continue;
      const answeredAtMs = this.#time.nowMs();
      const ran = nowMs <= heldUntilMs;
      if (reply.before) this.#checkWritesKept(take, reply.before, heldUntilMs, ran);
      // It would look like a lapse that lasts until the wrong time.
      if (this.#time.hasJumped(answeredAtMs)) continue;

      const lapsed = answeredAtMs > mint.boundMs();
      const boundMs = acknowledgedBound(reply, owner);
      // A pool that does not heed the quarantine may be minting already.
      const hasRival = reply.records.some(
        (record) => record?.owner && record.owner !== owner && record.boundMs > nowMs,
      );
      if (reply.quarantinedForMs && !hasRival && (boundMs === undefined || boundMs <= mint.boundMs() || lapsed)) {
        yield* this.#contact.sitOut(reply);
      } else if (boundMs === undefined) {
        const lost = won.filter((_, index) => reply.records[index]?.owner !== owner);
        const cause = take.forgottenBoundMs === heldUntilMs ? 'forgotten' : lapsed ? 'lapsed' : 'unknown';
        return warn(leaseLost(lost, cause));
      } else {
        mint.extend(boundMs);
        report(undefined);
      }
    }
  }

  /** `found` has a record for each worker ID won. It warns once for each bound that the store forgot. */
  #checkWritesKept(take: Take, found: LeaseReply['records'], heldUntilMs: number, runs: boolean): void {
    const { storeName, ttlMs, maxBorrowMs, timeline, warn } = this.#setup;
    const forgotten = take.won.filter((_, index) => showsLostWrite(found[index], take.owner, heldUntilMs, runs));
    if (forgotten.length === 0 || take.forgottenBoundMs === heldUntilMs) return;
    take.forgottenBoundMs = heldUntilMs;
    // The records were whole when that bound was stored.
    const wholeAtMs = Math.max(take.takenAtMs, heldUntilMs - ttlMs - maxBorrowMs);
    // An ID carries the start of its tick.
    warn(writesLost(storeName, forgotten, timeline.startOf(timeline.tickAt(wholeAtMs)), heldUntilMs));
  }

  /** One try is enough: a record that is not released comes free when its bound passes. */
  *#giveBack(): Steps<void> {
    const request = this.abandon();
    if (request) yield { request };
  }
}

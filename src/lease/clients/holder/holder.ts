// The holder's side of the lease protocol: take, renew, and after a loss take anew.
import { type FlakepoolError, withReason } from '../../../errors.js';
import type { Clock } from '../../../sequence/clock.js';
import { noTick } from '../../../sequence/sequencer.js';
import { Claim } from '../../protocol/claim.js';
import { showsLostWrite } from '../../protocol/lost-writes.js';
import type { TakeTerms } from '../../protocol/owner.js';
import {
  acknowledgedBound,
  isFree,
  type LeaseReply,
  type LeaseRequest,
  type RecordStore,
  renewal,
} from '../../protocol/records.js';
import { reservedFor } from '../../protocol/reservation-owner.js';
import { Shortage, type Terms } from '../../protocol/shortage.js';
import { type Candidate, identitiesIn, workerIdsIn } from '../../protocol/slots.js';
import type { Steps } from '../../protocol/steps.js';
import { longestPauseMs, StoreContact, type Trouble } from '../../protocol/store-contact.js';
import { type Survey, survey, surveyOnce, widestSurvey } from '../../protocol/survey.js';
import { ClockWatch } from './clock-watch.js';
import { leaseLapsed, leaseLost, writesLost } from './holder-errors.js';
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
  readonly store: RecordStore;
  readonly clock: Clock;
  readonly mint: Mint;
  /** Worker IDs that something on this thread uses without a lease, and the pool's own claims on them. */
  readonly neighbours: {
    uses(workerId: number): boolean;
    enter(workerId: number): void;
    leave(workerId: number, lastTick: number): void;
  };
  newOwner(terms: TakeTerms): string;
  random(): number;
  /** `undefined` when the trouble is over. */
  report(trouble: Trouble | undefined): void;
  warn(warning: FlakepoolError): void;
}

interface Take {
  readonly claim: Claim;
  readonly takenAtMs: number;
  /** How many worker IDs make it whole. */
  readonly wanted: number;
  /** The worker IDs that are entered with the neighbours: those won, and those being asked for. */
  readonly entered: Set<number>;
  /** The last bound that the store was seen to have lost. */
  forgottenBoundMs?: number;
}

const firstSample = 32;
/** Were half of all taken, a first sample would be this free about once in ten million times. */
const clearlyRoomyShare = 0.93;
/** Monotonic time stops while a machine sleeps, and readers in other threads cannot wake the holder afterwards. */
const longestIdleMs = 2500;

export class Holder {
  readonly #setup: HolderSetup;
  readonly #contact: StoreContact;
  readonly #time: ClockWatch;
  #take: Take | undefined;
  /** What `abandon` last ended, if that was minting. */
  #ended: { readonly take: Take; readonly heldUntilMs: number; readonly boundsMs: readonly number[] } | undefined;

  constructor(setup: HolderSetup) {
    this.#setup = setup;
    this.#time = new ClockWatch(setup);
    this.#contact = new StoreContact({ ...setup, time: this.#time, holder: setup });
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
    const { mint, timeline, neighbours } = this.#setup;
    const take = this.#take;
    if (!take) return undefined;
    this.#take = undefined;
    const heldUntilMs = mint.boundMs();
    mint.seal();
    const lastTick = mint.highestTick();
    for (const workerId of take.entered) neighbours.leave(workerId, lastTick);
    const request = take.claim.releaseOf(take.claim.asked, timeline.startOf(lastTick));
    this.#ended = Number.isFinite(heldUntilMs) ? { take, heldUntilMs, boundsMs: request.boundsMs } : undefined;
    return request;
  }

  /** Takes the reply to `abandon`'s request, which is the last chance to learn that the store lost the lease. */
  released({ before }: LeaseReply): void {
    if (!this.#ended || !before) return;
    const { take, heldUntilMs, boundsMs } = this.#ended;
    // A client that reconnects may send the release again, which then finds its own work.
    if (before.some((record, index) => record?.owner === null && record.boundMs === boundsMs[index])) return;
    const recordOf = new Map(take.claim.asked.map(({ identity }, index) => [identity, before[index]]));
    const found = take.claim.won.map(({ identity }) => recordOf.get(identity));
    this.#checkWritesKept(take, found, heldUntilMs, this.#time.nowMs() <= heldUntilMs);
  }

  *#acquire(): Steps<Take> {
    const { count, crowdedCount = count, among, timeline, random, report } = this.#setup;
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
      // present too, since a rival's lease may still run.
      const freeAtMs = Math.min(this.#take?.takenAtMs ?? nowMs, nowMs);
      const free = candidates.filter(({ record }) => isFree(record, timeline, freeAtMs));
      const onOffer = candidates.filter(({ record }) => !reservedFor(record)).length;
      const hasRoom = free.length >= Math.max(count, full ? 0 : onOffer / 2);
      const wanted = this.#take?.wanted ?? (hasRoom ? count : crowdedCount);
      const needed = wanted - (this.#take?.claim.won.length ?? 0);
      const mayBeCrowded = !this.#take && crowdedCount < count && free.length < candidates.length * clearlyRoomyShare;
      const mayRunShort = free.filter(({ workerId }) => workerId < backfillRoomFrom).length < needed;
      if ((mayRunShort || mayBeCrowded) && sampleSize < Math.min(among.size, widestSurvey)) {
        sampleSize = widestSurvey;
        continue;
      }
      if (free.length >= needed) {
        free.sort((a, b) => rankOf(a) - rankOf(b));
        const take = yield* this.#claim(free.slice(0, needed), wanted, nowMs);
        if (take.claim.won.length < wanted) continue;
        this.#open(take.claim);
        return take;
      }
      if (this.#take) {
        // Rivals that each kept a part would starve one another.
        yield* this.#giveBack();
      } else {
        shortage ??= new Shortage({ ...this.#setup, count: crowdedCount }, this.#contact);
        const freeSet = new Set(free);
        const taken = candidates.filter((candidate) => !freeSet.has(candidate));
        const trouble = shortage.assess(free.length, taken, nowMs);
        report(full ? { ...trouble, error: withReason('store-refused', full) } : trouble);
      }
      yield* this.#contact.yieldToRivals(round, random());
    }
  }

  /** Reads a random sample of the worker IDs on offer. */
  *#survey(size: number): Steps<Survey> {
    const { among, neighbours, slotOf, random } = this.#setup;
    const sample = among.sample(size, random).map(slotOf);
    // One token never asks for a worker ID twice: a late copy of the first request could be the one that wins.
    const found = yield* survey(
      this.#contact,
      sample.filter((slot) => !this.#take?.claim.hasAsked(slot)),
    );
    this.#time.accept(found);
    const isOnOffer = ({ workerId, record }: Candidate) => !neighbours.uses(workerId) && (record || !found.full);
    return { ...found, candidates: found.candidates.filter(isOnOffer) };
  }

  *#claim(chosen: Candidate[], wanted: number, nowMs: number): Steps<Take> {
    const { ttlMs, neighbours, newOwner } = this.#setup;
    this.#take ??= {
      claim: new Claim(this.#contact, newOwner({ takenAtMs: nowMs, ttlMs })),
      takenAtMs: nowMs,
      wanted,
      entered: new Set(),
    };
    const take = this.#take;
    for (const { workerId } of chosen) {
      take.entered.add(workerId);
      neighbours.enter(workerId);
    }
    for (const { workerId } of yield* take.claim.take(chosen, nowMs + ttlMs)) {
      take.entered.delete(workerId);
      neighbours.leave(workerId, noTick);
    }
    return take;
  }

  #open({ owner, won, boundMs }: Claim): void {
    const { timeline, mint, report } = this.#setup;
    const aboveFound = won.map(({ floorMs }) => timeline.tickAt(floorMs) + 1);
    // No later than the bound, in case the clock has jumped since.
    const firstTick = Math.max(timeline.tickAt(Math.min(this.#time.nowMs(), boundMs)), ...aboveFound);
    mint.open({ owner, workerIds: workerIdsIn(won), firstTick, boundMs });
    report(undefined);
  }

  /** Renews until a worker ID turns out to be lost. */
  *#keep(take: Take): Steps<void> {
    const { ttlMs, maxBorrowMs, mint, report, warn } = this.#setup;
    const { owner, won } = take.claim;
    const identities = identitiesIn(won);
    // Borrowing brings a renewal forward. Where it could use up much of the lease, look before one is due.
    const lookEveryMs = maxBorrowMs > ttlMs / 3 ? Math.min(ttlMs / 6, longestPauseMs) : longestIdleMs;
    for (;;) {
      const lapseMs = mint.collectLapseMs();
      if (lapseMs > 0) warn(leaseLapsed(lapseMs));
      const nowMs = this.#time.nowMs();
      if (this.#time.hasJumped(nowMs)) {
        const found = yield* surveyOnce(this.#contact, won);
        if (!found) continue;
        this.#time.accept(found);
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
        return warn(leaseLost(workerIdsIn(lost), cause));
      } else {
        mint.extend(boundMs);
        report(undefined);
      }
    }
  }

  /** `found` has a record for each worker ID won. It warns once for each bound that the store forgot. */
  #checkWritesKept(take: Take, found: LeaseReply['records'], heldUntilMs: number, runs: boolean): void {
    const { store, ttlMs, maxBorrowMs, timeline, warn } = this.#setup;
    const { won, owner } = take.claim;
    const forgotten = won.filter((_, index) => showsLostWrite(found[index], owner, heldUntilMs, runs));
    if (forgotten.length === 0 || take.forgottenBoundMs === heldUntilMs) return;
    take.forgottenBoundMs = heldUntilMs;
    // The records were whole when that bound was stored.
    const wholeAtMs = Math.max(take.takenAtMs, heldUntilMs - ttlMs - maxBorrowMs);
    // An ID carries the start of its tick.
    warn(writesLost(store.name, workerIdsIn(forgotten), timeline.startOf(timeline.tickAt(wholeAtMs)), heldUntilMs));
  }

  /** One try is enough: a record that is not released comes free when its bound passes. */
  *#giveBack(): Steps<void> {
    const request = this.abandon();
    if (request) yield* this.#contact.tell(request);
  }
}

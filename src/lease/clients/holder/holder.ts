// The holder's side of the lease protocol: take, renew, and after a loss take anew.
import { type FlakepoolError, withReason } from '../../../errors.js';
import type { Clock } from '../../../sequence/clock.js';
import { noTick } from '../../../sequence/sequencer.js';
import { Claim } from '../../protocol/claim.js';
import { showsLostWrite } from '../../protocol/lost-writes.js';
import { isStandIn, type TakeTerms } from '../../protocol/owner.js';
import {
  acknowledgedBound,
  isFree,
  type LeaseReply,
  type LeaseRequest,
  type RecordStore,
  renewal,
} from '../../protocol/records.js';
import { reservedFor } from '../../protocol/reservation-owner.js';
import { Shortage } from '../../protocol/shortage.js';
import { type Candidate, identitiesIn, type Slot, type Terms, workerIdsIn } from '../../protocol/slots.js';
import type { Steps } from '../../protocol/steps.js';
import { longestPauseMs, StoreContact, type Trouble } from '../../protocol/store-contact.js';
import { type Survey, survey, surveyOnce, widestSurvey } from '../../protocol/survey.js';
import { ClockWatch } from './clock-watch.js';
import { leaseLapsed, leaseLost, writesLost } from './holder-errors.js';
import { LeaseLength, plentyFor } from './lease-length.js';
import { isRenewalOverdue, type Mint, openGrant, renewalDueInMs } from './mint.js';

export interface HolderSetup extends Terms {
  /** What to take instead of `count` when fewer than half of the worker IDs are free. Default: `count`. */
  readonly crowdedCount?: number;
  /** Worker IDs from this one up are left to backfills until the rest run short. */
  readonly backfillRoomFrom?: number;
  /** The lease is over a network, and was given no `ttlMs`. */
  readonly mayBeLong?: boolean;
  readonly store: RecordStore;
  readonly clock: Clock;
  readonly mint: Mint;
  newOwner(terms: TakeTerms): string;
  /** `undefined` when the trouble is over. */
  report(trouble: Trouble | undefined): void;
  warn(warning: FlakepoolError): void;
}

interface Take {
  readonly claim: Claim;
  readonly terms: TakeTerms;
  /** How many worker IDs make it whole. */
  readonly wanted: number;
  /** The worker IDs that are entered with the neighbours: those won, and those being asked for. */
  readonly entered: Set<number>;
  /** When the store was last seen to have the records. */
  wholeAtMs: number;
  /** The last bound that the store was seen to have lost. */
  forgottenBoundMs?: number;
}

interface Held {
  readonly storedBoundMs: number;
  /** The bound for minting. */
  readonly boundMs: number;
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
  #ended: { readonly take: Take; readonly held: Held; readonly boundsMs: readonly number[] } | undefined;

  constructor(setup: HolderSetup) {
    this.#setup = setup;
    this.#time = new ClockWatch(setup);
    this.#contact = new StoreContact({ ...setup, time: this.#time, holder: setup });
  }

  /** Never returns: the driver stops it by calling `abandon` and resuming it no more. */
  *run(): Steps<never> {
    for (;;) {
      const take = yield* this.#acquire();
      if (take) yield* this.#keep(take);
      yield* this.#giveBack();
      if (this.#time.mustStartOver()) this.#time.startOver();
    }
  }

  /** Stops all minting, and gives the request that releases whatever may be held. */
  abandon(): LeaseRequest | undefined {
    const { mint, timeline, neighbours } = this.#setup;
    const take = this.#take;
    if (!take) return undefined;
    this.#take = undefined;
    const held = this.#held();
    mint.grant.seal();
    const lastTick = mint.highestTick();
    for (const workerId of take.entered) neighbours.leave(workerId, lastTick);
    const request = take.claim.releaseOf(take.claim.asked, timeline.startOf(lastTick));
    this.#ended = Number.isFinite(held.boundMs) ? { take, held, boundsMs: request.boundsMs } : undefined;
    return request;
  }

  /** Takes the reply to `abandon`'s request, which is the last chance to learn that the store lost the lease. */
  released({ before }: LeaseReply): void {
    if (!this.#ended || !before) return;
    const { timeline } = this.#setup;
    const { take, held, boundsMs } = this.#ended;
    const { asked, won, owner } = take.claim;
    const indexOf = new Map(asked.map(({ identity }, index) => [identity, index]));
    const runs = this.#time.nowMs() <= held.storedBoundMs;
    const forgotten = won.filter(({ identity, floorMs }) => {
      const index = indexOf.get(identity) ?? 0;
      const [record, releasedMs] = [before[index], boundsMs[index]];
      // A client that reconnects may send the release again, which then finds its own work, or a successor.
      if (record?.owner === null && record.boundMs === releasedMs) return false;
      // A release that left the record as it was found lets a late copy of the take match again.
      if (record?.owner === owner && releasedMs === floorMs) return false;
      if (!record?.owner || record.owner === owner) return showsLostWrite(record, owner, held.storedBoundMs, runs);
      // A pool comes after the last tick. A move's token follows the bound at once.
      const isPool = !reservedFor(record) && !isStandIn(record.owner);
      const usedUntilMs = isPool ? timeline.startOf(timeline.tickAt(releasedMs) + 1) - 1 : releasedMs;
      return showsLostWrite(record, owner, Math.min(usedUntilMs, held.storedBoundMs), runs);
    });
    this.#warnOfLostWrites(take, forgotten, held);
  }

  /** Gives nothing if the pool must start over. */
  *#acquire(): Steps<Take | undefined> {
    const { count, crowdedCount = count, among, timeline, random, report } = this.#setup;
    const { backfillRoomFrom = Number.POSITIVE_INFINITY } = this.#setup;
    // The backfills' room comes last. Before it comes a lease that was never given back: its holder may only be paused.
    const rankOf = ({ workerId, record }: Candidate) =>
      (workerId >= backfillRoomFrom ? 2 : 0) + (record?.owner ? 1 : 0);
    let shortage: Shortage | undefined;
    // A small sample is enough where nearly all are free, and it keeps a pool's start short.
    let sampleSize = Math.max(firstSample, 2 * count);
    for (let round = 0; !this.#time.mustStartOver(); round++) {
      const { candidates, full, mayForget } = yield* this.#survey(sampleSize);
      const nowMs = this.#time.nowMs();
      if (this.#time.hasJumped(nowMs)) continue;
      // A take in parts keeps to the time that its token states. If ID time has been set back since, it keeps to the
      // present too, since a rival's lease may still run.
      const freeAtMs = Math.min(this.#take?.terms.takenAtMs ?? nowMs, nowMs);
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
        this.#take ??= this.#newTake(wanted, nowMs, !mayForget);
        const take = this.#take;
        yield* this.#claim(take, free.slice(0, needed), nowMs);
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
        const trouble = yield* shortage.assess(free.length, taken, nowMs);
        report(full ? { ...trouble, error: withReason('store-refused', full) } : trouble);
      }
      yield* this.#contact.yieldToRivals(round, random());
    }
    return undefined;
  }

  /** Reads a random sample of the worker IDs on offer. */
  *#survey(size: number): Steps<Survey> {
    const { among, neighbours, slotOf, random } = this.#setup;
    const sample = among.sample(size, random).map(slotOf);
    // One token never asks for a worker ID twice: a late copy of the first request could be the one that wins.
    const asked = new Set(identitiesIn(this.#take?.claim.asked ?? []));
    const unasked = sample.filter(({ identity }) => !asked.has(identity));
    const found = yield* survey(this.#contact, unasked);
    this.#time.accept(found);
    const isOnOffer = ({ workerId, record }: Candidate) => !neighbours.uses(workerId) && (record || !found.full);
    return { ...found, candidates: found.candidates.filter(isOnOffer) };
  }

  #newTake(wanted: number, takenAtMs: number, storeKeepsWrites: boolean): Take {
    const { count, among, ttlMs, mayBeLong, newOwner } = this.#setup;
    const terms = { takenAtMs, ttlMs, mayBeLong: mayBeLong && storeKeepsWrites && among.size >= plentyFor(count) };
    return {
      claim: new Claim(this.#contact, newOwner(terms)),
      terms,
      wanted,
      entered: new Set(),
      wholeAtMs: takenAtMs,
    };
  }

  *#claim(take: Take, chosen: Candidate[], nowMs: number): Steps<void> {
    const { ttlMs, neighbours } = this.#setup;
    for (const { workerId } of chosen) {
      take.entered.add(workerId);
      neighbours.enter(workerId);
    }
    for (const { workerId } of yield* take.claim.take(chosen, nowMs + ttlMs)) {
      take.entered.delete(workerId);
      neighbours.leave(workerId, noTick);
    }
  }

  #open({ owner, won, boundMs }: Claim): void {
    const { timeline, mint, report } = this.#setup;
    const aboveFound = won.map(({ floorMs }) => timeline.tickAt(floorMs) + 1);
    // No later than the bound, in case the clock has jumped since.
    const firstTick = Math.max(timeline.tickAt(Math.min(this.#time.nowMs(), boundMs)), ...aboveFound);
    openGrant(mint, { owner, workerIds: workerIdsIn(won), firstTick, boundMs });
    report(undefined);
  }

  /** Renews until a worker ID turns out to be lost, or the pool must start over. */
  *#keep(take: Take): Steps<void> {
    const { ttlMs, maxBorrowMs, mint, warn } = this.#setup;
    const length = new LeaseLength(this.#setup, this.#contact, take.terms.mayBeLong ?? false);
    // Borrowing brings a renewal forward. Where it could use up much of the lease, wake before one is due.
    const longestWaitMs = maxBorrowMs > ttlMs / 3 ? Math.min(ttlMs / 6, longestPauseMs) : longestIdleMs;
    while (!this.#time.mustStartOver()) {
      const lapseMs = mint.grant.collectLapseMs();
      if (lapseMs > 0) warn(leaseLapsed(lapseMs));
      const nowMs = this.#time.nowMs();
      const [renewedBoundMs, frontMs] = [mint.grant.renewedBoundMs(), mint.frontMs(nowMs)];
      const waitMs = Math.min(renewalDueInMs(renewedBoundMs, frontMs, ttlMs), length.untilLookMs(), longestWaitMs);
      if (this.#time.hasJumped(nowMs)) yield* this.#checkClock(take);
      else if (waitMs > 0) yield { waitMs };
      else if (length.untilLookMs() <= 0 && !isRenewalOverdue(renewedBoundMs, frontMs, ttlMs))
        yield* length.look(nowMs);
      else if (!(yield* this.#renew(take, nowMs, frontMs, length.lengthMs()))) return;
    }
  }

  *#checkClock({ claim }: Take): Steps<void> {
    const found = this.#time.undoJump() ? undefined : yield* surveyOnce(this.#contact, claim.won);
    if (!found) return;
    this.#time.accept(found);
    this.#setup.report(undefined);
  }

  /** One try. False if a worker ID is lost. */
  *#renew(take: Take, nowMs: number, frontMs: number, lengthMs: number): Steps<boolean> {
    const { ttlMs, mint, report, warn } = this.#setup;
    const { grant } = mint;
    const { owner, won } = take.claim;
    const held = this.#held();
    // Every renewal raises the bound: that is how lost writes show, and how an operator sees that the pool runs.
    const wantedMs = Math.max(frontMs + lengthMs, held.storedBoundMs + 1);
    const reply = yield* this.#contact.askOnce(renewal(owner, identitiesIn(won), held.storedBoundMs, nowMs, wantedMs));
    if (!reply) return true;
    const answeredAtMs = this.#time.nowMs();
    const { before } = reply;
    const ran = nowMs <= held.storedBoundMs;
    const forgotten = won.filter((_, index) => before && showsLostWrite(before[index], owner, held.storedBoundMs, ran));
    this.#warnOfLostWrites(take, forgotten, held);
    // It would look like a lapse that lasts until the wrong time.
    if (this.#time.hasJumped(answeredAtMs)) return true;

    const lapsed = answeredAtMs > grant.storedBoundMs();
    const storedMs = acknowledgedBound(reply, owner);
    // A pool that does not heed the quarantine may be minting already.
    const hasRival = reply.records.some((record) => record?.owner && record.owner !== owner && record.boundMs > nowMs);
    if (
      reply.quarantinedForMs &&
      !hasRival &&
      (storedMs === undefined || storedMs <= grant.storedBoundMs() || lapsed)
    ) {
      yield* this.#contact.sitOut(reply);
    } else if (storedMs === undefined) {
      const lost = won.filter((_, index) => reply.records[index]?.owner !== owner);
      const cause = take.forgottenBoundMs === held.storedBoundMs ? 'forgotten' : lapsed ? 'lapsed' : 'unknown';
      warn(leaseLost(workerIdsIn(lost), cause));
      return false;
    } else {
      take.wholeAtMs = nowMs;
      grant.extend(grant.generation(), Math.min(storedMs, frontMs + ttlMs), this.#time.nowMs());
      grant.noteStoredBound(storedMs);
      mint.alertAll();
      report(undefined);
    }
    return true;
  }

  #held(): Held {
    const { grant } = this.#setup.mint;
    return { storedBoundMs: grant.storedBoundMs(), boundMs: grant.boundMs() };
  }

  /** It warns once for each bound that the store forgot. */
  #warnOfLostWrites(take: Take, forgotten: readonly Slot[], { storedBoundMs, boundMs }: Held): void {
    const { store, timeline, mint, warn } = this.#setup;
    if (forgotten.length === 0 || take.forgottenBoundMs === storedBoundMs) return;
    take.forgottenBoundMs = storedBoundMs;
    // An ID carries the start of its tick.
    const fromMs = timeline.startOf(timeline.tickAt(take.wholeAtMs));
    warn(writesLost(store.name, workerIdsIn(forgotten), fromMs, Math.max(boundMs, mint.grant.boundMs())));
  }

  /** One try is enough: a record that is not released comes free when its bound passes. */
  *#giveBack(): Steps<void> {
    const request = this.abandon();
    if (request) yield* this.#contact.tryOnce(request);
  }
}

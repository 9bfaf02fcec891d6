// Makes a span of the past one job's own, for some worker IDs, through the lease protocol.
//
// A record says that no tick after its bound was ever minted. So a worker ID with no record, or with its bound in a
// tick before the span, is unused throughout the span, and one take that raises the bound to the span's end keeps
// everyone else out of it for ever: no release goes below the bound that its holder found. No clock takes part in that.
import type { FlakepoolError } from '../errors.js';
import { clockSkewed } from '../lease/clients/holder/holder-errors.js';
import { parseOwner } from '../lease/protocol/owner.js';
import {
  greatestSkewMs,
  isFree,
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
} from '../lease/protocol/records.js';
import type { Steps } from '../lease/protocol/steps.js';
import { mostLostRaces, StoreContact } from '../lease/protocol/store-contact.js';
import { keepsRefusing } from '../lease/protocol/store-errors.js';
import type { TimeSource } from '../sequence/clock.js';
import { noneUnused, storeMayHaveForgotten } from './errors.js';
import type { ClaimTerms } from './terms.js';

export interface ClaimSetup extends ClaimTerms {
  readonly time: TimeSource;
  identityOf(workerId: number): string;
  /** A token that nothing else uses. */
  newOwner(): string;
  random(): number;
  warn(warning: FlakepoolError): void;
}

const widestSample = 8192;

export class SpanClaim {
  readonly #setup: ClaimSetup;
  readonly #contact: StoreContact;
  /** The latest record seen for each worker ID that is not yet won. */
  readonly #candidates = new Map<number, LeaseRecord | undefined>();
  /** The highest bound found for each worker ID asked for. A late copy of any of those requests may be what wins. */
  readonly #foundMs = new Map<number, number>();
  #won: number[] = [];
  #owner = '';
  #warnedOfLoss = false;

  constructor(setup: ClaimSetup) {
    this.#setup = setup;
    this.#contact = new StoreContact({ ...setup, clock: setup.time });
  }

  /** Gives the worker IDs in ascending order, or throws. */
  *run(): Steps<number[]> {
    const { count, storeName, random } = this.#setup;
    for (let round = 1; ; round++) {
      yield* this.#survey();
      const unusedCount = this.#unused().length;
      if (unusedCount >= count && (yield* this.#takeAll())) return this.#won.sort((a, b) => a - b);
      const isLast = round === mostLostRaces;
      if (unusedCount < count && (isLast || unusedCount + this.#countUnsettled() < count)) {
        throw noneUnused(this.#setup, unusedCount, this.#candidates);
      }
      if (isLast) throw keepsRefusing(storeName);
      yield* this.#contact.yieldToRivals(round, random());
    }
  }

  /** If it cannot win enough, it gives back what it has: rivals that each kept a part would all lose. */
  *#takeAll(): Steps<boolean> {
    const { count, newOwner } = this.#setup;
    // A token for each round, so that a late release of one round cannot undo the next.
    this.#owner = newOwner();
    this.#won = [];
    this.#foundMs.clear();
    try {
      for (let chosen = this.#choose(); chosen.length > 0 && (yield* this.#take(chosen)); ) chosen = this.#choose();
    } catch (error) {
      // One try, since the store is failing already.
      yield { request: this.#release([]) };
      throw error;
    }
    if (this.#won.length < count) {
      yield* this.#contact.ask(this.#release([]));
      return false;
    }
    // One try is enough: uniqueness does not need it.
    yield { request: this.#release(this.#won) };
    return true;
  }

  *#survey(): Steps<void> {
    const { among, span, time, storeName, identityOf, random } = this.#setup;
    const workerIds = among.sample(widestSample, random);
    const { records, storeTimeMs } = yield* this.#ask({ op: 'read', identities: workerIds.map(identityOf) });
    // A bound in the future would keep live pools off the worker ID until then.
    if (storeTimeMs !== undefined && span.toMs > storeTimeMs + greatestSkewMs) {
      throw clockSkewed(storeName, storeTimeMs, time.wallMs(), greatestSkewMs);
    }
    this.#candidates.clear();
    for (const [index, workerId] of workerIds.entries()) this.#candidates.set(workerId, records[index]);
  }

  #isUnused(record: LeaseRecord | undefined): boolean {
    return isFree(record, this.#setup.timeline, this.#setup.span.fromMs);
  }

  #unused(): [number, LeaseRecord | undefined][] {
    const { generators } = this.#setup;
    return [...this.#candidates].filter(([workerId, record]) => this.#isUnused(record) && !generators.use(workerId));
  }

  /** How many are in the hands of other backfills that have not finished, and may yet give them back. */
  #countUnsettled(): number {
    const latestMs = this.#setup.time.wallMs();
    return [...this.#candidates.values()].filter(
      (record) =>
        record?.owner && !parseOwner(record.owner)?.terms && record.boundMs <= latestMs && !this.#isUnused(record),
    ).length;
  }

  /** All that are still needed, or none if there are too few. */
  #choose(): number[] {
    const unused = this.#unused();
    const needed = this.#setup.count - this.#won.length;
    if (unused.length < needed) return [];
    // The latest bound first: jobs that move forward in time keep to one worker ID, and leave the rest for older spans.
    unused.sort(([, a], [, b]) => (b?.boundMs ?? -1) - (a?.boundMs ?? -1));
    // In one order for all takers, so that of two rivals for the same worker IDs one usually wins them all.
    return unused
      .slice(0, needed)
      .map(([workerId]) => workerId)
      .sort((a, b) => a - b);
  }

  /** False if the store refused one that it still shows as unused, as a store whose reads are stale may. */
  *#take(workerIds: number[]): Steps<boolean> {
    const { span, timeline, generators, identityOf } = this.#setup;
    const owner = this.#owner;
    const found = workerIds.map((workerId) => this.#candidates.get(workerId));
    for (const [index, workerId] of workerIds.entries()) {
      this.#foundMs.set(workerId, Math.max(this.#foundMs.get(workerId) ?? 0, found[index]?.boundMs ?? 0));
      // Before the request, since a generator can be made while it is under way.
      generators.keepAfter(workerId, timeline.tickAt(span.toMs));
    }
    const identities = workerIds.map(identityOf);
    const { records } = yield* this.#ask({ op: 'take', identities, owner, found, boundMs: span.toMs });
    for (const [index, workerId] of workerIds.entries()) {
      if (records[index]?.owner === owner) {
        this.#won.push(workerId);
        this.#candidates.delete(workerId);
      } else {
        this.#candidates.set(workerId, records[index]);
      }
    }
    return records.every((record) => !this.#isUnused(record));
  }

  /**
   * Leaves no owner that could be taken for a crashed pool. Worker IDs that are not `kept` get their old bound back,
   * for another job.
   */
  #release(kept: readonly number[]): LeaseRequest {
    const { span, identityOf } = this.#setup;
    const asked = [...this.#foundMs];
    const identities = asked.map(([workerId]) => identityOf(workerId));
    const boundsMs = asked.map(([workerId, foundMs]) => (kept.includes(workerId) ? span.toMs : foundMs));
    return { op: 'release', identities, owner: this.#owner, boundsMs };
  }

  /** Repeats the request until a store that is fit to take from answers it. */
  *#ask(request: LeaseRequest): Steps<LeaseReply> {
    for (;;) {
      const reply = yield* this.#contact.ask(request);
      this.#warnOfLoss(reply);
      if (!reply.quarantinedForMs) return reply;
      yield* this.#contact.sitOut(reply);
    }
  }

  #warnOfLoss({ lossSign, quarantinedForMs }: LeaseReply): void {
    const { storeName, warn } = this.#setup;
    if (this.#warnedOfLoss || !(lossSign || quarantinedForMs)) return;
    this.#warnedOfLoss = true;
    warn(storeMayHaveForgotten(storeName, lossSign, quarantinedForMs));
  }
}

// Makes a span of the past one job's own, for some worker IDs, through the lease protocol.
//
// A record says that no tick after its bound was ever minted. So a worker ID with no record, or with its bound in a
// tick before the span, is unused throughout the span, and one take that raises the bound to the span's end keeps
// everyone else out of it for ever: no release goes below the bound that its holder found. No clock takes part in that.
import type { FlakepoolError } from '../errors.js';
import { clockSkewed } from '../lease/holder-errors.js';
import { greatestSkewMs, type LeaseRecord, type LeaseReply, type LeaseRequest } from '../lease/protocol.js';
import type { Steps } from '../lease/steps.js';
import { patienceMs, StoreContact } from '../lease/store-contact.js';
import type { TimeSource } from '../sequence/clock.js';
import { keepsRefusing, noneUnused, storeMayHaveForgotten } from './errors.js';
import type { ClaimTerms } from './terms.js';

export interface ClaimSetup extends ClaimTerms {
  readonly ttlMs: number;
  /** A token that nothing else uses. */
  readonly owner: string;
  readonly time: TimeSource;
  identityOf(workerId: number): string;
  random(): number;
  warn(warning: FlakepoolError): void;
}

const widestSample = 8192;
const shortestPauseMs = 10;

const backoffMs = (attempt: number) => shortestPauseMs * 2 ** attempt;

export class SpanClaim {
  readonly #setup: ClaimSetup;
  readonly #contact: StoreContact;
  /** The latest record seen for each worker ID that is not yet won. */
  readonly #candidates = new Map<number, LeaseRecord | undefined>();
  /** The highest bound found for each worker ID asked for. A late copy of any of those requests may be what wins. */
  readonly #foundMs = new Map<number, number>();
  readonly #won: number[] = [];
  #warnedOfLoss = false;

  constructor(setup: ClaimSetup) {
    this.#setup = setup;
    this.#contact = new StoreContact({ ...setup, clock: setup.time });
  }

  /** Gives the worker IDs in ascending order, or throws. */
  *run(): Steps<number[]> {
    try {
      yield* this.#survey();
      for (let refusals = 0; this.#won.length < this.#setup.count; ) {
        if (yield* this.#take(this.#choose())) continue;
        if (backoffMs(refusals) >= patienceMs) throw keepsRefusing(this.#setup.storeName);
        yield { waitMs: backoffMs(refusals++) };
      }
    } catch (error) {
      yield* this.#release([]);
      throw error;
    }
    yield* this.#release(this.#won);
    return this.#won.sort((a, b) => a - b);
  }

  *#survey(): Steps<void> {
    const { among, span, time, storeName, identityOf, random } = this.#setup;
    const workerIds = among.sample(widestSample, random);
    const { records, storeTimeMs } = yield* this.#ask({ op: 'read', identities: workerIds.map(identityOf) });
    // A bound in the future would keep live pools off the worker ID until then.
    if (storeTimeMs !== undefined && span.toMs > storeTimeMs + greatestSkewMs) {
      throw clockSkewed(storeName, storeTimeMs, time.wallMs(), greatestSkewMs);
    }
    for (const [index, workerId] of workerIds.entries()) this.#candidates.set(workerId, records[index]);
  }

  #choose(): number[] {
    const { count, span, timeline, generators } = this.#setup;
    const firstTick = timeline.tickAt(span.fromMs);
    const unused = [...this.#candidates].filter(
      ([workerId, record]) => (!record || timeline.tickAt(record.boundMs) < firstTick) && !generators.use(workerId),
    );
    const needed = count - this.#won.length;
    if (unused.length < needed) throw noneUnused(this.#setup, this.#won.length + unused.length, this.#candidates);
    // The latest bound first: jobs that move forward in time keep to one worker ID, and leave the rest for older spans.
    unused.sort(([, a], [, b]) => (b?.boundMs ?? -1) - (a?.boundMs ?? -1));
    // In one order for all takers, so that of two rivals for the same worker IDs one usually wins them all.
    return unused
      .slice(0, needed)
      .map(([workerId]) => workerId)
      .sort((a, b) => a - b);
  }

  /** False if the store refused without showing a rival, as one whose reads are stale may. */
  *#take(workerIds: number[]): Steps<boolean> {
    const { owner, span, timeline, generators, identityOf } = this.#setup;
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
    return records.some(
      (record, index) => record?.owner !== found[index]?.owner || record?.boundMs !== found[index]?.boundMs,
    );
  }

  /**
   * Leaves no owner that could be taken for a crashed pool. Worker IDs that are not `kept` get their old bound back,
   * for another job. One try is enough: uniqueness does not need it.
   */
  *#release(kept: readonly number[]): Steps<void> {
    const { owner, span, identityOf } = this.#setup;
    const asked = [...this.#foundMs];
    if (asked.length === 0) return;
    const identities = asked.map(([workerId]) => identityOf(workerId));
    const boundsMs = asked.map(([workerId, foundMs]) => (kept.includes(workerId) ? span.toMs : foundMs));
    yield { request: { op: 'release', identities, owner, boundsMs } };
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

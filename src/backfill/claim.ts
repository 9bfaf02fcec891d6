// Makes a span of the past one job's own, for some worker IDs, through the lease protocol.
//
// A record says that no tick after its bound was ever minted. So a worker ID with no record, or with its bound in a
// tick before the span, is unused throughout the span, and one take that raises the bound to the span's end keeps
// everyone else out of it for ever: no release goes below the bound that its holder found. No clock takes part in that.
//
// Like the holder, it does no I/O and never sleeps. It yields each request and each wait to a driver.
import { invalidOption } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import type { Steps } from '../lease/holder.js';
import { clockSkewed } from '../lease/holder-errors.js';
import { greatestSkewMs, type LeaseRecord, type LeaseReply, type LeaseRequest } from '../lease/protocol.js';
import { unreachable } from '../lease/store-errors.js';
import type { WorkerIdSet } from '../lease/worker-ids.js';
import type { TimeSource } from '../sequence/clock.js';
import type { Timeline } from '../sequence/timeline.js';
import { keepsLosingWrites, keepsRefusing, noneUnused, storeMayHaveForgotten } from './errors.js';
import type { Span } from './span.js';

export interface ClaimSetup {
  readonly count: number;
  readonly among: WorkerIdSet;
  readonly span: Span;
  readonly timeline: Timeline;
  readonly storeName: string;
  /** A token that nothing else uses. */
  readonly owner: string;
  readonly time: TimeSource;
  /** This thread's generators, which mint without a lease. */
  readonly generators: {
    use(workerId: number): boolean;
    keepAfter(workerId: number, tick: number): void;
  };
  identityOf(workerId: number): string;
  random(): number;
  warn(warning: FlakepoolError): void;
}

/** For how long a store may give no answer, or refuse takes without a reason. */
export const patienceMs = 5000;
const widestSample = 8192;
const shortestPauseMs = 10;
const longestPauseMs = 500;

const backoffMs = (attempt: number) => shortestPauseMs * 2 ** attempt;

export class SpanClaim {
  readonly #setup: ClaimSetup;
  /** The latest record seen for each worker ID that is not yet won. */
  readonly #candidates = new Map<number, LeaseRecord | undefined>();
  /** The highest bound found for each worker ID asked for. A late copy of any of those requests may be what wins. */
  readonly #foundMs = new Map<number, number>();
  readonly #won: number[] = [];
  #quarantineEndMs: number | undefined;
  #warnedOfLoss = false;

  constructor(setup: ClaimSetup) {
    this.#setup = setup;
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
    const { time, storeName } = this.#setup;
    let endMs = time.monotonicMs() + patienceMs;
    for (let attempt = 0; ; attempt++) {
      const outcome = yield { request };
      if (outcome && 'reply' in outcome) {
        this.#warnOf(outcome.reply);
        if (!outcome.reply.quarantinedForMs) return outcome.reply;
        yield* this.#sitOut(outcome.reply.quarantinedForMs);
        endMs = time.monotonicMs() + patienceMs;
      } else if (outcome?.error instanceof FlakepoolError) {
        throw outcome.error;
      } else if (time.monotonicMs() >= endMs) {
        throw unreachable(storeName, outcome?.error);
      } else {
        yield { waitMs: Math.min(backoffMs(attempt), longestPauseMs) };
      }
    }
  }

  #warnOf({ cautions = [], lossSign, quarantinedForMs }: LeaseReply): void {
    const { storeName, warn } = this.#setup;
    for (const caution of cautions) warn(invalidOption(caution));
    if (this.#warnedOfLoss || !(lossSign || quarantinedForMs)) return;
    this.#warnedOfLoss = true;
    warn(storeMayHaveForgotten(storeName, lossSign, quarantinedForMs));
  }

  /** Meanwhile the pools that are running write their records back. */
  *#sitOut(quarantinedForMs: number): Steps<void> {
    const { time, storeName } = this.#setup;
    this.#quarantineEndMs ??= time.monotonicMs() + quarantinedForMs;
    if (time.monotonicMs() > this.#quarantineEndMs + patienceMs) throw keepsLosingWrites(storeName);
    yield { waitMs: Math.min(quarantinedForMs, longestPauseMs) };
  }
}

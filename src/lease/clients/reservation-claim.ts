// Makes worker IDs a reservation's own: all of them or none.
//
// It first takes them as a pool would, for a short while, so that a loss to a rival or a crash leaves nothing for
// long. Only when it holds them all does it renew them to the bound that never comes. From then on it gives none back,
// since another call with the same name may have found them reserved and told its caller to mint. So a failure
// in that last step can leave some reserved, and its error names them.
import { FlakepoolError, warningOf } from '../../errors.js';
import type { TimeSource } from '../../sequence/clock.js';
import { describeTime } from '../../sequence/timeline.js';
import { clocksAgree, greatestSkewMs, isFree, type LeaseReply, type LeaseRequest } from '../protocol/records.js';
import { describeReserved, parseReservationOwner, reservedBoundMs, reservedFor } from '../protocol/reservation.js';
import { type Candidate, Shortage, type Terms } from '../protocol/shortage.js';
import type { Steps } from '../protocol/steps.js';
import { mostLostRaces, StoreContact } from '../protocol/store-contact.js';
import { keepsRefusing } from '../protocol/store-errors.js';
import { describeWorkerIds } from '../worker-ids.js';
import { batchesOf } from './batches.js';
import { clockSkewed } from './holder/holder-errors.js';

export interface ReservationSetup extends Omit<Terms, 'count'> {
  readonly name: string;
  /** For how long the first take holds. */
  readonly holdMs: number;
  readonly time: TimeSource;
  identityOf(workerId: number): string;
  newOwner(takenAtMs: number): string;
  random(): number;
  warn(warning: FlakepoolError): void;
}

/** Worker IDs that were released a moment ago come free within a tick or two, which is not worth a warning. */
const quietWaitMs = 500;

export class ReservationClaim {
  readonly #setup: ReservationSetup;
  readonly #contact: StoreContact;
  readonly #neverUsed: number[] = [];
  readonly #mayBeReserved = new Set<number>();
  readonly #warnedOf = new Set<string | undefined>();

  constructor(setup: ReservationSetup) {
    this.#setup = setup;
    this.#contact = new StoreContact({ ...setup, clock: setup.time });
  }

  /** Reserves all of `among`, and gives those that the store shows were never used. */
  *run(): Steps<number[]> {
    try {
      for (let round = 0; round < mostLostRaces; round++) {
        if (yield* this.#tryOnce()) return this.#neverUsed.sort((a, b) => a - b);
        yield* this.#contact.yieldToRivals(round, this.#setup.random());
      }
      throw keepsRefusing(this.#setup.storeName);
    } catch (error) {
      throw error instanceof FlakepoolError && this.#mayBeReserved.size > 0
        ? partlyReserved(error, [...this.#mayBeReserved])
        : error;
    }
  }

  *#tryOnce(): Steps<boolean> {
    const { free, reserved, nowMs } = yield* this.#waitUntilFree();
    const leadMs = this.#leadMsOf(reserved);
    // A token for each round, so that a late release of one round cannot undo the next.
    const owner = this.#setup.newOwner(nowMs);
    if (!(yield* this.#takeAll(owner, free, nowMs))) return false;
    const kept = yield* this.#keepForEver([...reserved, ...free.map(({ workerId }) => ({ workerId, owner }))]);
    for (const { workerId, record } of free) {
      if (kept.has(workerId) && !record?.boundMs) this.#neverUsed.push(workerId);
    }
    yield* this.#contact.pause(leadMs);
    return kept.size === reserved.length + free.length;
  }

  /** `reserved` are those that have this name already. */
  *#waitUntilFree(): Steps<{ free: Candidate[]; reserved: Owned[]; nowMs: number }> {
    const { name, among, timeline, time, storeName, random } = this.#setup;
    let wait: { shortage: Shortage; sinceMs: number } | undefined;
    for (let round = 0; ; round++) {
      const { candidates, nowMs } = yield* this.#survey();
      const foreign = candidates.filter(({ record }) => (reservedFor(record) ?? name) !== name);
      if (foreign.length > 0) throw reservedForAnother(foreign, storeName);
      const reserved = candidates.flatMap(({ workerId, record }) =>
        record?.owner && reservedFor(record) ? { workerId, owner: record.owner } : [],
      );
      const rest = candidates.filter(({ record }) => !reservedFor(record));
      const taken = rest.filter(({ record }) => !isFree(record, timeline, nowMs));
      if (taken.length === 0) return { free: rest, reserved, nowMs };

      const sinceMs = time.monotonicMs();
      wait ??= { shortage: new Shortage({ ...this.#setup, count: among.size }, sinceMs, 'reservation'), sinceMs };
      const { error, outlook } = wait.shortage.assess(among.size - taken.length, taken, nowMs, sinceMs);
      if (outlook === 'lasting') throw error;
      if (sinceMs - wait.sinceMs >= quietWaitMs) {
        this.#warnOnce(warningOf('waiting-for-worker-ids', `Waiting for worker IDs. ${error.message}`));
      }
      yield* this.#contact.yieldToRivals(round, random());
    }
  }

  /** The time is the earlier of two clocks: whoever mints under the reservation may go by either. */
  *#survey(): Steps<{ candidates: Candidate[]; nowMs: number }> {
    const { among, time, storeName, identityOf } = this.#setup;
    const workerIds = among.members();
    for (;;) {
      const askedAtMs = time.wallMs();
      const reply = yield* this.#contact.ask({ op: 'read', identities: workerIds.map(identityOf) });
      const localMs = time.wallMs();
      const { records, storeTimeMs = localMs } = reply;
      if (!clocksAgree(storeTimeMs, askedAtMs, localMs)) {
        throw clockSkewed(storeName, storeTimeMs, localMs, greatestSkewMs);
      }
      if (!reply.quarantinedForMs) {
        const candidates = workerIds.map((workerId, index) => ({ workerId, record: records[index] }));
        return { candidates, nowMs: Math.min(localMs, storeTimeMs) };
      }
      this.#warnOnce(this.#contact.quarantineOf(reply));
      yield* this.#contact.sitOut(reply);
    }
  }

  /** Another host may have reserved them just now, and pools used them until a time that this clock has yet to reach. */
  #leadMsOf(reserved: readonly Owned[]): number {
    const { timeline, time } = this.#setup;
    const localMs = time.wallMs();
    let leadMs = 0;
    for (const { workerId, owner } of reserved) {
      const fromMs = timeline.startOf(timeline.tickAt(parseReservationOwner(owner)?.takenAtMs ?? 0));
      if (fromMs > localMs + greatestSkewMs) throw reservedLater(workerId, fromMs, localMs);
      leadMs = Math.max(leadMs, fromMs + 1 - localMs);
    }
    return leadMs;
  }

  /** If it does not win them all, it gives back what it has. */
  *#takeAll(owner: string, free: readonly Candidate[], nowMs: number): Steps<boolean> {
    const { holdMs, time } = this.#setup;
    const startMs = time.monotonicMs();
    const asked: Candidate[][] = [];
    const isWon = (records: LeaseReply['records']) => records.every((record) => record?.owner === owner);
    let hasAll = true;
    try {
      for (const batch of batchesOf(free)) {
        asked.push(batch);
        const [identities, found] = [this.#identitiesOf(batch), batch.map(({ record }) => record)];
        hasAll = isWon(yield* this.#write({ op: 'take', identities, owner, found, boundMs: nowMs + holdMs }));
        if (!hasAll) break;
      }
      // After a freeze, or on a slow store, a pool may take one at any moment. Find that out while all can be given back.
      const tookMs = Math.ceil(time.monotonicMs() - startMs);
      for (const batch of tookMs > holdMs / 2 ? asked : []) {
        hasAll &&= isWon(yield* this.#renew(owner, batch, nowMs + tookMs + holdMs));
      }
    } catch (error) {
      // Only while the store answers: the takes lapse by themselves.
      for (const batch of asked) if (!('reply' in ((yield { request: this.#release(owner, batch) }) ?? {}))) break;
      throw error;
    }
    for (const batch of hasAll ? [] : asked) yield* this.#write(this.#release(owner, batch));
    return hasAll;
  }

  /** Gives those that the store acknowledged. For one that was reserved already, that shows the read was not stale. */
  *#keepForEver(owned: readonly Owned[]): Steps<Set<number>> {
    const kept = new Set<number>();
    for (const owner of new Set(owned.map(({ owner }) => owner))) {
      for (const batch of batchesOf(owned.filter((one) => one.owner === owner))) {
        for (const { workerId } of batch) this.#mayBeReserved.add(workerId);
        const records = yield* this.#renew(owner, batch, reservedBoundMs);
        for (const [index, record] of records.entries()) {
          if (record?.owner === owner && reservedFor(record)) kept.add(batch[index].workerId);
          else this.#mayBeReserved.delete(batch[index].workerId);
        }
      }
    }
    return kept;
  }

  #renew(owner: string, batch: readonly { workerId: number }[], boundMs: number): Steps<LeaseReply['records']> {
    return this.#write({ op: 'renew', identities: this.#identitiesOf(batch), owner, boundMs, runsUntilMs: null });
  }

  #release(owner: string, batch: readonly Candidate[]): LeaseRequest {
    const boundsMs = batch.map(({ record }) => record?.boundMs ?? 0);
    return { op: 'release', identities: this.#identitiesOf(batch), owner, boundsMs };
  }

  *#write(request: LeaseRequest): Steps<LeaseReply['records']> {
    return (yield* this.#contact.ask(request)).records;
  }

  #identitiesOf(batch: readonly { workerId: number }[]): string[] {
    return batch.map(({ workerId }) => this.#setup.identityOf(workerId));
  }

  #warnOnce(warning: FlakepoolError): void {
    if (!this.#warnedOf.has(warning.reason)) this.#setup.warn(warning);
    this.#warnedOf.add(warning.reason);
  }
}

interface Owned {
  readonly workerId: number;
  readonly owner: string;
}

function reservedForAnother(foreign: readonly Candidate[], storeName: string): FlakepoolError {
  const workerIds = describeWorkerIds(foreign.map(({ workerId }) => workerId));
  return new FlakepoolError(
    'ERR_WORKER_IDS_TAKEN',
    `Worker IDs ${workerIds} have another reservation in ${storeName}. ${describeReserved(foreign)} Choose other ` +
      'worker IDs.',
  );
}

function reservedLater(workerId: number, fromMs: number, localMs: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `Worker ID ${workerId} was reserved at ${describeTime(fromMs)}, and pools may have used it until then, but this ` +
      `machine's clock reads ${describeTime(localMs)}. Set the clock right. If it is right, choose another worker ID.`,
  );
}

function partlyReserved({ code, message }: FlakepoolError, workerIds: readonly number[]): FlakepoolError {
  return new FlakepoolError(
    code,
    `${message} Worker IDs ${describeWorkerIds(workerIds)} may be reserved already. Reserve them all again with the ` +
      'same name, or clear those if nothing mints with them.',
  );
}

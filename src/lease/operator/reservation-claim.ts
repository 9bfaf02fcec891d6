// Makes worker IDs a reservation's own: all of them or none.
//
// It first takes them as a pool would, for a short while, so that a loss to a rival or a crash leaves nothing for
// long. Only when it holds them all does it renew them to the bound that never comes. From then on it gives none back,
// since another call with the same name may have found them reserved and told its caller to mint.
import { FlakepoolError, warningOf } from '../../errors.js';
import type { TimeSource } from '../../sequence/clock.js';
import { clockSkewed } from '../holder-errors.js';
import { greatestSkewMs, isFree, type LeaseRecord, type LeaseRequest } from '../protocol.js';
import { describeReserved, reservedBoundMs, reservedFor } from '../reservation.js';
import { type Candidate, Shortage, type Terms } from '../shortage.js';
import type { Steps } from '../steps.js';
import { mostLostRaces, StoreContact } from '../store-contact.js';
import { keepsRefusing } from '../store-errors.js';
import { describeWorkerIds } from '../worker-ids.js';
import { batchesOf } from './batches.js';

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
  readonly #warnedOf = new Set<string | undefined>();

  constructor(setup: ReservationSetup) {
    this.#setup = setup;
    this.#contact = new StoreContact({ ...setup, clock: setup.time });
  }

  /** Reserves all of `among`, and gives those that the store shows were never used. */
  *run(): Steps<number[]> {
    const { newOwner, storeName } = this.#setup;
    for (let round = 0; round < mostLostRaces; round++) {
      const { free, reserved, nowMs } = yield* this.#waitUntilFree();
      // A token for each round, so that a late release of one round cannot undo the next.
      const owner = newOwner(nowMs);
      if (yield* this.#takeAll(owner, free, nowMs)) {
        const won = free.map(({ workerId }) => ({ workerId, owner }));
        const kept = yield* this.#keepForEver([...reserved, ...won]);
        for (const { workerId, record } of free) {
          if (kept.has(workerId) && !record?.boundMs) this.#neverUsed.push(workerId);
        }
        if (kept.size === reserved.length + won.length) return this.#neverUsed.sort((a, b) => a - b);
      }
      yield* this.#contact.yieldToRivals(round, this.#setup.random());
    }
    throw keepsRefusing(storeName);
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
      if (storeTimeMs < Math.min(askedAtMs, localMs) - greatestSkewMs || storeTimeMs > localMs + greatestSkewMs) {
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

  /** If it does not win them all, it gives back what it has. */
  *#takeAll(owner: string, free: readonly Candidate[], nowMs: number): Steps<boolean> {
    const boundMs = nowMs + this.#setup.holdMs;
    const asked: Candidate[][] = [];
    for (const batch of batchesOf(free)) {
      asked.push(batch);
      const found = batch.map(({ record }) => record);
      const records = yield* this.#write({ op: 'take', identities: this.#identitiesOf(batch), owner, found, boundMs });
      if (records.every((record) => record?.owner === owner)) continue;
      for (const given of asked) {
        const boundsMs = given.map(({ record }) => record?.boundMs ?? 0);
        yield* this.#write({ op: 'release', identities: this.#identitiesOf(given), owner, boundsMs });
      }
      return false;
    }
    return true;
  }

  /** Gives those that the store acknowledged. For one that was reserved already, that shows the read was not stale. */
  *#keepForEver(owned: readonly Owned[]): Steps<Set<number>> {
    const kept = new Set<number>();
    try {
      for (const owner of new Set(owned.map(({ owner }) => owner))) {
        for (const batch of batchesOf(owned.filter((one) => one.owner === owner))) {
          const identities = this.#identitiesOf(batch);
          const records = yield* this.#write({
            op: 'renew',
            identities,
            owner,
            boundMs: reservedBoundMs,
            runsUntilMs: null,
          });
          for (const [index, record] of records.entries()) {
            if (record?.owner === owner && reservedFor(record)) kept.add(batch[index].workerId);
          }
        }
      }
    } catch (error) {
      if (!(error instanceof FlakepoolError)) throw error;
      const rest = 'Some of the worker IDs may be reserved already. Reserve them all again, with the same name.';
      throw new FlakepoolError(error.code, `${error.message} ${rest}`);
    }
    return kept;
  }

  *#write(request: LeaseRequest): Steps<readonly (LeaseRecord | undefined)[]> {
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

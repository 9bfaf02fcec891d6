// Makes worker IDs a reservation's own: all of them or none.
//
// It first takes them as a pool would, for a short while, so that a loss to a rival or a crash leaves nothing for
// long. Only when it holds them all does it renew them to the bound that never comes. From then on it gives none back,
// since another call with the same name may have found them reserved and told its caller to mint. So a failure
// in that last step can leave some reserved, and its error names them.
import { FlakepoolError, warningOf } from '../../errors.js';
import { isoOf } from '../../layout/time.js';
import { Claim } from '../protocol/claim.js';
import { greatestSkewMs, isFree } from '../protocol/records.js';
import {
  describeReserved,
  parseReservationOwner,
  reservedBoundMs,
  reservedFor,
} from '../protocol/reservation-owner.js';
import { quietWaitMs, Shortage } from '../protocol/shortage.js';
import { type Candidate, describeSlots, type Slot, type Terms, workerIdsIn } from '../protocol/slots.js';
import type { Steps } from '../protocol/steps.js';
import { mostLostRaces, type StoreContact } from '../protocol/store-contact.js';
import { keepsRefusing } from '../protocol/store-errors.js';
import { survey } from '../protocol/survey.js';

export interface ReservationSetup extends Omit<Terms, 'count'> {
  readonly contact: StoreContact;
  readonly name: string;
  /** For how long the first take holds. */
  readonly holdMs: number;
  newOwner(takenAtMs: number): string;
}

export class ReservationClaim {
  readonly #setup: ReservationSetup;
  readonly #neverUsed: Slot[] = [];
  readonly #mayBeReserved = new Set<number>();

  constructor(setup: ReservationSetup) {
    this.#setup = setup;
  }

  /** Reserves all of `among`, and gives those that the store shows were never used. */
  *run(): Steps<number[]> {
    const { contact, random } = this.#setup;
    try {
      for (let round = 0; round < mostLostRaces; round++) {
        if (yield* this.#tryOnce()) return workerIdsIn(this.#neverUsed);
        yield* contact.yieldToRivals(round, random());
      }
      throw keepsRefusing(contact.store.name);
    } catch (error) {
      if (!(error instanceof FlakepoolError) || this.#mayBeReserved.size === 0) throw error;
      throw partlyReserved(error, [...this.#mayBeReserved].map(this.#setup.slotOf));
    }
  }

  *#tryOnce(): Steps<boolean> {
    const { contact, among, newOwner } = this.#setup;
    const { candidates, nowMs } = yield* this.#waitUntilFree();
    const reserved = candidates.filter(({ record }) => reservedFor(record));
    const free = candidates.filter(({ record }) => !reservedFor(record));
    const leadMs = this.#leadMsOf(reserved);
    const claim = new Claim(contact, newOwner(nowMs));
    if (!(yield* this.#takeAll(claim, free, nowMs))) return false;

    // Renewing what was reserved already shows that the survey was not stale.
    let keptCount = 0;
    for (const owner of new Set(reserved.flatMap(({ record }) => record?.owner ?? []))) {
      const slots = reserved.filter(({ record }) => record?.owner === owner);
      keptCount += (yield* this.#keepForEver(new Claim(contact, owner), slots)).length;
    }
    const kept = yield* this.#keepForEver(claim, claim.won);
    this.#neverUsed.push(...kept.filter(({ floorMs }) => floorMs === 0));
    yield* contact.pause(leadMs);
    return keptCount + kept.length === among.size;
  }

  /** Returns when each candidate is free or has this name already. */
  *#waitUntilFree(): Steps<{ candidates: Candidate[]; nowMs: number }> {
    const { contact, name, among, timeline, slotOf, random } = this.#setup;
    let shortage: Shortage | undefined;
    for (let round = 0; ; round++) {
      const found = yield* survey(contact, among.members().map(slotOf), 'a reservation');
      const { candidates, localMs, storeTimeMs = localMs } = found;
      // Whoever mints under the reservation may go by either clock.
      const nowMs = Math.min(localMs, storeTimeMs);
      const foreign = candidates.filter(({ record }) => (reservedFor(record) ?? name) !== name);
      if (foreign.length > 0) throw reservedForAnother(foreign, contact.store.name);
      const taken = candidates.filter(({ record }) => !reservedFor(record) && !isFree(record, timeline, nowMs));
      if (taken.length === 0) return { candidates, nowMs };

      shortage ??= new Shortage({ ...this.#setup, count: among.size }, contact, 'reservation');
      const { error, outlook } = yield* shortage.assess(among.size - taken.length, taken, nowMs);
      if (outlook === 'lasting') throw error;
      if (shortage.waitedMs() >= quietWaitMs) {
        contact.warnOnce(warningOf('waiting-for-worker-ids', `Waiting for worker IDs. ${error.message}`));
      }
      yield* contact.yieldToRivals(round, random());
    }
  }

  /** Another host may have reserved them just now, and pools used them until a time that this clock has yet to reach. */
  #leadMsOf(reserved: readonly Candidate[]): number {
    const { timeline, contact } = this.#setup;
    const localMs = contact.time.wallMs();
    let leadMs = 0;
    for (const { workerId, record } of reserved) {
      const fromMs = timeline.startOf(timeline.tickAt(parseReservationOwner(record?.owner)?.takenAtMs ?? 0));
      if (fromMs > localMs + greatestSkewMs) throw reservedLater(workerId, fromMs, localMs);
      leadMs = Math.max(leadMs, fromMs + 1 - localMs);
    }
    return leadMs;
  }

  /** If it does not win them all, it gives back what it has. */
  *#takeAll(claim: Claim, free: readonly Candidate[], nowMs: number): Steps<boolean> {
    const { contact, holdMs } = this.#setup;
    const startMs = contact.time.monotonicMs();
    let hasAll = true;
    try {
      for (const batch of contact.batchesOf(free)) hasAll &&= (yield* claim.take(batch, nowMs + holdMs)).length === 0;
      // After a freeze, or on a slow store, a pool may take one at any moment. Find that out while all can be given back.
      const tookMs = Math.ceil(contact.time.monotonicMs() - startMs);
      if (tookMs > holdMs / 2) hasAll &&= (yield* claim.renew(free, nowMs + tookMs + holdMs)).length === free.length;
    } catch (error) {
      yield* claim.tryToRelease();
      throw error;
    }
    if (!hasAll) yield* claim.release();
    return hasAll;
  }

  /** Gives the slots that the store acknowledged. */
  *#keepForEver<Kept extends Slot>(claim: Claim, slots: readonly Kept[]): Steps<Kept[]> {
    for (const { workerId } of slots) this.#mayBeReserved.add(workerId);
    const kept = yield* claim.renew(slots, reservedBoundMs);
    for (const { workerId } of slots) this.#mayBeReserved.delete(workerId);
    for (const { workerId } of kept) this.#mayBeReserved.add(workerId);
    return kept;
  }
}

function reservedForAnother(foreign: readonly Candidate[], storeName: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_WORKER_IDS_TAKEN',
    `Worker IDs ${describeSlots(foreign)} have another reservation in ${storeName}. ${describeReserved(foreign)} ` +
      'Choose other worker IDs.',
  );
}

function reservedLater(workerId: number, fromMs: number, localMs: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `Worker ID ${workerId} was reserved at ${isoOf(fromMs)}, and pools may have used it until then, but this ` +
      `machine's clock reads ${isoOf(localMs)}. Set the clock right. If it is right, choose another worker ID.`,
  );
}

function partlyReserved({ code, message }: FlakepoolError, slots: readonly Slot[]): FlakepoolError {
  return new FlakepoolError(
    code,
    `${message} Worker IDs ${describeSlots(slots)} may be reserved already. Reserve them all again with the ` +
      'same name, or clear those if nothing mints with them.',
  );
}

// The one way to take, renew and release records. Which records to ask for is for each client to decide.
//
// A claim's rules keep IDs unique whatever its client chooses:
// - It takes a record only as it was found, so it loses to any write that came in between.
// - It never writes a bound below the one that it found. Only `floorOf` can say otherwise.
// - It has a token of its own, so that a late request of an earlier claim cannot undo it.
import type { LeaseRecord, LeaseRequest } from './records.js';
import { type Candidate, identitiesIn, type Slot } from './slots.js';
import type { Steps } from './steps.js';
import type { StoreContact } from './store-contact.js';

/** The time up to which a record's worker ID counts as used. */
export type FloorOf = (record: LeaseRecord | undefined) => number;

export interface Asked extends Slot {
  /** The highest floor found. A late copy of any request for the slot may be the one that wins. */
  readonly floorMs: number;
}

const foundBound: FloorOf = (record) => record?.boundMs ?? 0;

export class Claim {
  readonly owner: string;
  readonly won: Asked[] = [];
  /** The lowest bound that the store acknowledged for a take. */
  boundMs = Number.POSITIVE_INFINITY;
  readonly #contact: StoreContact;
  readonly #floorOf: FloorOf;
  readonly #asked = new Map<string, Asked>();

  constructor(contact: StoreContact, owner: string, floorOf = foundBound) {
    this.#contact = contact;
    this.owner = owner;
    this.#floorOf = floorOf;
  }

  /** Whether or not the store said yes. */
  get asked(): Asked[] {
    return [...this.#asked.values()];
  }

  /** Gives the candidates that it lost, each with the record that the store now shows. */
  *take(candidates: readonly Candidate[], wantedBoundMs: number): Steps<Candidate[]> {
    const { owner } = this;
    const lost: Candidate[] = [];
    // In one order for all takers, so that of two rivals for the same worker IDs one usually wins them all.
    for (const batch of this.#contact.batchesOf(candidates.toSorted((a, b) => a.workerId - b.workerId))) {
      const asked = batch.map((candidate) => this.#noteAsked(candidate));
      const boundMs = Math.max(wantedBoundMs, ...asked.map(({ floorMs }) => floorMs));
      const [identities, found] = [identitiesIn(batch), batch.map(({ record }) => record)];
      const { records } = yield* this.#contact.ask({ op: 'take', identities, owner, found, boundMs });
      for (const [index, record] of records.entries()) {
        if (record?.owner === owner) {
          this.won.push(asked[index]);
          this.boundMs = Math.min(this.boundMs, record.boundMs);
        } else {
          lost.push({ ...batch[index], record });
        }
      }
    }
    return lost;
  }

  /** Raises the bounds of a job's records, and gives the slots for which the store acknowledged that. */
  *renew<Kept extends Slot>(slots: readonly Kept[], boundMs: number): Steps<Kept[]> {
    const { owner } = this;
    const kept: Kept[] = [];
    for (const batch of this.#contact.batchesOf(slots)) {
      const identities = identitiesIn(batch);
      const { records } = yield* this.#contact.ask({ op: 'renew', identities, owner, boundMs, runsUntilMs: null });
      kept.push(...batch.filter((_, index) => records[index]?.owner === owner && records[index].boundMs >= boundMs));
    }
    return kept;
  }

  /** The request that releases `slots`. Those that were won stay used until `usedUntilMs`. */
  releaseOf(slots: readonly Asked[], usedUntilMs = 0): LeaseRequest & { op: 'release' } {
    const won = new Set(identitiesIn(this.won));
    const boundsMs = slots.map(({ identity, floorMs }) => Math.max(floorMs, won.has(identity) ? usedUntilMs : 0));
    return { op: 'release', identities: identitiesIn(slots), owner: this.owner, boundsMs };
  }

  *release(): Steps<void> {
    for (const batch of this.#contact.batchesOf(this.asked)) yield* this.#contact.ask(this.releaseOf(batch));
  }

  /** Stops at the store's first failure. A record that is not released comes free when its bound passes. */
  *tryToRelease(usedUntilMs = 0): Steps<void> {
    for (const batch of this.#contact.batchesOf(this.asked)) {
      if (!(yield* this.#contact.tryOnce(this.releaseOf(batch, usedUntilMs)))) return;
    }
  }

  #noteAsked({ workerId, identity, record }: Candidate): Asked {
    const floorMs = Math.max(this.#asked.get(identity)?.floorMs ?? 0, this.#floorOf(record));
    const asked = { workerId, identity, floorMs };
    this.#asked.set(identity, asked);
    return asked;
  }
}

// How far ahead a holder asks the store to put its bound.
//
// A bound makes a lease of any length safe, and a long one outlasts an outage. Its cost is that a killed pool's worker
// IDs stay taken for as long. So a lease is long only while worker IDs are plentiful, and grows with its age.
import { longestLeaseMs } from '../../protocol/owner.js';
import { isFree, type LeaseReply } from '../../protocol/records.js';
import { reservedFor } from '../../protocol/reservation-owner.js';
import { identitiesIn, type Terms } from '../../protocol/slots.js';
import type { Steps } from '../../protocol/steps.js';
import type { StoreContact } from '../../protocol/store-contact.js';
import { widestSurvey } from '../../protocol/survey.js';

const shortestLongLeaseMs = 600_000;
const lookEveryMs = 300_000;
const smallSample = 96;

/** The fewest worker IDs from which a pool must be able to pick, to have a long lease. */
export const plentyFor = (count: number) => 64 * count;

export class LeaseLength {
  readonly #setup: Terms;
  readonly #contact: StoreContact;
  readonly #takenAtMs: number;
  #isLong = false;
  /** In monotonic time. The first look comes halfway to the first renewal, so that it delays neither that nor a start. */
  #nextLookMs: number;

  constructor(setup: Terms, contact: StoreContact, mayBeLong: boolean) {
    this.#setup = setup;
    this.#contact = contact;
    this.#takenAtMs = contact.time.monotonicMs();
    this.#nextLookMs = mayBeLong ? this.#takenAtMs + setup.ttlMs / 6 : Number.POSITIVE_INFINITY;
  }

  lengthMs(): number {
    const ageMs = Math.floor(this.#contact.time.monotonicMs() - this.#takenAtMs);
    return this.#isLong ? Math.min(shortestLongLeaseMs + ageMs, longestLeaseMs) : this.#setup.ttlMs;
  }

  untilLookMs(): number {
    return this.#nextLookMs - this.#contact.time.monotonicMs();
  }

  /** Finds out whether worker IDs are plentiful. If the store does not answer, the last finding stands. */
  *look(nowMs: number): Steps<void> {
    const isLong = yield* this.#findPlenty(nowMs);
    this.#isLong = isLong ?? this.#isLong;
    this.#nextLookMs = this.#contact.time.monotonicMs() + (isLong === undefined ? this.#setup.ttlMs / 3 : lookEveryMs);
  }

  *#findPlenty(nowMs: number): Steps<boolean | undefined> {
    const sample = yield* this.#read(smallSample);
    if (!sample) return undefined;
    // Pools look often, so a sample that chance could have turned would soon give them all long leases.
    const isSure = this.#showsPlenty(sample, nowMs, 5) === this.#showsPlenty(sample, nowMs, -5);
    const reply = isSure ? sample : yield* this.#read(widestSurvey);
    return reply && this.#showsPlenty(reply, nowMs, 0);
  }

  *#read(size: number): Steps<LeaseReply | undefined> {
    const { among, slotOf, random } = this.#setup;
    const identities = identitiesIn(among.sample(size, random).map(slotOf));
    return yield* this.#contact.tryOnce({ op: 'read', identities, countsRoom: true });
  }

  /** `deviations` is by how many standard deviations to distrust the sample. */
  #showsPlenty(reply: LeaseReply, nowMs: number, deviations: number): boolean {
    const { count, among, timeline } = this.#setup;
    const { records, mayForget, roomForRecords = Number.POSITIVE_INFINITY } = reply;
    // The wait after a loss of writes would have to outlast the lease.
    if (mayForget) return false;
    const sampledShare = records.length / among.size;
    const existing = records.filter((record) => record && !reservedFor(record));
    const creatable = Math.min(records.filter((record) => !record).length, roomForRecords * sampledShare);
    const usable = existing.length + creatable;
    const free = existing.filter((record) => isFree(record, timeline, nowMs)).length + creatable;
    const margin = (deviations * Math.sqrt(records.length)) / 2;
    return usable - margin >= plentyFor(count) * sampledShare && free - margin >= usable / 2;
  }
}

// A wait for worker IDs to come free: who is in the way, and whether that is still worth waiting for.
import { warningOf } from '../../errors.js';
import { groupBy } from '../../group-by.js';
import { isoOf } from '../../layout/time.js';
import type { Timeline } from '../../sequence/timeline.js';
import { describeWorkerIds, WorkerIdSet } from '../worker-ids.js';
import { longestLeaseOf, parseOwner } from './owner.js';
import { isFree, type LeaseRecord } from './records.js';
import { describeReserved, linkOf, reservedFor } from './reservation-owner.js';
import { type Candidate, describeSlots, identitiesIn, type Slot, type Terms } from './slots.js';
import type { Steps } from './steps.js';
import type { StoreContact, Trouble } from './store-contact.js';

type Taken = Candidate & { readonly record: LeaseRecord };

/** Worker IDs that were released a moment ago come free within a tick or two, which is not worth a warning. */
export const quietWaitMs = 500;
const mostHoldersNamed = 5;
const mostFreeNamed = 8;
/** A token that does not state its `ttlMs` is given the benefit of the doubt up to this. */
const longestLikelyTtlMs = 3_600_000;

export class Shortage {
  readonly #terms: Terms;
  readonly #taker: 'pool' | 'reservation';
  /** Within this time, the lease of a holder with the same terms and a right clock runs out. */
  readonly #usualMs: number;
  readonly #contact: StoreContact;
  readonly #sinceMs: number;
  readonly #firstBoundsMs = new Map<number, number>();
  #freeElsewhere: readonly Slot[] | undefined;

  constructor(terms: Terms, contact: StoreContact, taker: 'pool' | 'reservation' = 'pool') {
    this.#terms = terms;
    this.#taker = taker;
    this.#usualMs = terms.ttlMs + terms.maxBorrowMs + terms.timeline.tickMs;
    this.#contact = contact;
    this.#sinceMs = contact.time.monotonicMs();
  }

  waitedMs(): number {
    return this.#contact.time.monotonicMs() - this.#sinceMs;
  }

  *assess(freeCount: number, refused: readonly Candidate[], nowMs: number): Steps<Trouble> {
    const { count, among, clockToleranceMs, timeline } = this.#terms;
    const taken = refused.filter((one): one is Taken => one.record !== undefined && !reservedFor(one.record));
    for (const { workerId, record } of taken) {
      if (!this.#firstBoundsMs.has(workerId)) this.#firstBoundsMs.set(workerId, record.boundMs);
    }
    const unrenewed = taken.filter(({ workerId, record }) => this.#firstBoundsMs.get(workerId) === record.boundMs);

    // A bound that nobody renews gets longer, as this clock may have stepped back since it was stored.
    const usualLeftMs = this.#usualMs - this.waitedMs();
    const comingFree = unrenewed.filter(({ record }) => record.boundMs < nowMs + usualLeftMs + 2 * clockToleranceMs);
    // A reservation is not worth waiting for.
    const enoughExist = freeCount + taken.length >= count;
    const hopeful = enoughExist && (usualLeftMs > 0 || freeCount + comingFree.length >= count);

    const holders = describeHolders(refused);
    const farAhead = unrenewed.filter(({ record }) => record.boundMs > nowMs + this.#usualMs);
    const isLongLease = ({ record }: Taken) => record.boundMs <= nowMs + longestLeaseIn(record) + this.#usualMs;
    const long = farAhead.filter(isLongLease);
    if (long.length > 0) this.#freeElsewhere ??= yield* this.#findFree(nowMs);
    const waysOut = taken.length > 0 ? [holders ? 'Stop a holder, letting it close its pool' : 'Wait'] : [];
    if (holders && this.#taker === 'reservation') waysOut.push('restart it with an among that leaves these out');
    if (count > 1 && this.#taker === 'pool') waysOut.push(waysOut.length > 0 ? 'lease fewer' : 'Lease fewer');
    const hasAllMoved = refused.length === among.size && refused.every(({ record }) => linkOf(record));
    const message = [
      `The ${this.#taker} needs ${count} of the worker IDs ${describeWorkerIds(among)}, and ${freeCount} are free in ${this.#contact.store.name}.`,
      describeLongLeases(long),
      describeStranded(farAhead.filter((one) => !isLongLease(one))),
      holders,
      describeSpent(taken, timeline),
      describeReserved(refused),
      freeCount + refused.length < count && 'Generators on this thread use the rest.',
      !hasAllMoved &&
        `${waysOut.length > 0 ? `${waysOut.join(', ')}, or choose` : 'Choose'} other worker IDs that nothing uses outside this store.`,
      this.#freeElsewhere?.length && `These are among the free ones: ${describeSlots(this.#freeElsewhere)}.`,
    ];
    const error = warningOf(hopeful ? 'waiting-for-worker-ids' : 'no-worker-ids', message.filter(Boolean).join(' '));
    return { error, outlook: hopeful ? 'waiting' : 'lasting' };
  }

  /** A long lease is not worth waiting for, so the message offers other worker IDs. */
  *#findFree(nowMs: number): Steps<Slot[] | undefined> {
    const { lastWorkerId, timeline, slotOf, random } = this.#terms;
    const slots = new WorkerIdSet([[0, lastWorkerId]]).sample(8 * mostFreeNamed, random).map(slotOf);
    const reply = yield* this.#contact.tryOnce({ op: 'read', identities: identitiesIn(slots) });
    return reply && slots.filter((_, index) => isFree(reply.records[index], timeline, nowMs)).slice(0, mostFreeNamed);
  }
}

function longestLeaseIn({ owner }: LeaseRecord): number {
  const terms = parseOwner(owner)?.terms;
  if (terms) return longestLeaseOf(terms);
  return owner ? longestLikelyTtlMs : 0;
}

const latestMsOf = (some: readonly Candidate[]) => Math.max(...some.map(({ record }) => record?.boundMs ?? 0));

export function describeLongLeases(long: readonly Candidate[]): string | undefined {
  if (long.length === 0) return undefined;
  return (
    `There is a long lease on ${describeSlots(long)}, whose holder may be minting even if it has stopped renewing. ` +
    `Unless it is renewed, it comes free after ${isoOf(latestMsOf(long))}.`
  );
}

function describeStranded(stranded: readonly Taken[]): string | undefined {
  if (stranded.length === 0) return undefined;
  return (
    `Nobody is renewing ${describeSlots(stranded)}, whose bounds lie in the ` +
    `future, up to ${isoOf(latestMsOf(stranded))}: their holder borrowed that far or its clock jumped forward, or this ` +
    'machine\'s clock is behind. Check the clock, then see "Bounds in the future" in the deployment manual.'
  );
}

function describeSpent(taken: readonly Taken[], timeline: Timeline): string | undefined {
  const released = taken.filter(({ record }) => !record.owner);
  if (released.length === 0) return undefined;
  const lastTick = timeline.tickAt(latestMsOf(released));
  return `Released, but with their ticks spent until ${isoOf(timeline.startOf(lastTick + 1))}: ${describeSlots(released)}.`;
}

export function describeHolders(candidates: readonly Candidate[]): string | undefined {
  const leased = candidates.filter(({ record }) => record?.owner && !reservedFor(record));
  const holders = groupBy(leased, ({ record }) => record?.owner);
  if (holders.length === 0) return undefined;
  const named = holders.slice(0, mostHoldersNamed).map((held) => `${held[0].record?.owner} has ${describeSlots(held)}`);
  const others = holders.length > named.length ? `; and ${holders.length - named.length} more` : '';
  return `Holders, as host_pid_token: ${named.join('; ')}${others}.`;
}

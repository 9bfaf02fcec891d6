// Makes a span of the past one backfill's own, for some worker IDs.
//
// A record says that no tick after its bound was ever minted. So a worker ID with no record, or with its bound in a
// tick before the span, is unused throughout the span. One take that raises the bound to the span's end then keeps
// everyone else out of it for ever, since no claim lowers the bound that it found. No clock takes part in that.
import { FlakepoolError, warningOf } from '../../errors.js';
import { isoOf } from '../../layout/time.js';
import { Claim } from '../protocol/claim.js';
import { parseOwner } from '../protocol/owner.js';
import { isFree, type LeaseRecord } from '../protocol/records.js';
import { describeReserved, reservedFor } from '../protocol/reservation-owner.js';
import { type Candidate, describeSlots, type Terms } from '../protocol/slots.js';
import type { Steps } from '../protocol/steps.js';
import { mostLostRaces, type StoreContact } from '../protocol/store-contact.js';
import { keepsRefusing } from '../protocol/store-errors.js';
import { survey, widestSurvey } from '../protocol/survey.js';
import { describeWorkerIds } from '../worker-ids.js';

/** In Unix milliseconds, with both ends included. */
export interface TimeSpan {
  readonly fromMs: number;
  readonly toMs: number;
}

interface SpanSetup extends Terms {
  readonly contact: StoreContact;
  readonly span: TimeSpan;
  /** A token that nothing else uses. */
  newOwner(): string;
}

/** With fewer worker IDs left than this, an hourly job has about a day. */
const lowRoom = 32;

/** Gives a claim that has won `count` worker IDs. Its release says whether the span was used. */
export function* claimSpan(setup: SpanSetup): Steps<Claim> {
  const { contact, count, among, neighbours, slotOf, random } = setup;
  for (let round = 1; ; round++) {
    const slots = among.sample(widestSurvey, random).map(slotOf);
    const { candidates, localMs } = yield* survey(contact, slots, 'a backfill');
    const unused = candidates.filter(({ workerId, record }) => isUnused(setup, record) && !neighbours.uses(workerId));
    const claim = unused.length >= count ? yield* takeAll(setup, unused) : undefined;
    if (claim) {
      const left = unused.length - count;
      if (left < Math.min(lowRoom, Math.floor(among.size / 8))) contact.warnOnce(roomIsLow(setup, left));
      return claim;
    }

    // Other backfills that have not finished may yet give their worker IDs back.
    const unsettled = candidates.filter(
      ({ record }) =>
        record?.owner && !parseOwner(record.owner)?.terms && record.boundMs <= localMs && !isUnused(setup, record),
    );
    const isLast = round === mostLostRaces;
    if (unused.length + (isLast ? 0 : unsettled.length) < count) throw noneUnused(setup, unused.length, candidates);
    if (isLast) throw keepsRefusing(contact.store.name);
    yield* contact.yieldToRivals(round, random());
  }
}

function isUnused({ timeline, span }: SpanSetup, record: LeaseRecord | undefined): boolean {
  return isFree(record, timeline, span.fromMs);
}

/** If it cannot win enough, it gives back what it has: rivals that each kept a part would all lose. */
function* takeAll(setup: SpanSetup, unused: readonly Candidate[]): Steps<Claim | undefined> {
  const { contact, count, span, timeline, neighbours, newOwner } = setup;
  const claim = new Claim(contact, newOwner());
  // The latest bound first: jobs that move forward in time keep to one worker ID, and leave the rest for older spans.
  const queue = unused.toSorted((a, b) => (b.record?.boundMs ?? -1) - (a.record?.boundMs ?? -1));
  try {
    for (let needed = count; needed <= queue.length; needed = count - claim.won.length) {
      const chosen = queue.splice(0, needed).filter(({ workerId }) => !neighbours.uses(workerId));
      // To a generator, a backfill is a pool that has closed. One can be made while the request is under way.
      for (const { workerId } of chosen) {
        neighbours.enter(workerId);
        neighbours.leave(workerId, timeline.tickAt(span.toMs));
      }
      const lost = yield* claim.take(chosen, span.toMs);
      if (claim.won.length === count) return claim;
      // A store whose reads are stale can refuse a worker ID that it still shows as unused.
      if (lost.some(({ record }) => isUnused(setup, record))) break;
    }
  } catch (error) {
    yield* claim.tryToRelease();
    throw error;
  }
  yield* claim.release();
  return undefined;
}

export const describeTimeSpan = ({ fromMs, toMs }: TimeSpan) => `${isoOf(fromMs)} to ${isoOf(toMs)}`;

function noneUnused(setup: SpanSetup, unusedCount: number, candidates: readonly Candidate[]): FlakepoolError {
  const { contact, count, among, span, timeline, neighbours } = setup;
  const lastTicks = candidates.flatMap(({ record }) =>
    record && !reservedFor(record) && !isUnused(setup, record) ? timeline.tickAt(record.boundMs) : [],
  );
  const ofGenerators = candidates.filter(({ workerId }) => neighbours.uses(workerId));
  const message = [
    `The backfill needs ${count} of the worker IDs ${describeWorkerIds(among)} to be unused from`,
    `${describeTimeSpan(span)}, and ${contact.store.name} shows ${unusedCount}.`,
    lastTicks.length > 0 &&
      `Pools or earlier backfills may have used ${lastTicks.length} of them at any time before ` +
        `${isoOf(timeline.startOf(Math.min(...lastTicks) + 1))}, and each run of a job needs one of its own.`,
    ofGenerators.length > 0 && `Generators on this thread use ${describeSlots(ofGenerators)}.`,
    describeReserved(candidates),
    `${count > 1 ? 'Lease fewer, or choose' : 'Choose'} among more worker IDs of this namespace, leaving out any that`,
    'were used without it. If there are none, these rows cannot carry their own times: give them IDs from a pool.',
    'Another namespace or store knows nothing of the IDs that exist, and would repeat them.',
  ];
  return new FlakepoolError('ERR_WORKER_IDS_TAKEN', message.filter(Boolean).join(' '));
}

function roomIsLow({ contact, span }: SpanSetup, left: number): FlakepoolError {
  return warningOf(
    'backfill-room-low',
    `Only ${left} more worker IDs in ${contact.store.name} are unused from ${isoOf(span.fromMs)} on, and each ` +
      'backfill that reaches back so far needs one. A job that runs again and again should take its IDs from a pool.',
  );
}

// The one way to read records before a claim: from a store that is fit to take from, by a clock that agrees with it.
import { FlakepoolError, warningOf } from '../../errors.js';
import { isoOf } from '../../layout/time.js';
import { type Forgetfulness, greatestSkewMs, type LeaseReply } from './records.js';
import { type Candidate, identitiesIn, type Slot } from './slots.js';
import type { Steps } from './steps.js';
import { longestPauseMs, type StoreContact } from './store-contact.js';

export interface Survey extends Omit<LeaseReply, 'records'> {
  readonly candidates: Candidate[];
  /** This machine's clock when the reply came. */
  readonly localMs: number;
}

/** More than clocks drift between renewals. A false alarm, as after a machine has slept, costs one request. */
export const smallestJumpMs = 2000;
/** The most records that one request reads. */
export const widestSurvey = 8192;
/** While the clock is wrong, how often in each pause to see whether it has been set back. */
const looksPerPause = 10;

/**
 * Asks until it has a survey, and waits out a quarantine. A claim that nobody renews would not be written back after a
 * loss, so it names itself as `lasting`, such as "a backfill", and is refused a store that may forget.
 */
export function* survey(contact: StoreContact, slots: readonly Slot[], lasting?: string): Steps<Survey> {
  for (;;) {
    const found = yield* surveyOnce(contact, slots);
    if (lasting && found?.mayForget) throw couldForget(contact.store.name, found.mayForget, lasting);
    if (found?.quarantinedForMs) yield* contact.sitOut(found);
    else if (found) return found;
  }
}

/** Gives nothing if the request failed, or if this machine's clock does not agree with the store's. */
export function* surveyOnce(contact: StoreContact, slots: readonly Slot[]): Steps<Survey | undefined> {
  const { time } = contact;
  const [askedAtMs, askedAtMonotonicMs] = [time.wallMs(), time.monotonicMs()];
  const reply = yield* contact.askOnce({ op: 'read', identities: identitiesIn(slots) });
  if (!reply) return undefined;
  const { records, storeTimeMs } = reply;
  const localMs = time.wallMs();
  // A clock that jumped during the request would agree with any time in between.
  if (localMs - askedAtMs > time.monotonicMs() - askedAtMonotonicMs + smallestJumpMs) return undefined;
  if (storeTimeMs === undefined || clocksAgree(storeTimeMs, askedAtMs, localMs)) {
    const candidates = slots.map(({ workerId, identity }, index) => ({ workerId, identity, record: records[index] }));
    return { ...reply, candidates, localMs };
  }
  contact.fail(clockSkewed(contact.store.name, storeTimeMs, localMs));
  for (let look = 0; look < looksPerPause && time.wallMs() >= localMs; look++) {
    yield* contact.pause(longestPauseMs / looksPerPause);
  }
  return undefined;
}

/** The store read its clock at some moment between the request and the reply. */
function clocksAgree(storeTimeMs: number, askedAtMs: number, answeredAtMs: number): boolean {
  const earliestMs = Math.min(askedAtMs, answeredAtMs) - greatestSkewMs;
  return storeTimeMs >= earliestMs && storeTimeMs <= answeredAtMs + greatestSkewMs;
}

function couldForget(storeName: string, { cause, remedy }: Forgetfulness, subject: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_INVALID_OPTION',
    `${storeName} ${cause}, so it could forget ${subject}, whose IDs would then be repeated. Move every pool to a ` +
      'store that keeps its writes, such as PostgreSQL, with flakepool leases move. Backfills can then cover only ' +
      'later times, so give older rows IDs from a pool. If this store has never lost a write, you can mend it instead. ' +
      remedy,
  );
}

function clockSkewed(storeName: string, storeMs: number, localMs: number) {
  return warningOf(
    'clock-skewed',
    `This machine's clock reads ${isoOf(localMs)} and the clock of ${storeName} reads ${isoOf(storeMs)}, ` +
      `more than ${greatestSkewMs / 1000} s apart. Set the wrong one right.`,
  );
}

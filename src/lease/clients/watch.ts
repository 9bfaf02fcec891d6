// Tells running holders from silent ones, by whether their records change.
import type { Candidate } from '../protocol/slots.js';
import type { Steps } from '../protocol/steps.js';
import type { StoreContact } from '../protocol/store-contact.js';
import { type Survey, survey } from '../protocol/survey.js';

const pollMs = 250;
/** The longest watch that a command makes as a matter of course. */
export const shortWatchMs = 10_000;

/** A running holder renews after a third of its lease, or after half if its event loop is blocked. */
export const renewsWithinMs = (ttlMs: number) => ttlMs / 2 + 1000;

/** Ends after `watchMs`, or as soon as `enough` of the records have changed. Gives those, and the last survey. */
export function* watch(
  contact: StoreContact,
  found: readonly Candidate[],
  watchMs: number,
  enough: number,
): Steps<{ changed: Candidate[]; last: Survey }> {
  const endMs = contact.time.monotonicMs() + watchMs;
  for (;;) {
    const isOver = contact.time.monotonicMs() >= endMs;
    const last = yield* survey(contact, found);
    const changed = found.filter(({ record }, index) => {
      const latest = last.candidates[index].record;
      return latest?.owner !== record?.owner || latest?.boundMs !== record?.boundMs;
    });
    if (isOver || changed.length >= enough) return { changed, last };
    yield* contact.pause(pollMs);
  }
}

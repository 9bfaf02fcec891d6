// From recordings to the figures of a row.
import { type Check, checkIds, leadOf, timestampOf } from '../check.js';
import { mean, sum } from '../statistics.js';
import type { Recording } from './record.js';
import { ceilingFor, type Subject } from './subject.js';

export interface Rate {
  /** IDs a second. */
  rate: number;
  spread: number;
  /** `null` for what has no worker IDs. */
  ceiling: number | null;
  /** In cores, over all threads. */
  cpu: number;
  /** `null` for the bare operations, which mint nothing. */
  check: Check | null;
}

export function rateOf(subject: Subject, recordings: readonly Recording[]): Rate {
  const drawn = sum(recordings.map((recording) => recording.drawn));
  const ceiling = ceilingFor(subject);
  return {
    rate: (1000 * drawn) / chargedMs(recordings, drawn, ceiling),
    spread: mean(recordings.map(({ spread }) => spread)),
    ceiling,
    cpu: mean(recordings.map(({ cpu }) => cpu)),
    check: checkOf(subject, recordings, drawn),
  };
}

/**
 * The time that passed, or the span of the IDs' timestamps if that is longer: ticks from before the start are paid
 * for, so unique IDs cannot beat the ceiling. A reader that stays behind the clock and under the ceiling is not
 * charged that way. It leaves ticks unused, so credit is worth nothing to it, and its span has gaps.
 */
function chargedMs(recordings: readonly Recording[], drawn: number, ceiling: number | null): number {
  const elapsedMs =
    Math.max(...recordings.map(({ endedMs }) => endedMs)) - Math.min(...recordings.map(({ startedMs }) => startedMs));
  if (ceiling === null) return elapsedMs;
  if (!recordings.some(({ caughtUp }) => caughtUp) && (1000 * drawn) / elapsedMs <= ceiling) return elapsedMs;
  const stamps = recordings.flatMap(({ ids }) => [ids[0], ids[ids.length - 1]]).map((id) => timestampOf(BigInt(id)));
  return Math.max(elapsedMs, Math.max(...stamps) - Math.min(...stamps) + 1);
}

function checkOf({ kind }: Subject, recordings: readonly Recording[], drawn: number): Check | null {
  if (kind === 'bareCopy' || kind === 'bareRead') return null;
  if (kind === 'uuid') {
    const [{ ids }] = recordings;
    const duplicates = ids.length - new Set<unknown>(ids).size;
    return { drawn, checked: ids.length, duplicates, outOfOrder: 0, leadMs: null };
  }
  const leadMs = Math.max(...recordings.map(({ lastIds, clocksMs }) => leadOf(lastIds, clocksMs)));
  const readers = recordings.map(({ ids }) => (Array.isArray(ids) ? BigUint64Array.from(ids, BigInt) : ids));
  return { drawn, ...checkIds(readers), leadMs };
}

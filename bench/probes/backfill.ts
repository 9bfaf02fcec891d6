// A backfill of ten years of unsorted rows: the process's peak memory, and a check of the last IDs.
import { createBackfill, hostLease } from 'flakepool';
import { checkIds, timestampOf } from '../check.js';

const from = Date.parse('2014-01-01');
const to = Date.parse('2024-01-01');

/** Each call gives the next row's time, years from the last. */
export function unsortedTimes(): () => number {
  const cursor = Float64Array.of(from);
  return () => {
    const timeMs = cursor[0] + 123_456_789_011;
    cursor[0] = timeMs > to ? timeMs - (to - from) : timeMs;
    return cursor[0];
  };
}

export const openBackfill = () => createBackfill({ workerIds: hostLease(), from, to });

async function measure({ rows }: { rows: number }) {
  const { at } = await openBackfill();
  const nextTime = unsortedTimes();
  const last = new BigUint64Array(Math.min(rows, 100_000));
  for (let row = last.length; row < rows; row++) at(nextTime());
  const peakBytes = 1024 * process.resourceUsage().maxRSS;
  for (let row = 0; row < last.length; row++) {
    const timeMs = nextTime();
    last[row] = at(timeMs);
    if (timestampOf(last[row]) !== timeMs) throw new Error(`${last[row]} does not have the time ${timeMs}.`);
  }
  return { peakBytes, check: { ...checkIds([last.sort()]), leadMs: 0 } };
}

export default { url: import.meta.url, measure };

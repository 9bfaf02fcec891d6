import { writeRun } from '../../dist/ring/write-run.js';

/** The IDs that the result of `takeRuns` stands for. */
export function writtenOut(runs) {
  const ids = new BigUint64Array(runs.reduce((sum, { count }) => sum + count, 0));
  let offset = 0;
  for (const { first, count } of runs) {
    writeRun(ids, offset, count, first);
    offset += count;
  }
  return ids;
}

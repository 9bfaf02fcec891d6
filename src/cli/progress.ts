import { type Output, tell } from '../files/io/output.js';
import { counted, grouped, type Progress } from '../files/messages.js';
import { describeDuration } from './lease-table.js';

const redrawMs = 200;
const clearLine = '\r\x1b[K';

function rateOf(count: number, seconds: number): string {
  const rate = count / seconds;
  return rate >= 1e6 ? `${(rate / 1e6).toFixed(1)} M/s` : `${grouped(Math.round(rate))}/s`;
}

/** Runs `work` with a line of count, rate and time left, where one can be seen. It leaves a summary if it succeeds. */
export async function withProgress<Result>(output: Output, work: (report: Progress) => Promise<Result>) {
  const { stderr } = process;
  // Data on the terminal is its own progress, and a pipe's reader may be writing there too.
  if (!stderr.isTTY || output.hasReader) return work(() => {});
  const startMs = performance.now();
  let [done, seconds, drawnAt] = [0, 0, 0];
  const result = await work((ids, share) => {
    [done, seconds] = [ids, (performance.now() - startMs) / 1000];
    if (1000 * (seconds - drawnAt) < redrawMs) return;
    drawnAt = seconds;
    const left = share ? `, ${describeDuration(((1 - share) / share) * seconds * 1000)} left` : '';
    const percent = share === undefined ? '' : ` (${Math.floor(100 * share)}%)`;
    const line = `${grouped(done)} IDs${percent}, ${rateOf(done, seconds)}${left}`;
    // A line that wraps cannot be redrawn.
    stderr.write(clearLine + line.slice(0, (stderr.columns || 80) - 1));
  }).finally(() => stderr.write(clearLine));
  seconds = (performance.now() - startMs) / 1000;
  tell(`${counted(done, 'ID')} in ${seconds.toFixed(1)} s (${rateOf(done, seconds)})`);
  return result;
}

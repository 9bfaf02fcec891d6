import type { WriteStream } from 'node:tty';
import type { Output } from '../files/io/output.js';
import { counted, grouped } from '../files/messages.js';

const redrawMs = 200;
const clearLine = '\r\x1b[K';

function rateOf(count: number, seconds: number): string {
  const rate = count / seconds;
  return rate >= 1e6 ? `${(rate / 1e6).toFixed(1)} M/s` : `${grouped(Math.round(rate))}/s`;
}

function durationOf(seconds: number): string {
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** One line on a terminal, redrawn in place: count, rate and time left. */
class Progress {
  #done = 0;
  /** How much of the work is done, from 0 to 1, where that is known. */
  #share: number | undefined;
  readonly #terminal: WriteStream;
  readonly #startMs = performance.now();
  readonly #timer = setInterval(() => this.#draw(), redrawMs).unref();

  constructor(terminal: WriteStream) {
    this.#terminal = terminal;
  }

  update(done: number, share: number | undefined): void {
    this.#done = done;
    this.#share = share;
  }

  /** Takes the line away. */
  stop(): void {
    clearInterval(this.#timer);
    this.#terminal.write(clearLine);
  }

  summary(): string {
    const seconds = this.#seconds();
    return `${counted(this.#done, 'ID')} in ${durationOf(seconds)} (${rateOf(this.#done, seconds)})`;
  }

  #seconds(): number {
    return (performance.now() - this.#startMs) / 1000;
  }

  #draw(): void {
    const done = this.#done;
    const share = this.#share;
    const seconds = this.#seconds();
    const left = share ? `, ${durationOf(((1 - share) / share) * seconds)} left` : '';
    const percent = share === undefined ? '' : ` (${Math.floor(100 * share)}%)`;
    const line = `${grouped(done)} IDs${percent}, ${rateOf(done, seconds)}${left}`;
    // A line that wraps cannot be redrawn.
    this.#terminal.write(clearLine + line.slice(0, (this.#terminal.columns || 80) - 1));
  }
}

/** Runs `work` with a progress line where one can be seen, and leaves a summary if it succeeds. */
export async function withProgress(output: Output, work: (progress?: Progress) => Promise<void>): Promise<void> {
  // Data on the terminal is its own progress, and a pipe's reader may be writing there too.
  if (!process.stderr.isTTY || output.hasReader) return work();
  const progress = new Progress(process.stderr);
  await work(progress).finally(() => progress.stop());
  process.stderr.write(`flakepool: ${progress.summary()}\n`);
}

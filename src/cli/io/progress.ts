import type { WriteStream } from 'node:tty';

const redrawMs = 200;
const clearLine = '\r\x1b[K';

const grouped = (count: number) => String(count).replace(/\B(?=(\d{3})+$)/g, ',');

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
export class Progress {
  done = 0;
  readonly #terminal: WriteStream;
  readonly #total: number;
  readonly #startMs = performance.now();
  readonly #timer = setInterval(() => this.#draw(), redrawMs).unref();

  constructor(terminal: WriteStream, total: number) {
    this.#terminal = terminal;
    this.#total = total;
  }

  /** Takes the line away. */
  stop(): void {
    clearInterval(this.#timer);
    this.#terminal.write(clearLine);
  }

  summary(): string {
    const seconds = this.#seconds();
    return `${grouped(this.done)} ${this.done === 1 ? 'ID' : 'IDs'} in ${durationOf(seconds)} (${rateOf(this.done, seconds)})`;
  }

  #seconds(): number {
    return (performance.now() - this.#startMs) / 1000;
  }

  #draw(): void {
    const { done } = this;
    const seconds = this.#seconds();
    const left = done > 0 ? `, ${durationOf(((this.#total - done) / done) * seconds)} left` : '';
    const percent = Math.floor((100 * done) / this.#total);
    const line = `${grouped(done)} IDs (${percent}%), ${rateOf(done, seconds)}${left}`;
    // A line that wraps cannot be redrawn.
    this.#terminal.write(clearLine + line.slice(0, (this.#terminal.columns || 80) - 1));
  }
}

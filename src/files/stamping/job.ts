// The readings of one file: to check its times, and to stamp it.
import { setImmediate } from 'node:timers/promises';
import { orAbort } from '../../abort.js';
import type { Output } from '../io/output.js';
import { withOutput } from '../io/output-file.js';
import { isJsonLines } from '../reading/json-lines.js';
import { Reader } from '../reading/reader.js';
import { jsonSlots } from './json-slots.js';
import { KeptIds, type Period, type WorkerUse } from './kept-ids.js';
import type { SlotOptions, Slots, Stampable } from './slots.js';
import { tableSlots } from './table-slots.js';
import { checkFormat, type StampTarget } from './targets.js';
import type { TimeReader } from './times.js';

/** Gives the IDs of a batch. A backfill needs each row's time. */
export type Mint = (slots: Slots, times?: Float64Array) => Promise<BigUint64Array>;

interface ProgressLine {
  update(ids: number, share: number | undefined): void;
}

export interface JobOptions extends Omit<SlotOptions, 'kept'> {
  fill: boolean;
  /** For a backfill. It is told of the IDs that `fill` keeps. */
  use?: WorkerUse;
  signal: AbortSignal;
  /** Is called only once the header has passed. */
  openMint(): Promise<Mint>;
  withProgress(output: Output, work: (progress?: ProgressLine) => Promise<void>): Promise<void>;
}

// Its unclosed quote makes a reader of CSV or JSON fail, where it would take the rows so far for all of them.
const failureMark = '"flakepool stamp failed here, so this output is incomplete\n';

export async function findSlots(reader: Reader, options: SlotOptions): Promise<Stampable> {
  await reader.open();
  return (await isJsonLines(reader, options.separator)) ? jsonSlots(reader, options) : tableSlots(reader, options);
}

export class Job {
  readonly target: StampTarget;
  /** Whether some new ID may be in other hands than this process's. */
  hasReleasedIds = false;
  readonly #options: JobOptions;
  readonly #times: TimeReader | undefined;
  #warnings: string[] = [];

  constructor(target: StampTarget, options: JobOptions, times?: TimeReader) {
    this.target = target;
    this.#options = options;
    this.#times = times;
  }

  /** Checks every row, so that a bad one spends no worker ID, and widens `period` to the times of those that need IDs. */
  async checkTimes(period: Period): Promise<void> {
    await this.#read(async ({ batches }) => {
      for await (const slots of batches) widen(period, this.#times?.read(slots.times, slots.lines));
    });
    if (this.#times?.hasLearned) return this.checkTimes(period);
    this.#times?.check(true);
  }

  /** Gives what the user should be told. */
  async stamp(): Promise<string[]> {
    const { path, input } = this.target;
    const { signal, openMint, withProgress, fill } = this.#options;
    const work = (output: Output) =>
      this.#read(async (file, reader) => {
        const mint = await openMint();
        await withProgress(output, (progress) => this.#write(file, reader, mint, output, progress));
      });
    await withOutput(path, signal, work, input.access);
    const warnings = [...this.#warnings, ...(this.#times?.warnings() ?? [])];
    if (!this.hasReleasedIds) warnings.push(fill ? 'No row needed an ID.' : 'The input has no rows.');
    return [...(this.#times?.notes() ?? []), ...warnings.map((warning) => `warning: ${warning}`)];
  }

  async #read(work: (file: Stampable, reader: Reader) => Promise<void>): Promise<void> {
    const { column, fill, use, signal } = this.#options;
    const reader = new Reader(this.target.input);
    const kept = fill ? new KeptIds(column, use) : undefined;
    this.#times?.restart();
    try {
      const file = await orAbort(findSlots(reader, { ...this.#options, kept }), signal);
      checkFormat(this.target, file.separator);
      await work({ ...file, batches: this.#paced(file, kept) }, reader);
    } finally {
      reader.close();
    }
  }

  async *#paced({ batches, warnings }: Stampable, kept?: KeptIds): AsyncGenerator<Slots> {
    for (const iterator = batches[Symbol.asyncIterator](); ; ) {
      // Signals and network leases need the event loop, and input that is waiting may give it no turn.
      await setImmediate();
      const next = await orAbort(iterator.next(), this.#options.signal);
      if (next.done) break;
      yield next.value;
    }
    this.#warnings = [...warnings, ...(kept?.finish() ?? [])];
  }

  async #write(file: Stampable, reader: Reader, mint: Mint, output: Output, progress?: ProgressLine): Promise<void> {
    const { signal } = this.#options;
    const { input } = this.target;
    let writing: Promise<void> | undefined;
    let done = 0;

    async function send(bytes: Buffer): Promise<void> {
      // The header waits for the first rows, so that a failure in those leaves no output at all.
      if (writing) await orAbort(writing, signal);
      writing = output.write(writing ? bytes : Buffer.concat([file.opening, bytes]));
      // A failure is met at the next wait, and must not count as unhandled before then.
      writing.catch(() => {});
    }

    try {
      for await (const slots of file.batches) {
        const times = this.#times?.read(slots.times, slots.lines);
        this.#times?.check(false);
        const bytes = slots.write(await mint(slots, times));
        done += slots.idCount;
        this.hasReleasedIds = done > 0 && !output.appearsAtFinish;
        await send(bytes);
        progress?.update(done, input.size ? input.bytesRead / input.size : undefined);
      }
      await send(Buffer.alloc(0));
      if (writing) await orAbort(writing, signal);
    } catch (error) {
      await writing?.then(() => output.write(reader.encoded(Buffer.from(failureMark)))).catch(() => {});
      throw error;
    }
    await orAbort(output.finish(), signal);
    this.hasReleasedIds = done > 0;
  }
}

/** NaN is passed over. */
function widen(period: Period, times: Float64Array = new Float64Array()): void {
  for (const ms of times) {
    if (ms < period.from) period.from = ms;
    if (ms > period.to) period.to = ms;
  }
}

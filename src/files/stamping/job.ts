// The readings of one file: to check its times, and to stamp it.
import { setImmediate } from 'node:timers/promises';
import { orAbort } from '../../abort.js';
import type { Output } from '../io/output.js';
import { withOutput } from '../io/output-file.js';
import { isJsonLines } from '../reading/json-lines.js';
import { Reader } from '../reading/reader.js';
import { jsonSlots } from './json-slots.js';
import type { Period } from './kept-ids.js';
import type { SlotOptions, Slots, Stampable } from './slots.js';
import { tableSlots } from './table-slots.js';
import { checkFormat, type StampTarget } from './targets.js';
import type { TimeReader } from './times.js';

export interface Minter {
  /** Gives the IDs of a batch. A backfill needs each row's time. */
  mint(slots: Slots, times?: Float64Array): Promise<BigUint64Array>;
  /** Says that new IDs are leaving the process. */
  keep?(): void;
  close(): Promise<void>;
}

interface ProgressLine {
  update(ids: number, share: number | undefined): void;
}

export interface JobOptions extends SlotOptions {
  signal: AbortSignal;
  /** Is called only when a row needs an ID. */
  minter(): Promise<Minter>;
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
  readonly #options: JobOptions;
  readonly #times: TimeReader | undefined;

  constructor(target: StampTarget, options: JobOptions, times?: TimeReader) {
    this.target = target;
    this.#options = options;
    this.#times = times;
  }

  /** Checks every row, so that a bad one spends no worker ID, and widens `period` to the times of those that need IDs. */
  async checkTimes(period: Period): Promise<void> {
    await this.#read(async ({ batches }) => {
      for await (const slots of this.#paced(batches)) widen(period, this.#times?.read(slots.times, slots.lines));
    });
    if (this.#times?.hasLearned) return this.checkTimes(period);
    this.#times?.check(true);
  }

  /** Gives what the user should be told. */
  async stamp(): Promise<string[]> {
    const { path, input } = this.target;
    const { signal, withProgress } = this.#options;
    let messages: string[] = [];
    const work = (output: Output) =>
      this.#read((file, reader) =>
        withProgress(output, async (progress) => {
          messages = await this.#write(file, reader, output, progress);
        }),
      );
    await withOutput(path, signal, work, input.access);
    return messages;
  }

  async #read(work: (file: Stampable, reader: Reader) => Promise<void>): Promise<void> {
    const reader = new Reader(this.target.input);
    this.#times?.restart();
    try {
      const file = await orAbort(findSlots(reader, this.#options), this.#options.signal);
      checkFormat(this.target, file.separator);
      await work(file, reader);
    } finally {
      reader.close();
    }
  }

  async *#paced(batches: AsyncIterator<Slots>): AsyncGenerator<Slots> {
    for (;;) {
      // Signals and network leases need the event loop, and input that is waiting may give it no turn.
      await setImmediate();
      const next = await orAbort(batches.next(), this.#options.signal);
      if (next.done) return;
      yield next.value;
    }
  }

  async #write(file: Stampable, reader: Reader, output: Output, progress?: ProgressLine): Promise<string[]> {
    const { signal, fill } = this.#options;
    const { input } = this.target;
    let minter: Minter | undefined;
    let writing: Promise<void> | undefined;
    let done = 0;

    async function send(bytes: Buffer): Promise<void> {
      // The header waits for the first rows, so that a failure in those leaves no output at all.
      if (writing) await orAbort(writing, signal);
      if (!output.appearsAtFinish) minter?.keep?.();
      writing = output.write(writing ? bytes : Buffer.concat([file.opening, bytes]));
      // A failure is met at the next wait, and must not count as unhandled before then.
      writing.catch(() => {});
    }

    try {
      for await (const slots of this.#paced(file.batches)) {
        const times = this.#times?.read(slots.times, slots.lines);
        this.#times?.check(false);
        if (slots.idCount > 0) minter ??= await this.#options.minter();
        await send(slots.write(await minter?.mint(slots, times)));
        done += slots.idCount;
        progress?.update(done, input.size ? input.bytesRead / input.size : undefined);
      }
      await send(Buffer.alloc(0));
      if (writing) await orAbort(writing, signal);
    } catch (error) {
      await writing?.then(() => output.write(reader.encoded(Buffer.from(failureMark)))).catch(() => {});
      throw error;
    }
    await orAbort(output.finish(), signal);
    minter?.keep?.();
    const idle = done > 0 ? [] : [fill ? 'warning: No row needed an ID.' : 'warning: The input has no rows.'];
    return [...file.messages, ...(this.#times?.messages() ?? []), ...idle];
  }
}

/** NaN is passed over. */
function widen(period: Period, times: Float64Array = new Float64Array()): void {
  for (const ms of times) {
    if (ms < period.from) period.from = ms;
    if (ms > period.to) period.to = ms;
  }
}

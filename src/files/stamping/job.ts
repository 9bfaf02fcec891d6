// The readings of one file: to check its times, and to stamp it.
import { setImmediate } from 'node:timers/promises';
import { orAbort } from '../../abort.js';
import { withProgress } from '../../cli/progress.js';
import type { Output } from '../io/output.js';
import { withOutput } from '../io/output-file.js';
import { Reading } from '../reading/open.js';
import type { ReadOptions } from '../reading/options.js';
import { jsonSlots } from './json-slots.js';
import type { Span } from './kept-ids.js';
import type { Minter } from './minters.js';
import type { SlotOptions, Slots, Stampable } from './slots.js';
import { tableSlots } from './table-slots.js';
import { checkFormat, type Target } from './targets.js';
import { TimeReader, type TimeRules } from './times.js';

// Its unclosed quote makes a reader of CSV or JSON fail, where it would take the rows so far for all of them.
const failureMark = '"flakepool stamp failed here, so this output is incomplete\n';

export async function findSlots(reading: Reading, options: SlotOptions): Promise<Stampable> {
  return (await reading.isJsonLines()) ? jsonSlots(reading, options) : tableSlots(reading, options);
}

export class Job {
  readonly target: Target;
  readonly #options: SlotOptions & ReadOptions;
  readonly #times: TimeReader | undefined;
  readonly #signal: AbortSignal;

  constructor(target: Target, options: SlotOptions & ReadOptions, rules: TimeRules | undefined, signal: AbortSignal) {
    this.target = target;
    this.#options = options;
    this.#times = rules && new TimeReader(rules);
    this.#signal = signal;
  }

  /** Checks every row, so that a bad one spends no worker ID. With no row that needs an ID, `from` is after `to`. */
  async findSpan(): Promise<Span> {
    const span = { from: Number.POSITIVE_INFINITY, to: Number.NEGATIVE_INFINITY };
    await this.#read(async ({ batches }) => {
      for await (const slots of this.#paced(batches)) widen(span, await this.#times?.read(slots.times, slots.lines));
    });
    if (this.#times?.hasLearned) return this.findSpan();
    this.#times?.check(true);
    return span;
  }

  /** Gives what the user should check. `minter` is asked for only once the header has passed. */
  async stamp(minter: () => Promise<Minter>): Promise<string[]> {
    const doubts: string[] = [];
    await withOutput(this.target.path, this.#signal, (output) =>
      this.#read(async (file, reading) => {
        const count = await this.#write(file, reading, await minter(), output);
        doubts.push(...reading.doubts, ...(this.#times?.doubts() ?? []));
        if (count === 0) doubts.push(this.#options.fill ? 'No row needed an ID.' : 'The input has no rows.');
      }),
    );
    return doubts;
  }

  async #read(work: (file: Stampable, reading: Reading) => Promise<void>): Promise<void> {
    const reading = new Reading(this.target.input, this.#options);
    this.#times?.restart();
    try {
      const file = await orAbort(findSlots(reading, this.#options), this.#signal);
      checkFormat(this.target, file.separator);
      await work(file, reading);
    } finally {
      reading.close();
    }
  }

  async *#paced(batches: AsyncIterable<Slots>): AsyncGenerator<Slots> {
    for (const iterator = batches[Symbol.asyncIterator](); ; ) {
      // Signals and network leases need the event loop, and input that is waiting may give it no turn.
      await setImmediate();
      const next = await orAbort(iterator.next(), this.#signal);
      if (next.done) return;
      yield next.value;
    }
  }

  /** Gives the number of new IDs. */
  async #write(file: Stampable, { reader }: Reading, minter: Minter, output: Output): Promise<number> {
    const signal = this.#signal;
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

    await withProgress(output, async (progress) => {
      try {
        for await (const slots of this.#paced(file.batches)) {
          const times = await this.#times?.read(slots.times, slots.lines);
          this.#times?.check(false);
          const ids = await minter.idsFor(slots, times);
          await send(slots.write(ids));
          done += ids.length;
          progress?.update(done, input.size ? input.bytesRead / input.size : undefined);
        }
        await send(Buffer.alloc(0));
        if (writing) await orAbort(writing, signal);
      } catch (error) {
        await writing?.then(() => output.write(reader.encoded(Buffer.from(failureMark)))).catch(() => {});
        throw error;
      }
      await orAbort(output.finish(), signal);
    });
    return done;
  }
}

/** It passes over NaN. */
function widen(span: Span, times: Float64Array = new Float64Array()): void {
  for (const ms of times) {
    if (ms < span.from) span.from = ms;
    if (ms > span.to) span.to = ms;
  }
}

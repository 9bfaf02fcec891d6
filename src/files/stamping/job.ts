// The readings of one file: to check its times, and to stamp it.
import { setImmediate } from 'node:timers/promises';
import type { Output } from '../io/output.js';
import type { Progress } from '../messages.js';
import { isJsonLines } from '../reading/json-lines.js';
import { Reader } from '../reading/reader.js';
import { jsonSlots } from './json-slots.js';
import { KeptIds } from './kept-ids.js';
import { type SlotOptions, Slots } from './slots.js';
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

export interface Job extends SlotOptions, StampTarget {
  signal: AbortSignal;
  times?: TimeReader;
}

// Its unclosed quote makes a reader of CSV or JSON fail, where it would take the rows so far for all of them.
const failureMark = '"flakepool stamp failed here, so this output is incomplete\n';

/** One reading. Each batch overwrites the one before it. The last is empty, and has all the messages. */
export async function* batchesOf(job: Job): AsyncGenerator<Slots> {
  const reader = new Reader(job.input, job.signal);
  const slots = new Slots(reader);
  const kept = new KeptIds(job.column, job.use);
  job.times?.restart();
  try {
    await reader.open();
    slots.opening.push(Buffer.from(reader.encoding.mark));
    const find = (await isJsonLines(reader, job.separator)) ? jsonSlots : tableSlots;
    for await (const _ of find(slots, kept, job)) {
      checkFormat(job, slots.separator);
      yield slots;
      slots.clear();
      // Signals and network leases need the event loop, and input that is waiting may give it no turn.
      await setImmediate();
    }
    checkFormat(job, slots.separator);
    slots.messages.push(...kept.finish());
    yield slots;
  } finally {
    reader.close();
  }
}

/** Checks every row, so that a bad one spends no worker ID. */
export async function checkTimes(job: Job): Promise<void> {
  for await (const slots of batchesOf(job)) job.times?.read(slots.times, slots.lines);
  if (job.times?.hasLearned) return checkTimes(job);
  job.times?.check(true);
}

/** Gives what the user should be told. `openMinter` is called only when a row needs an ID. */
export async function stamp(job: Job, output: Output, openMinter: () => Promise<Minter>, report: Progress) {
  const { input, times, fill } = job;
  let minter: Minter | undefined;
  let written: Slots | undefined;
  let done = 0;
  try {
    for await (const slots of batchesOf(job)) {
      const rowTimes = times?.read(slots.times, slots.lines);
      times?.check(false);
      if (slots.idCount > 0) minter ??= await openMinter();
      const bytes = slots.write(await minter?.mint(slots, rowTimes));
      if (!output.discard) minter?.keep?.();
      written = slots;
      await output.write(bytes);
      done += slots.idCount;
      report(done, input.size ? slots.reader.bytesRead / input.size : undefined);
    }
  } catch (error) {
    if (written) await output.write(written.reader.encoding.encode(Buffer.from(failureMark))).catch(() => {});
    throw error;
  }
  await output.finish();
  minter?.keep?.();
  const idle = done > 0 ? [] : [fill ? 'warning: No row needed an ID.' : 'warning: The input has no rows.'];
  return [...(written?.messages ?? []), ...(times?.messages() ?? []), ...idle];
}

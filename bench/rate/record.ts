// One reader's part of a row: an unbroken stretch of drawing, which tinybench cuts into samples.
//
// A pool that nobody reads fills its rings, and later mints the ticks that it missed. So after any pause it can beat
// its ceiling for a while. The stretch therefore has no pause in it, and starts with a lead-in that spends that credit.
import { Bench } from 'tinybench';
import { timestampOf } from '../check.js';
import { meterCpu } from '../meters.js';
import { type Kept, Log } from './log.js';
import type { Source } from './source.js';

export interface Recording extends Kept {
  drawn: number;
  /** On a clock that all threads share. */
  startedMs: number;
  endedMs: number;
  /** Whether the lead-in ended on an ID of the present millisecond, with no credit left. */
  caughtUp: boolean;
  /** The standard deviation of the samples, as a share of their mean. */
  spread: number;
  cpu: number;
}

/** Draws in the given way until timing may start, and says whether it caught up with the clock. */
export type LeadIn = (source: Source) => boolean;

const samples = 10;

const sharedClockMs = () => Number(process.hrtime.bigint()) / 1e6;

export const warmUpMsFor = (timedMs: number) => timedMs / 5;

export function record(source: Source, timedMs: number, leadIn: LeadIn): Recording {
  const { batch } = source;
  // The first half is for the compiler, and the second sizes the log.
  drawFor(source, warmUpMsFor(timedMs) / 2);
  const log = new Log(batch, drawFor(source, warmUpMsFor(timedMs) / 2) * timedMs + samples * batch.length);
  const stretch = { startedMs: 0, endedMs: 0, caughtUp: false, cpu: 0 };
  let readCpu: () => number;

  function beforeAll(): void {
    stretch.caughtUp = leadIn(source);
    readCpu = meterCpu();
    stretch.startedMs = sharedClockMs();
  }

  function sample() {
    const idsPerMs = drawFor(source, timedMs / samples, log);
    stretch.endedMs = sharedClockMs();
    stretch.cpu = readCpu();
    // Samples are equal in time, not in work, so tinybench is given the time of a million IDs.
    return { overriddenDuration: 1e6 / idsPerMs };
  }

  // Its own warm-up would end in a pause, and left to find out whether a task is async it would call it once more.
  const bench = new Bench({ throws: true, warmup: false, time: 0, iterations: samples });
  const [{ result }] = bench.add('draw', sample, { beforeAll, async: false }).runSync();
  if (result.state !== 'completed') throw new Error(`The timing loop ended as ${result.state}.`);
  const kept = log.kept();
  const spread = result.throughput.sd / result.throughput.mean;
  return { ...kept, ...stretch, drawn: kept.lastIds.length * batch.length, spread };
}

/** Gives the rate in IDs a millisecond. */
export function drawFor(source: Source, durationMs: number, log?: Log): number {
  const startedMs = performance.now();
  for (let drawn = source.batch.length; ; drawn += source.batch.length) {
    source.draw();
    log?.note();
    const elapsedMs = performance.now() - startedMs;
    if (elapsedMs >= durationMs) return drawn / elapsedMs;
  }
}

/** A reader that is slower than the ceiling never catches up, hence the limit. */
export function catchUp(source: Source, limitMs: number): boolean {
  for (const endMs = performance.now() + limitMs; performance.now() < endMs; ) {
    source.draw();
    if (timestampOf(BigInt(source.batch[source.batch.length - 1])) >= Date.now()) return true;
  }
  return false;
}

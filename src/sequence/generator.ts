// The classic Snowflake algorithm: one identity, one clock reading for each call, on the caller's thread.
import { checkChoice, checkInteger, checkOptions, invalidOption, show } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import { lastValueOf } from '../layout/geometry.js';
import { isoOf } from '../layout/time.js';
import { canSleep, monotonicMs, sleepSync, type TimeSource } from '../time.js';
import { Clock, systemTime } from './clock.js';
import { identitiesOf } from './identity.js';
import {
  checkMintOptions,
  type IdArray,
  type MintOptions,
  mintOptionNames,
  sequenceExhausted,
  unsignedView,
} from './options.js';
import { entryIn, rosterOf } from './roster.js';
import { entryShare, randomEntry, runLengthOf, Sequencer } from './sequencer.js';
import { Timeline } from './timeline.js';

export interface GeneratorOptions<Field extends string = string> extends MintOptions<Field> {
  /** Trusted as given: two processes that use one worker ID mint the same IDs. */
  workerId: number;
  /** `'random'` spreads sparse IDs over `id % n`. Default: `'zero'`. */
  sequenceStart?: 'zero' | 'random';
  /** Unix milliseconds, for tests. A generator with its own clock shares no state with others. */
  clock?: () => number;
}

export interface IdGenerator {
  next(): bigint;
  nextString(): string;
  /** Fills and returns the caller's array. */
  fill<Ids extends IdArray>(array: Ids): Ids;
}

// The clock shows whole milliseconds only, so the last one before a tick is slept in parts.
const shortestSleepMs = 0.1;
// A clock that is set right, or scripted, is noticed within this time.
const longestSleepMs = 10;

/** A generator with no threads and no lease. Prefer `createPool` unless worker IDs are assigned by other means. */
export function createGenerator<Field extends string>(options: GeneratorOptions<Field>): IdGenerator {
  checkOptions('createGenerator', options, ['workerId', ...mintOptionNames, 'sequenceStart', 'clock']);
  const { layout, fields, onExhausted, maxBorrowMs, clockToleranceMs, timeoutMs } = checkMintOptions(options);
  const advice = 'Give each process its own, or let createPool lease them.';
  const workerId = checkInteger('workerId', options.workerId, 0, lastValueOf(layout, 'worker'), advice);
  const { sequenceStart = 'zero' } = options;
  const entersAtRandom = checkChoice('sequenceStart', sequenceStart, ['zero', 'random']) === 'random';
  const time = options.clock === undefined ? systemTime : scriptedTime(options.clock);

  const identity = identitiesOf(layout, fields)(workerId);
  const entry = entryIn(time === systemTime ? rosterOf(layout) : new Map(), identity);
  entry.generator ??= { clock: new Clock(time), sequencer: new Sequencer(layout, identity) };
  entry.usedByGenerator ||= entry.pools === 0;
  const { clock, sequencer } = entry.generator;
  const timeline = new Timeline(layout);
  const runLength = runLengthOf(layout);
  const borrowMs = onExhausted === 'borrow' ? maxBorrowMs : 0;

  /** Leaves the sequencer on a run with IDs left. */
  function seekRun(): void {
    if (entry.pools > 0) throw heldByPool(workerId);
    entry.usedByGenerator = true;
    sequencer.spendThrough(entry.poolTick);
    const followsSpentTick = sequencer.nextTick > sequencer.tick;
    const lastTick = sequencer.tick;
    for (let deadlineMs: number | undefined; ; ) {
      const nowMs = clock.now(clockToleranceMs);
      if (sequencer.seek(timeline.mintableTickAt(nowMs), timeline.tickAt(nowMs + borrowMs))) break;
      if (sequencer.nextTick > timeline.lastTick) throw timeline.ended('Its last tick is spent');
      if (!canSleep()) throw cannotWait(runLength, layout.tickMs, entersAtRandom);
      if (onExhausted === 'throw') throw sequenceExhausted(runLength, layout.tickMs, 'use a pool of more worker IDs');
      const dueMs = timeline.startOf(sequencer.nextTick) - borrowMs;
      deadlineMs ??= monotonicMs() + timeoutMs;
      if (monotonicMs() >= deadlineMs) throw timedOut(timeoutMs, nowMs, dueMs);
      sleepSync(Math.min(Math.max(dueMs - nowMs - 1, shortestSleepMs), longestSleepMs));
    }
    // At the ceiling whole runs are used, which spreads IDs by itself.
    const atCeiling = followsSpentTick && sequencer.tick === lastTick + 1;
    if (entersAtRandom && sequencer.tick !== lastTick && !atCeiling) sequencer.draw(randomEntry(runLength));
  }

  function next(): bigint {
    seekRun();
    return sequencer.draw(1);
  }

  function fill<Ids extends IdArray>(array: Ids): Ids {
    const ids = unsignedView(array);
    for (let index = 0; index < ids.length; ) {
      seekRun();
      const count = Math.min(sequencer.leftInRun, ids.length - index, longestDraw);
      const end = index + count;
      for (let id = sequencer.draw(count); index < end; id += sequencer.step) ids[index++] = id;
    }
    return array;
  }

  return { next, nextString: () => next().toString(), fill };
}

// Under a millisecond's work, so that a layout with a wide sequence still reads the clock every tick.
const longestDraw = 16_384;

function scriptedTime(clock: () => number): TimeSource {
  if (typeof clock !== 'function') {
    throw invalidOption(`clock must be a function that returns Unix milliseconds, not ${show(clock)}.`);
  }
  const wallMs = () => {
    const readingMs: unknown = clock();
    if (typeof readingMs === 'number' && Number.isSafeInteger(Math.floor(readingMs))) return Math.floor(readingMs);
    throw invalidOption(`clock must return Unix milliseconds as a number, not ${show(readingMs)}.`);
  };
  return { wallMs, monotonicMs };
}

function heldByPool(workerId: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_WORKER_IDS_TAKEN',
    `A pool on this thread holds worker ID ${workerId}. Take IDs from that pool, close it, or use another workerId.`,
  );
}

/** It does not advise `'borrow'`: nothing here remembers borrowed ticks through a reload. */
function cannotWait(runLength: number, tickMs: number, entersAtRandom: boolean): FlakepoolError {
  const most = entersAtRandom ? Math.ceil(runLength * (1 - entryShare)) : runLength;
  return new FlakepoolError(
    'ERR_SEQUENCE_EXHAUSTED',
    `All ${runLength} IDs of this ${tickMs} ms tick are spent, and this runtime lets no call wait for the next. ` +
      `Await a timer of ${tickMs + 1} ms and try again, taking at most ${most} IDs between timers.`,
  );
}

function timedOut(timeoutMs: number, nowMs: number, dueMs: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_TIMEOUT',
    `No ID came within timeoutMs (${timeoutMs}): the clock reads ${isoOf(nowMs)}, and the next ID is due at ` +
      `${isoOf(dueMs)}. Check that the clock is running, or raise timeoutMs.`,
  );
}

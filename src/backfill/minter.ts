// Turns a row's time into an ID, for identities whose span is already this job's.
import { FlakepoolError } from '../errors.js';
import { type Geometry, shiftOf } from '../layout/geometry.js';
import { checkTime, isoOf, type Time } from '../layout/time.js';
import { highWord, lowWord } from '../layout/words.js';
import type { TimeSpan } from '../lease/clients/span.js';
import { runLengthOf } from '../sequence/sequencer.js';
import { Timeline } from '../sequence/timeline.js';
import { roomyTicks, TickCounters } from './counters.js';
import { outsideSpan } from './span.js';

const wordValues = 2 ** 32;
const mostStarts = 1024;
/** With the crowded ticks, this many fit in a table of 100 MB. */
const mostExactTicks = 6_000_000;

/** `identities` are in ascending order. Gives a backfill's `at`. */
export function createMinter(
  geometry: Geometry,
  identities: readonly bigint[],
  span: TimeSpan,
  maxShiftMs: number,
): (time: Time | bigint) => bigint {
  const { fromMs, toMs } = span;
  const timeline = new Timeline(geometry);
  const firstTick = timeline.tickAt(fromMs);
  const runLength = runLengthOf(geometry);
  const idsPerTick = runLength * identities.length;
  const tickCount = timeline.tickAt(toMs) - firstTick + 1;
  const isTight = maxShiftMs < roomyTicks * geometry.tickMs;
  const counters = new TickCounters(tickCount, idsPerTick, isTight ? mostExactTicks : 0);
  // A tick's rows rise from its start, until the last of a crowded tick take the IDs below that.
  const startMask = Math.min(Math.ceil(runLength / 4), mostStarts) - 1;
  const tickValue = 2 ** shiftOf(geometry, 'timestamp');
  // An ID is put together from 32-bit words, since every step of `bigint` arithmetic allocates.
  const identityWords = new Int32Array(BigUint64Array.from(identities).buffer);
  const id = new BigUint64Array(1);
  const idWords = new Int32Array(id.buffer);

  function drawInCrowd(wanted: number, timeMs: number): number {
    // The store's bound is `to`. The ticks after it belong to whoever takes the worker ID next.
    const latestMs = Math.min(timeMs + maxShiftMs, toMs);
    const latest = timeline.tickAt(latestMs);
    const drawn = counters.draw(wanted, latest - firstTick);
    if (drawn >= 0) return drawn;
    const [limit, wayOut] =
      latest < timeline.tickAt(timeMs + maxShiftMs)
        ? [`past to (${isoOf(toMs)})`, `Set to ${maxShiftMs} ms after the latest row`]
        : [`by more than maxShiftMs (${maxShiftMs})`, `Raise maxShiftMs${latestMs === toMs ? ' and to' : ''}`];
    throw new FlakepoolError(
      'ERR_SEQUENCE_EXHAUSTED',
      `No ID is left for the time ${isoOf(timeMs)}: a tick has at most ${idsPerTick}, and no row moves ${limit}. ` +
        `${wayOut}, or raise the lease's count.`,
    );
  }

  return (given) => {
    // Arrow gives milliseconds as a bigint, or with a fraction where its column is finer.
    const time = typeof given === 'bigint' ? Number(given) : typeof given === 'number' ? Math.floor(given) : given;
    const timeMs = Number.isInteger(time) ? (time as number) : checkTime('The time', time);
    if (timeMs < fromMs || timeMs > toMs) throw outsideSpan(checkTime('The time', time), span);
    const wanted = timeline.tickAt(timeMs) - firstTick;
    const drawn = counters.drawAt(wanted) ? wanted : drawInCrowd(wanted, timeMs);

    // Most ticks have one row. Were each to start at sequence 0, all rows would have the same `id % 16`.
    const turned = counters.number + (scramble(firstTick + drawn) & startMask);
    const number = turned < idsPerTick ? turned : turned - idsPerTick;
    const identity = Math.floor(number / runLength);
    const sequence = number - identity * runLength;
    // Exact, though above 2^53: a product with a power of two loses no bits.
    const timestampBits = (firstTick + drawn) * tickValue;
    const high = Math.floor(timestampBits / wordValues);
    idWords[highWord] = high | identityWords[2 * identity + highWord];
    idWords[lowWord] = (timestampBits - high * wordValues) | identityWords[2 * identity + lowWord] | sequence;
    return id[0];
  };
}

/** The same for one tick each time, and unrelated for ticks that are whole seconds or days apart. */
function scramble(tick: number): number {
  const mixed = Math.imul(tick, 0x9e3779b1);
  return Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 22;
}

// Turns a row's time into an ID, for identities whose span is already this job's.
import { FlakepoolError } from '../errors.js';
import { type Geometry, shiftOf } from '../layout/geometry.js';
import { checkTime, isoOf, type Time } from '../layout/time.js';
import { highWord, lowWord } from '../layout/words.js';
import { runLengthOf } from '../sequence/sequencer.js';
import { Timeline } from '../sequence/timeline.js';
import { type Counters, TickCounters } from './counters.js';
import { ExactCounters } from './exact-counters.js';
import { outsideSpan, type Span } from './span.js';

export const usualShiftMs = 1000;
const wordValues = 2 ** 32;

/** `identities` are in ascending order. Gives a backfill's `at`. */
export function createMinter(
  geometry: Geometry,
  identities: readonly bigint[],
  span: Span,
  maxShiftMs: number,
): (time: Time) => bigint {
  const { fromMs, toMs } = span;
  const timeline = new Timeline(geometry);
  const firstTick = timeline.tickAt(fromMs);
  const runLength = runLengthOf(geometry);
  const idsPerTick = runLength * identities.length;
  const tickCount = timeline.tickAt(toMs) - firstTick + 1;
  const isTight = maxShiftMs < Math.max(usualShiftMs, geometry.tickMs);
  const counters: Counters = new (isTight ? ExactCounters : TickCounters)(tickCount, idsPerTick);
  const tickValue = 2 ** shiftOf(geometry, 'timestamp');
  // An ID is put together from 32-bit words, since every step of `bigint` arithmetic allocates.
  const identityWords = new Int32Array(BigUint64Array.from(identities).buffer);
  const id = new BigUint64Array(1);
  const idWords = new Int32Array(id.buffer);

  function drawInCrowd(wanted: number, timeMs: number): number {
    // The store's bound is `to`. The ticks after it belong to whoever takes the worker ID next.
    const latestMs = Math.min(timeMs + maxShiftMs, toMs);
    const drawn = counters.draw(wanted, timeline.tickAt(latestMs) - firstTick);
    if (drawn < 0) throw exhausted(timeMs, latestMs, maxShiftMs, idsPerTick);
    return drawn;
  }

  return (time) => {
    const timeMs = Number.isInteger(time) ? (time as number) : checkTime('The time', time);
    if (timeMs < fromMs || timeMs > toMs) throw outsideSpan(checkTime('The time', time), span);
    const wanted = timeline.tickAt(timeMs) - firstTick;
    const drawn = counters.drawUncrowded(wanted) ? wanted : drawInCrowd(wanted, timeMs);

    const identity = Math.floor(counters.number / runLength);
    const sequence = counters.number - identity * runLength;
    // Exact, though above 2^53: a product with a power of two loses no bits.
    const timestampBits = (firstTick + drawn) * tickValue;
    const high = Math.floor(timestampBits / wordValues);
    idWords[highWord] = high | identityWords[2 * identity + highWord];
    idWords[lowWord] = (timestampBits - high * wordValues) | identityWords[2 * identity + lowWord] | sequence;
    return id[0];
  };
}

function exhausted(timeMs: number, latestMs: number, maxShiftMs: number, idsPerTick: number): FlakepoolError {
  const [limit, wayOut] =
    latestMs < timeMs + maxShiftMs
      ? [`no row moves past to (${isoOf(latestMs)})`, `Set to ${maxShiftMs} ms after the latest row`]
      : [`no row moves by more than maxShiftMs (${maxShiftMs})`, 'Raise maxShiftMs'];
  return new FlakepoolError(
    'ERR_SEQUENCE_EXHAUSTED',
    `No ID is left for the time ${isoOf(timeMs)}: a tick has ${idsPerTick}, and ${limit}. ${wayOut}, or raise the ` +
      "lease's count.",
  );
}

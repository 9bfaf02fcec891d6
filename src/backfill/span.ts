// The past times that a backfill mints for.
import { invalidOption } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import { checkTime, isoOf, refuseOtherUnits } from '../layout/time.js';
import { describeTimeSpan, type TimeSpan } from '../lease/clients/span.js';
import type { Timeline } from '../sequence/timeline.js';

export function checkSpan(from: unknown, to: unknown, timeline: Timeline, nowMs: number): TimeSpan {
  const fromMs = checkEnd('from', from, 'earliest');
  const toMs = checkEnd('to', to, 'latest');
  if (fromMs > toMs) throw invalidOption(`from ${isoOf(fromMs)} is after to ${isoOf(toMs)}. Swap them.`);
  if (timeline.tickAt(fromMs) < 0) {
    throw timeRange(
      `from ${isoOf(fromMs)} is before the layout's epoch, ${isoOf(timeline.startOf(0))}, and no ID can hold such a ` +
        'time. Give older rows a later time. An earlier epoch, as in layouts.unix, is only for tables that hold no IDs ' +
        'yet, and their live pools must use it too: IDs of two epochs neither sort by time nor are kept apart.',
    );
  }
  if (toMs > nowMs) {
    throw timeRange(
      `to ${isoOf(toMs)} is in the future: the clock reads ${isoOf(nowMs)}. End the span by now, and give new rows ` +
        'IDs from a pool.',
    );
  }
  if (timeline.tickAt(toMs) > timeline.lastTick) throw timeline.ended(`to is ${isoOf(toMs)}`);
  return { fromMs, toMs };
}

function checkEnd(name: string, value: unknown, which: string): number {
  if (value === undefined) throw invalidOption(`${name} is required. Give the ${which} time that a row can have.`);
  const ms = checkTime(name, value);
  if (typeof value === 'number') refuseOtherUnits(name, ms);
  return ms;
}

export function outsideSpan(timeMs: number, span: TimeSpan): FlakepoolError {
  return timeRange(
    `The time ${isoOf(timeMs)} is outside this backfill's span, ${describeTimeSpan(span)}. Check the row (a number ` +
      'counts milliseconds), or make a backfill with a wider span.',
  );
}

const timeRange = (message: string) => new FlakepoolError('ERR_TIME_RANGE', message);

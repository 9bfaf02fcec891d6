// The times of the rows that are backfilled.
import { show } from '../../checks.js';
import type { Layout } from '../../layout/index.js';
import { isoOf, parseTime } from '../../layout/time.js';
import { atLine } from '../io/input.js';
import { timeArgument } from '../layout-flags.js';
import type { Slot } from './slots.js';

export interface TimeRules {
  layout: Layout;
  utc: boolean;
  from: number | undefined;
  to: number | undefined;
}

/** Gives a function that reads a row's time, or refuses it with its line. */
export function timeReader({ layout, utc, from, to }: TimeRules): (slot: Slot) => number {
  const nowMs = Date.now();

  function read(text: string): number {
    if (text === '') throw new Error('The time is empty. Give every row a time.');
    const ms = /^\d+$/.test(text)
      ? timeArgument('The time', text)
      : parseTime('The time', text, utc ? 'utc' : 'refuse', 'Add --utc if the times are in UTC.');
    const problem = problemOf(ms);
    if (problem) throw new Error(`The time ${show(text)} is ${problem}`);
    return ms;
  }

  function problemOf(ms: number): string | undefined {
    if (ms < layout.epoch) {
      return `before the layout's epoch, ${isoOf(layout.epoch)}. Give the row a later time, or choose an earlier epoch.`;
    }
    if (ms > nowMs) return `in the future: the clock reads ${isoOf(nowMs)}. Check the row, and its time zone.`;
    if (from !== undefined && ms < from) return `before --from, ${isoOf(from)}. Give an earlier --from.`;
    return to !== undefined && ms > to ? `after --to, ${isoOf(to)}. Give a later --to.` : undefined;
  }

  return ({ time, line }) => {
    try {
      return read(time);
    } catch (error) {
      throw atLine(line, error);
    }
  };
}

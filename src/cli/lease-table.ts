// How `leases` shows records: one row for each holder, not for each worker ID.

import { groupBy } from '../group-by.js';
import { isoOf } from '../layout/time.js';
import type { LeaseEntry } from '../lease/index.js';
import { describeSlots } from '../lease/protocol/slots.js';

const stateOrder = ['held', 'reserved', 'future', 'free'];
const dayMs = 86_400_000;
const units = [
  ['days', dayMs],
  ['h', 3_600_000],
  ['min', 60_000],
] as const;

/** Free records share one row, and a row of several records shows the latest of their bounds. */
export function leaseTable(entries: readonly LeaseEntry[], nowMs: number): string {
  const ownerOf = ({ state, owner, name }: LeaseEntry) => (state === 'free' ? '-' : (name ?? owner ?? '(released)'));
  const groups = groupBy(entries, (entry) => `${describeFields(entry)} ${entry.state} ${ownerOf(entry)}`);
  groups.sort(([a], [b]) => stateOrder.indexOf(a.state) - stateOrder.indexOf(b.state));
  const header = [
    ...Object.keys(entries[0].fields),
    'worker IDs',
    'state',
    'bound (UTC)',
    '',
    'owner (host_pid_token)',
  ];
  const rows = groups.map((group) => {
    const [first] = group;
    const boundMs = group.reduce((latestMs, entry) => Math.max(latestMs, entry.boundMs), 0);
    return [
      ...Object.values(first.fields).map(String),
      describeSlots(group),
      first.state,
      ...(first.state === 'reserved' ? ['-', ''] : describeBound(boundMs, nowMs)),
      ownerOf(first),
    ];
  });
  const widths = header.map((title, column) =>
    rows.reduce((most, row) => Math.max(most, row[column].length), title.length),
  );
  const lineOf = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column])).join('  ');
  return [header, ...rows].map((row) => `${lineOf(row).trimEnd()}\n`).join('');
}

function describeBound(boundMs: number, nowMs: number): [time: string, distance: string] {
  const distance =
    boundMs > nowMs ? `in ${describeDuration(boundMs - nowMs)}` : `${describeDuration(nowMs - boundMs)} ago`;
  return [isoOf(boundMs), distance];
}

/** Each setting of the other fields has worker IDs of its own, and so lines of its own. */
export function freeCounts(entries: readonly LeaseEntry[], inLayout: number, nowMs: number): string {
  const lines = (entries.length > 0 ? groupBy(entries, describeFields) : [[]]).map((group) => {
    const countBut = (isTaken: (entry: LeaseEntry) => boolean) => inLayout - group.filter(isTaken).length;
    const unusedSince = (sinceMs: number) => countBut(({ boundMs }) => boundMs > sinceMs);
    const fields = group.length > 0 && describeFields(group[0]);
    return (
      `${countBut(({ state }) => state !== 'free')} of ${inLayout} worker IDs are free${fields ? ` with ${fields}` : ''}.\n` +
      `  Room for backfills: ${unusedSince(nowMs - dayMs)} can reach back a day, ${unusedSince(nowMs - 7 * dayMs)} a ` +
      `week, ${unusedSince(nowMs - 365 * dayMs)} a year and ${unusedSince(0)} any time.\n`
    );
  });
  return lines.join('');
}

export function describeDuration(ms: number): string {
  const [unit, unitMs] = units.find(([, unitMs]) => ms >= 2 * unitMs) ?? ['s', 1000];
  return `${Math.round(ms / unitMs)} ${unit}`;
}

function describeFields({ fields }: LeaseEntry): string {
  return Object.entries(fields)
    .map(([name, value]) => `${name}=${value}`)
    .join(', ');
}

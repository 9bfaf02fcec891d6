// How `leases` shows records: one row for each holder, not for each worker ID.

import type { LeaseEntry } from '../../lease/index.js';
import { describeWorkerIds } from '../../lease/worker-ids.js';

const stateOrder = ['held', 'reserved', 'future', 'free'];
const units = [
  ['days', 86_400_000],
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
      describeWorkerIds(group.map(({ workerId }) => workerId)),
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
  const distance = boundMs > nowMs ? `in ${describeSpan(boundMs - nowMs)}` : `${describeSpan(nowMs - boundMs)} ago`;
  return [new Date(boundMs).toJSON() ?? `${boundMs} ms`, distance];
}

/** Each setting of the other fields has worker IDs of its own, and so a line of its own. */
export function freeCounts(entries: readonly LeaseEntry[], inLayout: number): string {
  if (entries.length === 0) return `${inLayout} of ${inLayout} worker IDs are free.\n`;
  const lines = groupBy(entries, describeFields).map((group) => {
    const free = inLayout - group.filter(({ state }) => state !== 'free').length;
    const fields = describeFields(group[0]);
    return `${free} of ${inLayout} worker IDs are free${fields && ` with ${fields}`}.\n`;
  });
  return lines.join('');
}

export function describeSpan(ms: number): string {
  const [unit, unitMs] = units.find(([, unitMs]) => ms >= 2 * unitMs) ?? ['s', 1000];
  return `${Math.round(ms / unitMs)} ${unit}`;
}

function describeFields({ fields }: LeaseEntry): string {
  return Object.entries(fields)
    .map(([name, value]) => `${name}=${value}`)
    .join(', ');
}

function groupBy(entries: readonly LeaseEntry[], keyOf: (entry: LeaseEntry) => string): LeaseEntry[][] {
  const groups = new Map<string, LeaseEntry[]>();
  for (const entry of entries) {
    const group = groups.get(keyOf(entry)) ?? [];
    groups.set(keyOf(entry), group);
    group.push(entry);
  }
  return [...groups.values()];
}

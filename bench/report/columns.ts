// The columns and tables that several suites share.
import type { Check } from '../check.js';
import type { Row } from '../rate/rows.js';
import { checked, duplicates, figure, millions, ms, none, percent, plusMinus, whole } from './format.js';
import { type Column, type Table, tableOf } from './table.js';

export const checkColumns: Column<{ check: Check | null }>[] = [
  ['duplicates', ({ check }) => duplicates(check)],
  ['lead', ({ check }) => ms(check?.leadMs ?? null)],
  ['checked', ({ check }) => checked(check)],
];

export const rateColumns: Column<Row>[] = [
  ['IDs/s', ({ rate }) => millions(rate)],
  ['ns/ID', ({ rate }) => figure(1e9 / rate)],
  ['spread', ({ spread }) => plusMinus(spread)],
  ['of ceiling', ({ rate, ceiling }) => percent(ceiling && rate / ceiling)],
  ['CPU', ({ cpu }) => percent(cpu, 0)],
  ...checkColumns,
];

export function rateTable(title: string, rows: readonly Row[], note?: string): Table {
  const workerIds: Column<Row> = [
    'worker IDs',
    ({ subject }) => ('workerIds' in subject ? whole(subject.workerIds) : none),
  ];
  return tableOf(title, rows, [['', ({ name }) => name], workerIds, ...rateColumns], note);
}

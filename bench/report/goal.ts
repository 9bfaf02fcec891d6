// A measured figure beside its target.
import { none } from './format.js';
import { type Table, tableOf } from './table.js';

export interface Goal {
  what: string;
  /** `null` where this machine cannot measure it. */
  measured: number | null;
  bound: '≥' | '≤';
  target: number;
  met: boolean | null;
  show(value: number): string;
}

export function goal(
  what: string,
  measured: number | null,
  bound: Goal['bound'],
  target: number,
  show: Goal['show'],
): Goal {
  const met = measured === null ? null : bound === '≥' ? measured >= target : measured <= target;
  return { what, measured, bound, target, met, show };
}

export function goalTable(title: string, goals: readonly Goal[], note?: string): Table {
  return tableOf(
    title,
    goals,
    [
      ['', ({ what }) => what],
      ['measured', ({ measured, show }) => (measured === null ? none : show(measured))],
      ['target', ({ bound, target, show }) => `${bound} ${show(target).replace(/\.0+(?!\d)/, '')}`],
      ['result', ({ met }) => (met === null ? 'not measured' : met ? 'met' : 'MISSED')],
    ],
    note,
  );
}

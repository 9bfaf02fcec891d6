// What a file in suites/ exports by default. The file's name is the suite's.
import type { Lab } from './lab.js';
import { none } from './report/format.js';

/** One line of a table. Neighbouring lines with the same headings share a table. */
export interface Line {
  /** The text under each heading. */
  cells: Record<string, string>;
  /** Unrounded, for `--json`. */
  figures: object;
}

export type Row = (lab: Lab) => Promise<Line | Line[]>;

export interface Suite {
  /** One line, for `--help`. */
  about: string;
  /** By the name that runs each alone. */
  rows: Record<string, Row>;
  /** Whether `--also` repeats it. Its lines must come from `goal`. */
  dependsOnNode?: boolean;
  /** SVG, saved in docs/charts under the suite's name. */
  chart?(lines: Line[]): string;
  /** The chart's description, if the page shows it in place of the table. */
  chartOnly?: string;
}

/** A figure beside its target. `measured` is null where this machine cannot measure it; `from` is what it came from. */
export function goal(
  what: string,
  measured: number | null,
  bound: '≥' | '≤',
  target: number,
  show: (value: number) => string,
  from = '',
): Line {
  const met = measured === null ? null : bound === '≥' ? measured >= target : measured <= target;
  const cells = {
    '': what,
    from,
    target: `${bound} ${show(target).replace(/(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)/, '$1')}`,
    measured: measured === null ? none : show(measured),
    result: met === null ? 'not measured' : met ? 'met' : 'MISSED',
  };
  return { cells, figures: { measured, target, met } };
}

/** A figure that has no target, for a table of those that do. */
export function reading(what: string, measured: string, figures: object, from = ''): Line {
  return { cells: { '': what, from, target: none, measured, result: '' }, figures };
}

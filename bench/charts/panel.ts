// A small line chart. Its x axis is a row of evenly spaced cases.
import { bold, element, rule, text } from './svg.js';

export interface Line {
  colour: string;
  /** One for each case; `null` leaves it out. */
  values: readonly (number | null)[];
  dashes?: string;
  /** Of its points. Lines that may coincide differ in this, so that none hides another. */
  radius: number;
}

export interface Axis {
  ticks: readonly number[];
  /** From 0 at the bottom to 1 at the top. */
  place(value: number): number;
}

export interface Panel {
  x: number;
  y: number;
  width: number;
  height: number;
  title: string;
  cases: readonly string[];
  axis: Axis;
  label(tick: number): string;
  lines: readonly Line[];
}

export function linearAxis(values: readonly number[]): Axis {
  const most = Math.max(...values, 0) || 1;
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = power * ([1, 2, 2.5, 5].find((factor) => 4 * factor * power >= most) ?? 10);
  const steps = Math.ceil(most / step);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, index) => index * step),
    place: (value) => value / (steps * step),
  };
}

export function logAxis(values: readonly number[]): Axis {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const decades = Math.max(Math.ceil(Math.log10(Math.max(...values))) - low, 1);
  return {
    ticks: Array.from({ length: decades + 1 }, (_, index) => 10 ** (low + index)),
    place: (value) => (Math.log10(value) - low) / decades,
  };
}

const small = { 'font-size': 12 };

export function panel({ x, y, width, height, title, cases, axis, label, lines }: Panel): string[] {
  const [left, right, top, bottom] = [x + 54, x + width - 14, y + 30, y + height - 24];
  const xOf = (index: number) => left + ((index + 0.5) * (right - left)) / cases.length;
  const yOf = (value: number) => bottom - axis.place(value) * (bottom - top);
  return [
    text(x, y + 13, title, bold),
    ...axis.ticks.flatMap((tick) => [
      rule(left, yOf(tick), right, yOf(tick)),
      text(left - 6, yOf(tick) + 4, label(tick), { 'text-anchor': 'end', ...small }),
    ]),
    ...cases.map((name, index) => text(xOf(index), bottom + 20, name, { 'text-anchor': 'middle', ...small })),
    ...lines.flatMap((line) =>
      stroke(
        line,
        line.values.flatMap((value, index) => (value === null ? [] : [[xOf(index), yOf(value)] as const])),
      ),
    ),
  ];
}

export function legendEntry(x: number, y: number, name: string, line: Omit<Line, 'values'>): string[] {
  const ends = [x + 7, x + 37].map((endX) => [endX, y - 4] as const);
  return [...stroke(line, ends), text(x + 50, y, name, { fill: line.colour, ...bold })];
}

function stroke({ colour, dashes, radius }: Omit<Line, 'values'>, points: readonly (readonly [number, number])[]) {
  const style = { fill: 'none', stroke: colour, 'stroke-width': 2 };
  const path = points.map((point) => point.map((value) => value.toFixed(1)).join(',')).join(' ');
  return [
    element('polyline', { points: path, ...style, 'stroke-dasharray': dashes }),
    ...(radius > 0 ? points.map(([cx, cy]) => element('circle', { cx, cy, r: radius, ...style })) : []),
  ];
}

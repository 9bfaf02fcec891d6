// Bars on a linear scale from zero, so that their lengths can be compared.
import type { Row } from '../rate/rows.js';
import { isFlakepool } from '../rate/subject.js';
import { duplicates, millions } from '../report/format.js';
import { bold, chart, chartWidth, colours, element, rule, text } from './svg.js';

const barsX = 236;
const longestBar = chartWidth - barsX - 70;
const rowHeight = 23;

export function peersChart(groups: readonly { heading: string; rows: readonly Row[] }[]): string {
  const fastest = Math.max(...groups.flatMap(({ rows }) => rows.map(({ rate }) => rate)));
  const marks = [];
  let y = 46;
  for (const { heading, rows } of groups) {
    y += rowHeight + 6;
    marks.push(text(0, y, heading, bold), rule(0, y + 6, chartWidth, y + 6));
    y += 3;
    for (const row of rows.toSorted((a, b) => b.rate - a.rate)) {
      y += rowHeight;
      marks.push(...bar(row, y, (longestBar * row.rate) / fastest));
    }
  }
  const subtitle = 'Sustained, each in its own process. No duplicates were found except where marked.';
  return chart('IDs a second', subtitle, y + 12, marks);
}

function bar({ name, subject, rate, check }: Row, y: number, width: number): string[] {
  const repeats = Boolean(check?.duplicates);
  const style = isFlakepool(subject) ? { fill: colours.blue, ...bold } : { fill: colours.ink };
  const fill = repeats ? colours.orange : style.fill;
  const label = repeats ? `${millions(rate)}, ${duplicates(check)} duplicates` : millions(rate);
  return [
    text(barsX - 10, y, subject.kind === 'inline' ? `control: ${name}` : name, { 'text-anchor': 'end', ...style }),
    element('rect', { x: barsX, y: y - 12, width, height: 15, rx: 2, fill }),
    text(barsX + width + 7, y, label, { ...style, fill }),
  ];
}

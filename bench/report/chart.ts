// Bar charts, on linear scales from zero. They cannot know the colour of the page behind them, so they have no
// background, and each colour is a middle tone that stands out from both white and near black.
import { millions } from './format.js';

export interface Bar {
  name: string;
  rate: number;
  isOurs: boolean;
}

const [width, barsX, longestBar, rowHeight] = [760, 230, 460, 26];
const [grey, blue] = ['#737b85', '#2b7bdc'];

export function barChart(title: string, bars: readonly Bar[]): string {
  const fastest = Math.max(...bars.map(({ rate }) => rate));
  const marks = bars
    .toSorted((a, b) => b.rate - a.rate)
    .map(({ name, rate, isOurs }, index) => {
      const length = Math.round((longestBar * rate) / fastest);
      return `<g transform="translate(${barsX} ${50 + index * rowHeight})" fill="${isOurs ? blue : grey}">
<text x="-10" text-anchor="end">${name}</text><rect y="-13" width="${length}" height="16" rx="2"/>
<text x="${length + 7}">${millions(rate)}</text></g>`;
    });
  return svg(title, 40 + bars.length * rowHeight, marks);
}

export interface Panel {
  heading: string;
  show(value: number): string;
  /** One for each row. */
  values: readonly number[];
}

/** A panel for each figure, side by side. A row that starts a group has its `group` beside it. */
export function panelChart(title: string, rows: readonly { group?: string; name: string }[], panels: Panel[]): string {
  const [namesX, pitch, longest, gap] = [170, 148, 78, 12];
  const yOf = (row: number) => 56 + 20 * row + gap * rows.slice(0, row + 1).filter(({ group }) => group).length;
  const names = rows.map(
    ({ group = '', name }, row) =>
      `<text y="${yOf(row)}" font-weight="600">${group}</text><text x="${namesX - 10}" y="${yOf(row)}" text-anchor="end">${name}</text>`,
  );
  const bars = panels.flatMap(({ heading, show, values }, panel) => {
    const x = namesX + panel * pitch;
    const marks = values.map((value, row) => {
      const length = Math.max(Math.round((longest * value) / (Math.max(...values) || 1)), 1);
      const bar = `<rect x="${x}" y="${yOf(row) - 11}" width="${length}" height="13" fill="${blue}"/>`;
      return `${bar}<text x="${x + length + 5}" y="${yOf(row)}">${show(value).replace('<', '&lt;')}</text>`;
    });
    return [`<text x="${x}" y="45" font-weight="600">${heading}</text>`, ...marks];
  });
  return svg(title, yOf(rows.length - 1) + 10, [`<g fill="${grey}">`, ...names, ...bars, '</g>']);
}

function svg(title: string, height: number, marks: readonly string[]): string {
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img" font-family="system-ui, sans-serif" font-size="13">
<title>${title}</title><text y="18" fill="${grey}" font-size="16" font-weight="600">${title}</text>
${marks.join('\n')}
</svg>
`;
}
